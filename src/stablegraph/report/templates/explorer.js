// The search and the evidence panel. lookup.py packs the data. Users' text enters the page only as text nodes.

const RESULTS_SHOWN = 10;
const source = document.getElementById("lookup");
const noun = source.dataset.noun;
const [search, results, evidence] = ["search", "results", "evidence"].map((id) => document.getElementById(id));
const nodes = new Map();
const environmentNames = new Map();

async function load() {
  const bytes = Uint8Array.from(atob(source.textContent), (character) => character.charCodeAt(0));
  const blocks = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  for (const block of blocks) {
    for (const [index, name] of block.environments) environmentNames.set(index, name);
    for (const [index, id, name, caption, degree] of block.nodes) {
      nodes.set(index, { index, id, name, caption, degree, pairs: [], key: `${id} ${name}`.toLowerCase() });
    }
    for (const index of block.complete) nodes.get(index).complete = true;
    for (const [first, second, weight, headline, reasons, environments, values, references, vetoed, unshown] of block.pairs) {
      const pair = { weight, headline, reasons, environments, values, references, vetoed, unshown };
      nodes.get(first).pairs.push({ ...pair, other: second });
      nodes.get(second).pairs.push({ ...pair, other: first });
    }
  }
}

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }).replace("-", "−");

function nodeButton(node, ...children) {
  const button = make("button", "", ...children);
  button.dataset.node = node.index;
  return button;
}

function mark(className, from, to) {
  const element = make("i", className);
  element.style.left = `${100 * Math.min(from, to)}%`;
  element.style.width = `${100 * Math.abs(to - from)}%`;
  return element;
}

function basketCells(pair, at) {
  const [together, chance, scale] = [pair.values[at], pair.references[at], Math.max(...pair.values, ...pair.references)];
  const bar = mark(pair.vetoed.includes(at) ? "cause" : "positive", 0, together / scale);
  return [number(together), number(chance, 1), [bar, mark("tick", chance / scale, chance / scale)]];
}

function bridgeCells(pair, at) {
  const [score, scale] = [pair.values[at], 2 * Math.max(...pair.values.map(Math.abs)) || 1];
  const bar = mark(score < 0 ? "negative" : "positive", 0.5, 0.5 + score / scale);
  return [number(pair.references[at]), score === null ? "–" : number(score, 3), [bar, mark("tick", 0.5, 0.5)]];
}

function evidenceTable(pair) {
  const [titles, cells] = noun === "item" ? [["Together", "Chance"], basketCells] : [["Rows", "Score"], bridgeCells];
  const head = make("tr", "", make("th", "", "Environment"), ...titles.map((title) => make("th", "number", title)));
  const rows = pair.environments.map((environment, at) => {
    const [first, second, marks] = cells(pair, at);
    const name = make("td", "", environmentNames.get(environment), pair.vetoed.includes(at) ? " (campaign)" : "");
    const chart = make("td", "chart", make("div", "", ...marks));
    return make("tr", "", name, make("td", "number", first), make("td", "number", second), chart);
  });
  return make("table", "", head, ...rows);
}

function pairEntry(pair, open) {
  const other = nodes.get(pair.other);
  const weight = pair.weight ? Number(pair.weight.toPrecision(3)).toString().replace("-", "−") : "no link";
  const summary = make("summary", "", make("b", "", other.name), make("span", "", weight), make("small", "", pair.headline));
  const entry = make("details", "", summary, make("p", "", pair.reasons));
  if (pair.environments.length) entry.append(evidenceTable(pair));
  if (pair.unshown) entry.append(make("p", "caption", `And ${number(pair.unshown)} more environments, all counted in the verdict.`));
  entry.append(nodeButton(other, `Go to ${other.name}`));
  entry.open = open;
  return entry;
}

function highlight(node) {
  const linked = new Set(node.pairs.filter((pair) => pair.weight).map((pair) => pair.other));
  for (const element of document.querySelectorAll("#network [data-node]")) {
    element.classList.toggle("chosen", Number(element.dataset.node) === node.index);
    element.classList.toggle("linked", linked.has(Number(element.dataset.node)));
  }
  for (const link of document.querySelectorAll("[data-ends]")) {
    link.classList.toggle("chosen", link.dataset.ends.split(" ").includes(String(node.index)));
  }
}

function choose(node, other) {
  const pairs = node.pairs.toSorted((one, two) => Math.abs(two.weight) - Math.abs(one.weight));
  const listed = pairs.filter((pair) => pair.weight).length;
  const opened = pairs.find((pair) => pair.other === other) ?? pairs[0];
  const links = `${listed < node.degree ? `${listed} of its ` : ""}${number(node.degree)} link${node.degree === 1 ? "" : "s"}`;
  const facts = [node.id === node.name ? "" : node.id, node.caption, links].filter(Boolean).join(" · ");
  const gap = node.complete ? "" : ". Its strongest links did not fit on this page: ask stablegraph explain.";
  // A pair that was asked for comes first, so that it is in view.
  const order = [opened, ...pairs.filter((pair) => pair !== opened)].filter(Boolean);
  evidence.replaceChildren(
    make("h2", "", node.name),
    make("p", "caption", facts, gap),
    ...order.map((pair) => pairEntry(pair, pair === opened)),
  );
  results.replaceChildren();
  evidence.parentElement.scrollTop = 0;
  highlight(node);
}

function showResults() {
  const query = search.value.trim().toLowerCase();
  if (!query) return results.replaceChildren();
  const words = query.split(/\s+/);
  const exact = (node) => node.id.toLowerCase() === query || node.name.toLowerCase() === query;
  const found = [...nodes.values()].filter((node) => words.every((word) => node.key.includes(word)));
  found.sort((one, two) => exact(two) - exact(one) || two.degree - one.degree);
  const buttons = found
    .slice(0, RESULTS_SHOWN)
    .map((node) => nodeButton(node, node.name, make("small", "", node.id === node.name ? node.caption : node.id)));
  const rest = found.length > RESULTS_SHOWN ? `${number(found.length - RESULTS_SHOWN)} more match.` : "";
  results.replaceChildren(...buttons, make("p", "caption", found.length ? rest : `No ${noun} on this page matches.`));
}

function steer(event) {
  const stops = [search, ...results.querySelectorAll("button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
  else if (event.key === "Enter" && event.target === search) stops[1]?.click();
  else return;
  event.preventDefault();
}

await load();
search.addEventListener("input", showResults);
for (const element of [search, results]) element.addEventListener("keydown", steer);
document.addEventListener("click", (event) => {
  const asked = event.target.closest("[data-node]")?.dataset;
  if (!asked) return;
  choose(nodes.get(Number(asked.node)), Number(asked.other));
  evidence.focus();
});
const opening = document.querySelector("#network [data-ends]:last-of-type")?.dataset.ends.split(" ")[0];
if (opening) choose(nodes.get(Number(opening)));
showResults();
