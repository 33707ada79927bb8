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

function fillSelect(select, options) {
  select.replaceChildren(...options.map(([value, text]) => element("option", { value }, text)));
}
