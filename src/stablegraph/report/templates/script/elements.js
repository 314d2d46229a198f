// Making elements and wording numbers. Text only ever enters the page as text nodes.

function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const caption = (...text) => make("p", { class: "caption" }, ...text);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${FORMS.count(count)} ${noun}${count === 1 ? "" : "s"}`;
const digits = (value, most) => value.toLocaleString("en", { maximumSignificantDigits: most }).replace("-", "−");

const FORMS = {
  count: (value) => value.toLocaleString("en"),
  number: (value) => (Math.abs(value) >= 1000 ? FORMS.count(Math.round(value)) : digits(value, 3)),
  percent: (value) => `${digits(100 * value, 2)}%`,
  probability: (value) => (value < 0.0001 ? "< 0.0001" : digits(value, 2)),
  text: (value) => value,
  environment: (value) => data.environments[value],
};
FORMS.interval = FORMS.number;

const isNumeric = (form) => form !== "text" && form !== "environment";
const shown = (value, form) => (isNumeric(form) && !Number.isFinite(value) ? "–" : FORMS[form](value));

// A stretch of a small chart, between two shares of its width.
function mark(className, from, to = from) {
  const element = make("i", { class: className });
  element.style.left = `${100 * Math.min(from, to)}%`;
  element.style.width = `${100 * Math.abs(to - from)}%`;
  return element;
}

function intervalChart(value, low, high) {
  const at = (correlation) => (1 + correlation) / 2;
  const marks = [mark("tick zero", 0.5), Number.isFinite(low) && mark("span", at(low), at(high)), mark("dot", at(value))];
  return make("span", { class: "chart", "aria-hidden": "true" }, Number.isFinite(value) && marks);
}

function cell(table, row, { key, form }, tag = "td") {
  const value = table[key][row];
  if (form !== "interval" || !Number.isFinite(value)) {
    return make(tag, { class: isNumeric(form) && "number" }, shown(value, form));
  }
  const [low, high] = [table.low?.[row], table.high?.[row]];
  const bounds = Number.isFinite(low) && make("small", {}, ` (${digits(low, 2)} to ${digits(high, 2)})`);
  return make(tag, { class: "effect" }, intervalChart(value, low, high), digits(value, 2), bounds);
}

const heading = ({ title, form, meaning }, ...children) =>
  make("th", { scope: "col", class: form !== "interval" && isNumeric(form) && "number", title: meaning || undefined },
    children.length ? children : title);

const tableOf = (headings, rows) =>
  make("div", { class: "scrolling", "data-roving": "" },
    make("table", {}, make("thead", {}, make("tr", {}, headings)), make("tbody", {}, rows.map((row) => make("tr", {}, row)))));

const glossary = (columns) =>
  make("dl", { class: "glossary" },
    columns.filter(({ meaning }) => meaning).map(({ title, meaning }) => make("div", {}, make("dt", {}, title), make("dd", {}, meaning))));
