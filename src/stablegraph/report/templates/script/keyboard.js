// A figure or a table is one stop for Tab. The arrow keys move inside it.

const stopsIn = (group) => [...group.querySelectorAll("a, button")];

function makeRoving(root) {
  for (const group of root.querySelectorAll("[data-roving]")) {
    const stops = stopsIn(group);
    const first = group.querySelector("tbody a") ?? stops[0];
    for (const stop of stops) stop.tabIndex = stop === first ? 0 : -1;
  }
}

document.addEventListener("focusin", ({ target }) => {
  const group = target.closest("[data-roving]");
  if (group && target.matches("a, button")) for (const stop of stopsIn(group)) stop.tabIndex = stop === target ? 0 : -1;
});

document.addEventListener("keydown", (event) => {
  const group = event.target.closest("[data-roving]");
  if (!group || event.altKey || event.ctrlKey || event.metaKey) return;
  const stops = stopsIn(group);
  const at = stops.indexOf(event.target);
  const steps = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: stops.length - 1 };
  if (!(event.key in steps) || at < 0) return;
  event.preventDefault();
  stops[steps[event.key]]?.focus();
});
