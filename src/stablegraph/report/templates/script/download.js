// A table as CSV. Text that a spreadsheet would run gets a leading apostrophe, as in `export`.

function csvCell(value) {
  if (typeof value === "number") {
    if (!Number.isFinite(value)) return "";
    return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
  }
  const risky = /^[\t\r]|^\s*[=+@-]/.test(value) && !/^[+-]?\d*\.?\d+$/.test(value);
  return `"${risky ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function download(name, table, rows, columns) {
  const keys = columns.flatMap(({ key, form }) => (form === "interval" && table.low ? [key, "low", "high"] : [key]));
  const lines = rows.map((row) => {
    const ends = [table.source[row], table.target[row]];
    const figures = keys.map((key) => (key === "environment" ? data.environments[table[key][row]] : table[key][row]));
    return [...ends.map((end) => nodes.id[end]), ...ends.map(nameOf), ...figures].map(csvCell).join(",");
  });
  const header = ["source", "target", "source_label", "target_label", ...keys].join(",");
  const href = URL.createObjectURL(new Blob(["\ufeff", [header, ...lines, ""].join("\r\n")], { type: "text/csv" }));
  make("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
