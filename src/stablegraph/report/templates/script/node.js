// One item or variable, with its partners.

// From the node's side: "of first" is the share of its own baskets.
function partnerTable(name, node, rows, keys) {
  const table = data.tables[name];
  const columns = data.listings[name].columns.filter(({ key }) => !keys || keys.includes(key));
  const own = (column, row) => (column.key === "confidence" && table.target[row] === node ? { ...column, key: "reverse_confidence" } : column);
  const titled = columns.map((column) =>
    column.key === "confidence" ? { ...column, title: "Of its baskets", meaning: "The share of this item's baskets that hold the partner." } : column);
  const verdict = name === "links" && forBaskets && data.tested;
  const lines = rows.map((row, at) => {
    const other = table.source[row] + table.target[row] - node;
    return [
      make("td", { class: "number" }, at + 1),
      make("th", { scope: "row", class: "pair" }, make("a", { href: nodeAddress(node, other) }, nameOf(other))),
      ...columns.map((column) => cell(table, row, own(column, row))),
      verdict && make("td", { class: "verdict" }, holdsIn(row)),
    ];
  });
  const fixed = (title, form = "text") => heading({ title, form });
  return tableOf([fixed("#", "count"), fixed("Partner"), ...titled.map((column) => heading(column)), verdict && fixed("Verdict")], lines);
}

function holdsIn(row) {
  const count = links.environments[row];
  const several = data.environments.length > 1 && links.weight[row] > 0;
  return several ? `Holds; above chance in ${FORMS.count(count)} ${count === 1 ? environmentNoun : environmentNouns}` : "Holds";
}

function nodeView(node) {
  const own = rowsWith(links, node).slice(0, nodes.listed[node]);
  const part = (id, title, name, rows, keys) => rows.length > 0 && make("section", { id }, make("h2", {}, title), partnerTable(name, node, rows, keys));
  const keys = ["together", "lift", "confidence", "customers", "q_value", "weight"];
  const parts = forBaskets
    ? [
        part("partners", "Goes with", "links", own.filter((row) => links.weight[row] > 0), keys),
        part("negative", "Rarely bought with", "links", own.filter((row) => links.weight[row] < 0), keys),
      ]
    : [part("partners", "Linked to", "links", own)];
  for (const [name, { title }] of Object.entries(data.listings)) {
    if (name !== "links") parts.push(part(`own-${name}`, title, name, rowsWith(data.tables[name], node)));
  }
  const total = nodes.links[node];
  const facts = [
    nodes.name[node] && `Id ${nodes.id[node]}`,
    forBaskets ? `In ${counted(nodes.size[node], "basket")}` : `Group ${nodes.group[node]}`,
    counted(total, "link") + (forBaskets && data.tested ? ` that hold${total === 1 ? "s" : ""}` : ""),
  ];
  return [
    make("h1", {}, nameOf(node)),
    make("p", {}, facts.filter(Boolean).join(" · ")),
    own.length < total && make("p", { class: "notice" }, `To stay small, this page holds only its ${FORMS.count(own.length)} strongest.`),
    !total && make("p", {}, data.tested ? `No ${data.noun} is linked to it beyond what chance could explain.` : "It is in none of the strongest links."),
    ...parts,
    own.length > 0 && glossary(data.listings.links.columns.filter(({ key }) => !forBaskets || (keys.includes(key) && key !== "confidence"))),
  ];
}
