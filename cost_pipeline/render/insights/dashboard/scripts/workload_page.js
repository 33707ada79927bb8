// One workload's page.
const PARTS_OF_A_NODE = {
  "Production builds": PALETTE[0],
  Tests: PALETTE[1],
  "CI and development": PALETTE[2],
};

function mergeLink({ label, title, url }) {
  return /^https?:\/\//.test(url) ? element("a", { href: url, rel: "noreferrer" }, `${label} ${title}`) : `${label} ${title}`;
}

// The page shows all of a workload's spend in the chosen days, whatever else is filtered.
function showNode(data, state, id, axis) {
  const { cube } = data;
  const subjects = cube.labels.workload;
  const code = subjects.indexOf(id);
  byId("node-title").replaceChildren(...breakable(workloadName(data, id)));
  byId("node-details").hidden = code < 0;
  if (code < 0) {
    byId("node-total").textContent = "";
    byId("node-about").textContent = cube.folded_nodes
      ? "This report has no such workload, or counts it among the cheapest."
      : "This report has no such workload.";
    return;
  }
  const linked = (pairs, from, to) => pairs.filter((pair) => pair[from] === code).map((pair) => subjects[pair[to]]);
  const tests = linked(cube.tests, 1, 0);
  const ids = [id, ...tests];
  const own = seriesOf(cube, ids);
  const isNode = !id.includes(":");
  const partOf = (series) => {
    if (!isNode) return labelOf(cube, "basis", series);
    if (labelOf(cube, "workload", series) !== id) return "Tests";
    return ["ci", "dev"].includes(labelOf(cube, "stage", series)) ? "CI and development" : "Production builds";
  };
  const rows = totalsBy(cube, own, partOf, axis);
  const total = sumRows(id, rows, axis);
  const ofTests = rows.find((row) => row.key === "Tests");
  const teams = withSpend(totalsBy(cube, own, (series) => labelOf(cube, "team", series), axis));
  byId("node-total").textContent = own.length ? money(data, total.total, total.unknown) : "No spend";
  byId("node-about").replaceChildren(
    `${id} · ${daysOf(axis)}`,
    ofTests ? ` · ${money(data, total.total - ofTests.total)} to build and ${money(data, ofTests.total, ofTests.unknown)} to test` : "",
    ...teams.flatMap((row) => [" · ", teamLink(row.key), teams.length > 1 ? ` ${money(data, row.total, row.unknown)}` : ""]),
    Object.keys(DIMENSIONS).some((name) => state[name]) ? " · all of its spend: the filters narrow only the list below" : "",
  );

  const commits = data.steps.filter((step) => ids.includes(step.subject)).map((step) => step.commit);
  const merges = data.merges.filter((merge) => merge.nodes.includes(id) || commits.includes(merge.commit));
  drawBars(byId("node-chart"), data, axis, isNode ? inOrder(rows, PARTS_OF_A_NODE) : rows, merges);
  showEntries(byId("node-entries"), "subjects", ids);
  const edits = merges.slice(0, MOST_RELATED).map((merge) => element("li", {}, `${dayLabel(merge.day)}: `, mergeLink(merge)));
  byId("node-related").replaceChildren(
    ...relatedTable(data, state, axis, "Tests", tests),
    ...relatedTable(data, state, axis, "It tests", linked(cube.tests, 0, 1)),
    ...relatedTable(data, state, axis, isNode ? "Parents" : "It reads", linked(cube.reads, 0, 1)),
    ...relatedTable(data, state, axis, "Readers", linked(cube.reads, 1, 0)),
    ...(edits.length ? [element("div", {}, element("h3", {}, "Merges"), element("ul", { class: "bullets muted" }, ...edits))] : []),
  );
}
