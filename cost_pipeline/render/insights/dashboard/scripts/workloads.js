// The searchable list of workloads.
function buildNodes() {
  byId("search").oninput = () => changeState({ q: byId("search").value, node: "" }, Boolean(readState().q));
}

function showNodes(data, state) {
  const { cube } = data;
  const axis = timeAxis(data, finestGrain(data), state);
  const query = (state.q ?? "").trim().toLowerCase();
  const words = query.split(/\s+/);
  const texts = (data.searched ??= cube.labels.workload.map((id) => `${id} ${workloadName(data, id)}`.toLowerCase()));
  const found = cube.labels.workload.map((id, code) => id !== null && words.every((word) => texts[code].includes(word)));
  const matching = filteredSeries(data, state).filter((series) => found[cube.codes.workload[series]]);
  const all = withNames(data, totalsBy(cube, matching, (series) => labelOf(cube, "workload", series), axis));
  // A view costs nothing to build, and must still be found by its name.
  const rows = query ? all : withSpend(all);
  const isExact = (id) => [id, workloadName(data, id)].some((text) => text.toLowerCase() === query);
  const exact = query && [...rows.map((row) => row.key), ...cube.labels.workload.filter((_, code) => found[code])].find(isExact);
  const chosen = state.node || exact;

  if (byId("search").value !== (state.q ?? "")) byId("search").value = state.q ?? "";
  const count = rows.length.toLocaleString("en-US");
  byId("node-count").textContent = rows.length > MOST_ROWS ? `The dearest ${MOST_ROWS} of ${count}` : `${count} found`;
  byId("nodes-csv").onclick = () => saveCsv(data, "workload", axis, rows);
  const line = (row) =>
    element(
      "tr",
      row.key === chosen ? { class: "strong" } : {},
      element("th", { scope: "row" }, workloadLink(data, row.key, state)),
      amountCell(money(data, row.total, row.unknown), "strong"),
      element("td", { class: "roomy" }, sparkline(row, axis)),
      element("td", { class: "muted roomy" }, kindOf(row.key)),
      element("td", { class: "roomy" }, teamLink(labelOf(cube, "team", row.series))),
    );
  const header = headerRow(["Workload"], ["Total"]);
  header.append(...["History", "Kind", "Team"].map((text) => element("th", { scope: "col", class: "roomy" }, text)));
  byId("node-table").replaceChildren(header, ...rows.slice(0, MOST_ROWS).map(line));

  byId("node-card").hidden = !chosen;
  if (chosen) showNode(data, state, chosen, axis);
}
