// A table as CSV. Text that a spreadsheet would run gets a leading apostrophe, as in `export`.

function csvCell(value) {
  if (typeof value === "number") {
    if (!Number.isFinite(value)) return "";
    return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
  }
  const risky = /^[\t\r]|^\s*[=+@-]/.test(value) && !/^[+-]?\d*\.?\d+$/.test(value);
  return `"${risky ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function download(name, table, rows, { ends, columns }) {
  const id = (end) => (isNode(end) ? (nodes.id[end] ?? "") : end);
  const words = { environment: data.environments, source_group: data.groups, target_group: data.groups };
  for (const column of columns) if (column.form === "coded") words[column.key] = column.words;
  const keys = Object.keys(table).filter((key) => !ends.includes(key) && !key.startsWith("_"));
  const figure = (key, value) => (key === "hub" ? id(value) : key in words ? (words[key][value] ?? "") : value);
  const lines = rows.map((row) => {
    const own = ends.map((key) => table[key][row]);
    return [...own.map(id), ...own.map((end) => nameOf(end) ?? ""), ...keys.map((key) => figure(key, table[key][row]))].map(csvCell).join(",");
  });
  const header = [...ends, ...ends.map((key) => `${key}_label`), ...keys].join(",");
  const href = URL.createObjectURL(new Blob(["\ufeff", [header, ...lines, ""].join("\r\n")], { type: "text/csv" }));
  make("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const downloadButton = (...what) => make("button", { class: "control", click: () => download(...what) }, "Download CSV");
