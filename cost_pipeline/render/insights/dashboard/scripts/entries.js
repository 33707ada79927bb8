// Copies of the steps, spikes, savings and budgets that are about one of `wanted`.
function showEntries(holder, attribute, wanted) {
  const isWanted = (entry) => JSON.parse(entry.dataset[attribute]).some((each) => wanted.includes(each ?? NONE));
  const sources = { Lately: "#team-changes", Budgets: "#budgets", "What moved it": "#view-why", Savings: "#view-savings" };
  holder.replaceChildren(
    ...Object.entries(sources).flatMap(([title, source]) => {
      const entries = [...document.querySelectorAll(`${source} [data-${attribute}]`)].filter(isWanted);
      const copies = entries.map((entry) => entry.cloneNode(true));
      for (const copy of copies) Object.assign(copy, { hidden: false, open: copies.length === 1 });
      return copies.length ? [element("section", { "aria-label": title }, element("h3", {}, title), ...copies)] : [];
    }),
  );
}
