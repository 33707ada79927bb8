// The Explore view.
const MOST_ROWS = 100;
const ON_THE_BILL = ["platform", "product"];
const SPLITS = { workload: "Workload", ...DIMENSIONS };

function buildExplore(data) {
  fillSelect(byId("by"), Object.entries(SPLITS).filter(([name]) => name === "product" || data.cube.labels[name].some(Boolean)));
  fillSelect(byId("grain"), [["day", "Day"], ["week", "Week"], ["month", "Month"]].slice(data.cube.is_daily ? 0 : 1));
  for (const id of ["by", "grain"]) byId(id).onchange = () => changeState({ [id]: byId(id).value, skip: "" });
}

function showExplore(data, state) {
  const by = choose(byId("by"), state.by, "product");
  const axis = timeAxis(data, choose(byId("grain"), state.grain, "week"), state);
  const matching = axis.periods.length ? filteredSeries(data, state) : [];
  const isWholeBill = Object.keys(DIMENSIONS).every((name) => !state[name] || ON_THE_BILL.includes(name));
  const keyOf = (series) => labelOf(data.cube, by, series);
  let rows = totalsBy(data.cube, matching, keyOf, axis, isWholeBill && ON_THE_BILL.includes(by));
  rows = withSpend(by === "workload" ? withNames(data, rows) : rows);
  const total = sumRows("Total", totalsBy(data.cube, matching, () => "", axis, isWholeBill), axis);
  byId("explore-total").textContent = matching.length ? money(data, total.total, total.unknown) : "No match";
  byId("explore-csv").onclick = () => saveCsv(data, by, axis, rows);
  drawBars(byId("explore-chart"), data, axis, rows, blamedMerges(data));

  const listed = rows.slice(0, MOST_ROWS);
  const rest = rows.slice(MOST_ROWS);
  if (rest.length) listed.push(sumRows(`${rest.length.toLocaleString("en-US")} others`, rest, axis));
  const name = (row) => {
    if (!("series" in row)) return row.key;
    if (by === "workload") return workloadLink(data, row.key, state);
    return element("a", { href: hrefWith({ [by]: row.key, by: "workload", skip: "" }) }, ...breakable(row.key));
  };
  showTable(data, axis, SPLITS[by], matching.length ? [...listed, total] : [], name, Number(state.skip) || 0);
}

// As many periods as fit, newest first, so that no figure is cut by the edge of the screen.
function showTable(data, axis, title, rows, name, skipped) {
  const newestFirst = axis.periods.map((_, place) => place).reverse();
  const skip = Math.max(0, Math.min(skipped, newestFirst.length - 1));
  const table = byId("explore-table");
  const room = table.parentElement.querySelector("p.small").clientWidth;
  const places = newestFirst.slice(skip, skip + Math.max(1, Math.floor((room - 240) / 100)));
  const line = (row) =>
    element(
      "tr",
      row === rows.at(-1) ? { class: "strong" } : {},
      element("th", { scope: "row" }, name(row)),
      amountCell(money(data, row.total, row.unknown), "strong"),
      ...places.map((place) => amountCell(money(data, row.costs[place], row.unknown?.has(place)))),
    );
  const labels = places.map((place) => axis.periods[place].label + (axis.periods[place].partial ? "*" : ""));
  table.replaceChildren(headerRow([title], ["Total", ...labels]), ...rows.map(line));
  while (table.offsetWidth > room + 1 && places.length > 1) {
    places.pop();
    for (const row of table.rows) row.lastChild.remove();
  }

  const [shown, all] = [places.length, newestFirst.length];
  byId("pager").hidden = shown === all;
  byId("pager-text").textContent = `The table shows ${shown} of ${all} ${axis.grain}s. The total, chart and export cover them all.`;
  for (const [id, to, isAtEnd] of [["later", skip - shown, !skip], ["earlier", skip + shown, skip + shown >= all]]) {
    // Not `disabled`, which would drop the keyboard's focus.
    byId(id).ariaDisabled = isAtEnd;
    byId(id).onclick = () => isAtEnd || changeState({ skip: Math.max(to, 0) });
  }
}
