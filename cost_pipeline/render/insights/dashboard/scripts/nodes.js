// The searchable list of nodes, and one node's history.
function buildNodes() {
  byId("search").oninput = () => changeState({ q: byId("search").value });
  byId("node-table").onclick = (event) => {
    if (event.target.closest("a")) byId("node-card").scrollIntoView({ block: "nearest" });
  };
}

function showNodes(data, state) {
  const { cube } = data;
  const axis = timeAxis(data, finestGrain(data), state.since);
  const words = (state.q ?? "").toLowerCase().split(/\s+/);
  const found = cube.labels.node.map((id) => id !== null && words.every((word) => id.toLowerCase().includes(word)));
  const filtered = filteredSeries(data, state);
  const matching = filtered.filter((series) => found[cube.codes.node[series]]);
  const rows = totalsBy(cube, matching, (series) => labelOf(cube, "node", series), axis);
  const chosen = state.node ?? rows[0]?.key;

  if (byId("search").value !== (state.q ?? "")) byId("search").value = state.q ?? "";
  const count = rows.length.toLocaleString("en-US");
  byId("node-count").textContent = rows.length > MOST_ROWS ? `The dearest ${MOST_ROWS} of ${count}` : `${count} found`;
  byId("nodes-csv").onclick = () => saveCsv(data, "node", axis, rows);
  const line = (row) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, element(
        "a",
        { href: hrefWith({ node: row.key }), title: row.key, "aria-current": row.key === chosen ? "true" : null },
        nodeName(row.key),
      )),
      amountCell(money(data, row.total, row.unknown), "strong"),
      element("td", {}, sparkline(row, axis)),
      ...["node_type", "team"].map((name) => element("td", { class: "muted" }, labelOf(cube, name, row.series))),
    );
  const header = headerRow(["Node"], ["Total"]);
  header.append(...headerRow(["History", "Type", "Team"], []).children);
  byId("node-table").replaceChildren(header, ...rows.slice(0, MOST_ROWS).map(line));

  byId("node-card").hidden = !chosen;
  if (chosen) showNode(data, chosen, filtered, axis);
}

function showNode(data, id, filtered, axis) {
  const { cube } = data;
  const own = filtered.filter((series) => labelOf(cube, "node", series) === id);
  const rows = totalsBy(cube, own, (series) => labelOf(cube, "target", series), axis);
  const total = sumRows(id, rows, axis);
  const steps = data.steps.filter((step) => step.node === id);
  const merges = data.merges.filter(
    (merge) => merge.nodes.includes(id) || steps.some((step) => step.commit === merge.commit),
  );
  byId("node-title").textContent = id;
  byId("node-total").textContent = own.length ? money(data, total.total, total.unknown) : "no spend here";
  drawBars(byId("node-chart"), data, axis, rows, merges);
  const events = [
    ...steps.map((step) => [step.date, step.evidence.join(" ").replaceAll("`", "")]),
    ...merges.map((merge) => [merge.day, `Merged ${merge.label} ${merge.title}`]),
  ].sort((a, b) => b[0].localeCompare(a[0]));
  byId("node-events").replaceChildren(
    ...events.slice(0, 10).map(([day, text]) => element("li", {}, element("b", {}, dayLabel(day)), ` ${text}`)),
  );
}
