// Short tables of workloads, for the page of a workload or a team.
const MOST_RELATED = 12;

function relatedTable(data, state, axis, title, ids) {
  const rows = totalsBy(data.cube, seriesOf(data.cube, ids), (series) => labelOf(data.cube, "workload", series), axis);
  const free = ids.filter((id) => !rows.some((row) => row.key === id)).map((key) => ({ key }));
  return ids.length ? [costTable(data, state, title, [...rows, ...free])] : [];
}

// Workloads with their own costs. Past a dozen, the rest open on request.
function costTable(data, state, title, rows) {
  const line = (row) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, workloadWithKind(data, row.key, state)),
      amountCell("total" in row ? money(data, row.total, row.unknown) : "no spend"),
    );
  const table = (some) => element("table", { class: "grid" }, ...some.map(line));
  const rest = rows.slice(MOST_RELATED, MOST_ROWS);
  const more = element("details", {}, element("summary", { class: "muted" }, element("span", {}, `${rest.length} more${rows.length > MOST_ROWS ? `, of ${rows.length.toLocaleString("en-US")} in all` : ""}`)), table(rest));
  return element("div", { "data-title": title }, element("h3", {}, title), table(rows.slice(0, MOST_RELATED)), rest.length ? more : "");
}
