// Every view is named by the part of the address after #: "links?sort=lift", or "node?id=22423&with=22699".

function addressOf(view, options = {}) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value !== "" && value !== undefined));
  return `#${view}${String(query) && "?"}${query}`;
}

function currentAddress() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view, options: Object.fromEntries(new URLSearchParams(query)) };
}

const nodeAddress = (node, other) => addressOf("node", { id: nodes.id[node], with: nodes.id[other] });
const nodeLink = (node) => make("a", { href: nodeAddress(node) }, nameOf(node));
