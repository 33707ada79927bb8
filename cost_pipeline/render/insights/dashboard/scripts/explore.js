// The overview's chart, and the Explore view.
const MOST_ROWS = 100;
const ON_THE_BILL = ["platform", "product"];
const KINDS_OF_WORK = {
  "dbt builds": PALETTE[0],
  "dbt tests": PALETTE[1],
  "Other clients": PALETTE[2],
  Idle: PALETTE[4],
  "No query": GREY,
};

function blamedMerges(data) {
  return data.merges.filter((merge) => data.steps.some((step) => step.commit === merge.commit));
}

function kindOfWork(cube, series) {
  const [basis, type] = ["basis", "node_type"].map((dimension) => labelOf(cube, dimension, series));
  if (basis === "idle") return "Idle";
  if (basis === "unattributed") return "No query";
  if (type === NONE) return "Other clients";
  return type === "test" ? "dbt tests" : "dbt builds";
}

function showOverview(data) {
  const axis = timeAxis(data, finestGrain(data));
  const rows = totalsBy(data.cube, seriesMatching(data.cube, {}), (series) => kindOfWork(data.cube, series), axis);
  const ordered = Object.entries(KINDS_OF_WORK).flatMap(([kind, colour]) =>
    rows.filter((row) => row.key === kind).map((row) => ({ ...row, colour })),
  );
  drawBars(byId("overview-chart"), data, axis, ordered, blamedMerges(data));
}

function buildExplore(data) {
  fillSelect(byId("by"), Object.entries(DIMENSIONS));
  fillSelect(byId("grain"), [["day", "Day"], ["week", "Week"], ["month", "Month"]].slice(data.cube.is_daily ? 0 : 1));
  for (const id of ["by", "grain"]) byId(id).onchange = () => changeState({ [id]: byId(id).value });
}

function choose(select, value, otherwise) {
  select.value = value;
  if (!select.value) select.value = otherwise;
  return select.value;
}

function showExplore(data, state) {
  const by = choose(byId("by"), state.by, "product");
  const axis = timeAxis(data, choose(byId("grain"), state.grain, "week"), state.since);
  const matching = filteredSeries(data, state);
  const isWholeBill = Object.keys(DIMENSIONS).every((name) => !state[name] || ON_THE_BILL.includes(name));
  const keyOf = (series) => labelOf(data.cube, by, series);
  const rows = totalsBy(data.cube, matching, keyOf, axis, isWholeBill && ON_THE_BILL.includes(by));
  const total = sumRows("Total", totalsBy(data.cube, matching, () => "", axis, isWholeBill), axis);
  byId("explore-total").textContent = money(data, total.total, total.unknown);
  byId("explore-csv").onclick = () => saveCsv(data, by, axis, rows);
  drawBars(byId("explore-chart"), data, axis, rows, blamedMerges(data));

  const listed = rows.slice(0, MOST_ROWS);
  const rest = rows.slice(MOST_ROWS);
  if (rest.length) listed.push(sumRows(`${rest.length} others`, rest, axis));
  const newestFirst = axis.periods.map((_, place) => place).reverse().slice(0, 14);
  const line = (row) =>
    element(
      "tr",
      row === total ? { class: "strong" } : {},
      element("th", { scope: "row" }, "series" in row ? element("a", { href: hrefWith({ [by]: row.key }) }, row.key) : row.key),
      amountCell(money(data, row.total, row.unknown), "strong"),
      ...newestFirst.map((place) => amountCell(money(data, row.costs[place], row.unknown?.has(place)))),
    );
  const labels = newestFirst.map((place) => axis.periods[place].label + (axis.periods[place].partial ? "*" : ""));
  byId("explore-table").replaceChildren(headerRow([DIMENSIONS[by]], ["Total", ...labels]), ...[...listed, total].map(line));
}
