// Elements are only ever given text, never markup.
const byId = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const isSvg = tag === "svg" || tag === "polyline";
  const made = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

const amountCell = (text, style = "") => element("td", { class: `amount ${style}` }, text);

function headerRow(texts, amounts) {
  return element(
    "tr",
    {},
    ...texts.map((text) => element("th", { scope: "col" }, text)),
    ...amounts.map((text) => element("th", { scope: "col", class: "amount" }, text)),
  );
}

const option = (value, text) => element("option", { value }, text);

function fillSelect(select, options) {
  select.replaceChildren(...options.map(([value, text]) => option(value, text)));
}

function choose(select, value, otherwise) {
  select.value = value;
  if (select.selectedIndex < 0) select.value = otherwise;
  return select.value;
}

// A workload's page keeps the chosen days, so that its figure is the one that was clicked.
function workloadLink(data, id, { since, until }) {
  if (id === NONE) return "no workload";
  return element("a", { href: hrefOf({ view: "nodes", node: id, since, until }), title: id }, ...breakable(workloadName(data, id)));
}

// A long name breaks after an underscore or a dot rather than inside a word.
const breakable = (name) => name.split(/(?<=[_.])(?=\p{L})/u).flatMap((piece, at) => (at ? [element("wbr", {}), piece] : piece));

// Such as "nightly job". The kind is left out where the name already begins with it.
function workloadWithKind(data, id, state) {
  const isSaid = id === NONE || workloadName(data, id).toLowerCase().startsWith(`${kindOf(id)} `);
  return element("span", {}, workloadLink(data, id, state), ...(isSaid ? [] : [" ", element("small", { class: "muted" }, kindOf(id))]));
}

const teamLink = (team) => element("a", { href: hrefOf({ view: "teams", team }) }, team === NONE ? "no team" : team);
