// Two items or variables: the verdict, the figures, and the evidence in each environment.

const ENVIRONMENTS_SHOWN = 60;

function basketRows(own) {
  const scale = Math.max(...own.map((at) => Math.max(cells.together[at], cells.expected[at] || 0))) || 1;
  const rows = own.map((at) => {
    const marks = [mark(cells.campaign[at] ? "cause" : "bar", 0, cells.together[at] / scale), data.tested && mark("tick", cells.expected[at] / scale)];
    return [
      make("th", { scope: "row" }, data.environments[cells.environment[at]], cells.campaign[at] > 0 && make("b", {}, " (campaign)")),
      cell(cells, at, { key: "together", form: "count" }),
      cell(cells, at, { key: "expected", form: "number" }),
      make("td", { class: "wide" }, make("span", { class: "chart", "aria-hidden": "true" }, marks)),
    ];
  });
  return [[["Together", "count"], ["By chance", "number"], ["The line marks chance", "text"]], rows];
}

function bridgeRows(own) {
  const rows = own.map((at) => [
    make("th", { scope: "row" }, data.environments[cells.environment[at]]),
    cell(cells, at, { key: "rows", form: "count" }),
    cell(cells, at, { key: "score", form: "interval" }),
  ]);
  return [[["Rows", "count"], ["Correlation", "interval"]], rows];
}

function byEnvironment(one, other) {
  const all = cellsOf(one, other);
  if (data.environments.length < 2) return null;
  if (!all?.length) return caption(`This page has no figures by ${environmentNoun} for the pair.`);
  const size = forBaskets ? cells.together : cells.rows;
  const own = all.length > ENVIRONMENTS_SHOWN ? all.toSorted((a, b) => size[b] - size[a]).slice(0, ENVIRONMENTS_SHOWN) : all;
  const [titles, rows] = (forBaskets ? basketRows : bridgeRows)(own);
  return make("section", { id: "profile" },
    make("h2", {}, `In each ${environmentNoun}`),
    own.length < all.length && caption(`The ${own.length} largest of ${FORMS.count(all.length)} ${environmentNouns}. The verdict counts them all.`),
    tableOf([[capitalised(environmentNoun), "text"], ...titles].map(([title, form]) => heading({ title, form })), rows));
}

function basketVerdict(found) {
  if (!data.tested) return "No verdict";
  if (found.links.length) return links.weight[found.links[0]] > 0 ? holdsIn(found.links[0]) : "Holds, as a negative link";
  if (!found.campaigns?.length) return "No link that holds is on this page";
  const { environment, verdict } = data.tables.campaigns;
  const places = found.campaigns.map((row) => data.environments[environment[row]]).join(", ");
  // A link that holds may have been cut from the page.
  return verdict[found.campaigns[0]] === "Holds" ? `Holds, besides a campaign in ${places}` : `A campaign in ${places}, and no lasting link`;
}

function pairView(node, other) {
  const found = {};
  const parts = Object.entries(data.listings).flatMap(([name, { title, columns }]) => {
    const table = data.tables[name];
    found[name] = rowsWith(table, node).filter((row) => table.source[row] + table.target[row] === node + other);
    return found[name].slice(0, 5).map((row) => {
      const titles = { confidence: table.source[row], reverse_confidence: table.target[row] };
      const figures = columns.filter(({ key }) => table[key][row] !== "").map((column) => {
        const term = column.key in titles ? `Of baskets with ${nameOf(titles[column.key])}` : column.title;
        return make("div", { title: column.meaning || undefined }, make("dt", {}, term), cell(table, row, column, "dd"));
      });
      return make("section", {}, name !== "links" && make("h2", {}, title), make("dl", { class: "figures" }, figures));
    });
  });
  const detail = detailByPair.get(pairKey(node, other));
  const verdict = forBaskets ? basketVerdict(found) : (details.headline[detail] ?? "Not on this page");
  return [
    make("h1", {}, nodeLink(node), " and ", nodeLink(other)),
    make("p", { id: "verdict" }, make("b", {}, `${verdict}. `), details.reasons?.[detail]),
    ...parts,
    byEnvironment(node, other),
  ];
}
