// Finding nodes by name or id. Matches as typed come first, then those one slip away; within each, best sellers first.

const MATCHES_SHOWN = 10;
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
let searchable;

// A word with one letter missing, added, changed, or swapped with the next. Short words and codes must be exact.
function forgiving(word) {
  const letters = [...word].map((letter) => letter.replace(/[\\^$.*+?()[\]{}|]/, "\\$&"));
  const forms = [letters];
  for (let at = 0; at < letters.length && letters.length >= 4 && letters.length <= 40 && !/\d/.test(word); at++) {
    forms.push(letters.toSpliced(at, 1, ".?"), letters.toSpliced(at, 0, "."));
    if (at) forms.push(letters.toSpliced(at - 1, 2, letters[at], letters[at - 1]));
  }
  return new RegExp(forms.map((form) => form.join("")).join("|"));
}

function matching(query, enough) {
  searchable ??= nodes.id.map((id, node) => folded(`${nodes.name[node]} ${id}`));
  const words = folded(query).split(/\s+/).filter(Boolean);
  const bySize = (test) =>
    range(searchable.length).filter((node) => test(searchable[node])).sort((a, b) => nodes.size[b] - nodes.size[a]);
  const found = new Set(nodeById.has(query.trim()) ? [nodeById.get(query.trim())] : []);
  for (const node of bySize((text) => words.every((word) => text.includes(word)))) found.add(node);
  if (found.size < enough) {
    const patterns = words.map(forgiving);
    for (const node of bySize((text) => patterns.every((pattern) => pattern.test(text)))) found.add(node);
  }
  return found;
}

const searchBox = document.getElementById("search");
const results = document.getElementById("results");
let activeMatch = 0;

function openResults(open) {
  results.hidden = !open;
  searchBox.setAttribute("aria-expanded", open);
  if (!open) searchBox.removeAttribute("aria-activedescendant");
}

function activate(place) {
  const options = [...results.querySelectorAll("a")];
  if (!options.length) return;
  activeMatch = (place + options.length) % options.length;
  options.forEach((option, at) => option.setAttribute("aria-selected", at === activeMatch));
  searchBox.setAttribute("aria-activedescendant", options[activeMatch].id);
  options[activeMatch].scrollIntoView({ block: "nearest" });
}

function showMatches() {
  const query = searchBox.value.trim();
  openResults(Boolean(query));
  if (!query) return;
  const found = [...matching(query, 3)];
  const options = found.slice(0, MATCHES_SHOWN).map((node, at) =>
    make("a", { id: `match-${at}`, role: "option", tabindex: -1, href: nodeAddress(node) },
      make("span", {}, nameOf(node)), make("small", {}, forBaskets ? counted(nodes.size[node], "basket") : nodes.group[node])));
  const rest = found.length - options.length;
  results.replaceChildren(...options);
  if (rest || !found.length) results.append(caption(rest ? `And ${FORMS.count(rest)} more.` : `No ${data.noun} on this page matches.`));
  activate(0);
}

searchBox.addEventListener("input", showMatches);
searchBox.addEventListener("blur", () => openResults(false));
results.addEventListener("mousedown", (event) => event.preventDefault()); // or the list would close before the click
results.addEventListener("click", () => openResults(false));
searchBox.addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown" && results.hidden) showMatches();
  else if (event.key === "ArrowDown" || event.key === "ArrowUp") activate(activeMatch + (event.key === "ArrowUp" ? -1 : 1));
  else if (event.key === "Enter" && !results.hidden) results.querySelectorAll("a")[activeMatch]?.click();
  else if (event.key === "Escape" && !results.hidden) openResults(false);
  else return;
  event.preventDefault();
});
if (searchBox.value) showMatches(); // typed while the tables were unpacking
