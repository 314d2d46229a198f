// Unpacking what report/packing.py wrote. A table is an object of columns.

async function unpack(text) {
  const binary = atob(text.trim());
  const deflated = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) deflated[at] = binary.charCodeAt(at);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let offset = bytes.indexOf(10);
  const about = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset++)));
  for (const table of Object.values(about.tables)) {
    for (const [key, { kind, values, length }] of Object.entries(table)) {
      table[key] = values ?? new (kind === "float" ? Float32Array : Int32Array)(length);
      if (values) continue;
      const target = new Uint8Array(table[key].buffer);
      for (let plane = 0; plane < 4; plane++) {
        for (let at = 0; at < length; at++) target[4 * at + plane] = bytes[offset++];
      }
    }
  }
  return about;
}

const data = await unpack(document.getElementById("packed").textContent);
const { nodes, details, cells, links } = data.tables;
const [environmentNoun, environmentNouns] = data.environmentNouns;
const forBaskets = data.kind === "baskets";
const nodeById = new Map(nodes.id.map((id, node) => [id, node]));
const nameOf = (node) => nodes.name[node] || nodes.id[node];
const range = (length) => Array.from({ length }, (_, at) => at);
const pairKey = (one, other) => Math.min(one, other) * nodes.id.length + Math.max(one, other);

if (forBaskets) {
  const ratio = (table, divisor) => Float64Array.from(table.together, (together, row) => together / divisor(row));
  for (const table of [links, data.tables.campaigns]) {
    if (table?.expected) table.lift = ratio(table, (row) => table.expected[row]);
  }
  links.confidence = ratio(links, (row) => nodes.size[links.source[row]]);
  links.reverse_confidence = ratio(links, (row) => nodes.size[links.target[row]]);
}

const detailByPair = new Map(Array.from(details.source, (source, row) => [pairKey(source, details.target[row]), row]));
const firstCell = [0];
for (const count of details.cells) firstCell.push(firstCell.at(-1) + count);

// The rows of `cells` that hold a pair's figures in each environment, or undefined if the page has none.
function cellsOf(one, other) {
  const row = detailByPair.get(pairKey(one, other));
  return row === undefined ? undefined : range(details.cells[row]).map((at) => firstCell[row] + at);
}

const rowsWith = (table, node) =>
  range(table.source.length).filter((row) => table.source[row] === node || table.target[row] === node);
