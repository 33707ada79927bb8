// The searchable list of workloads, and one workload's page.
const MOST_RELATED = 12;
const PARTS_OF_A_NODE = {
  "Production builds": PALETTE[0],
  Tests: PALETTE[1],
  "CI and development": PALETTE[2],
};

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
  const rows = withSpend(withNames(data, totalsBy(cube, matching, (series) => labelOf(cube, "workload", series), axis)));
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

// The page shows all of a workload's spend in the chosen days, whatever else is filtered.
function showNode(data, state, id, axis) {
  const { cube } = data;
  const subjects = cube.labels.workload;
  const code = subjects.indexOf(id);
  byId("node-title").textContent = workloadName(data, id);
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
    ...teams.flatMap((row) => [" · ", teamLink(row.key)]),
  );

  const commits = data.steps.filter((step) => ids.includes(step.subject)).map((step) => step.commit);
  const merges = data.merges.filter((merge) => merge.nodes.includes(id) || commits.includes(merge.commit));
  drawBars(byId("node-chart"), data, axis, isNode ? inOrder(rows, PARTS_OF_A_NODE) : rows, merges);
  showEntries(byId("node-entries"), "subjects", ids);
  const edits = merges.slice(0, MOST_RELATED).map((merge) => element("li", {}, `${dayLabel(merge.day)}: ${merge.label} ${merge.title}`));
  byId("node-related").replaceChildren(
    ...relatedTable(data, state, axis, "Tests", tests),
    ...relatedTable(data, state, axis, "It tests", linked(cube.tests, 0, 1)),
    ...relatedTable(data, state, axis, isNode ? "Parents" : "It reads", linked(cube.reads, 0, 1)),
    ...relatedTable(data, state, axis, "Readers", linked(cube.reads, 1, 0)),
    ...(edits.length ? [element("div", {}, element("h3", {}, "Merges"), element("ul", { class: "bullets muted" }, ...edits))] : []),
  );
}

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
      element("th", { scope: "row" }, workloadLink(data, row.key, state), " ", element("small", { class: "muted" }, row.key === NONE ? "" : kindOf(row.key))),
      amountCell("total" in row ? money(data, row.total, row.unknown) : "no spend"),
    );
  const table = (some) => element("table", { class: "grid" }, ...some.map(line));
  const rest = rows.slice(MOST_RELATED, MOST_ROWS);
  const more = element("details", {}, element("summary", { class: "muted" }, element("span", {}, `The next ${rest.length} of ${rows.length.toLocaleString("en-US")}`)), table(rest));
  return element("div", { "data-title": title }, element("h3", {}, title), table(rows.slice(0, MOST_RELATED)), rest.length ? more : "");
}

// Copies of the steps, spikes, savings and budgets that are about one of `wanted`.
function showEntries(holder, attribute, wanted) {
  const isWanted = (entry) => JSON.parse(entry.dataset[attribute]).some((each) => wanted.includes(each ?? NONE));
  const sources = { Budgets: "#budgets", "What moved it": "#view-why", Savings: "#view-savings" };
  holder.replaceChildren(
    ...Object.entries(sources).flatMap(([title, source]) => {
      const entries = [...document.querySelectorAll(`${source} [data-${attribute}]`)].filter(isWanted);
      const copies = entries.map((entry) => entry.cloneNode(true));
      for (const copy of copies) copy.open = copies.length === 1;
      return copies.length ? [element("section", { "aria-label": title }, element("h3", {}, title), ...copies)] : [];
    }),
  );
}

function showTeams(data, { team }) {
  const { cube } = data;
  byId("team-card").hidden = !team;
  if (!team) return;
  const own = seriesMatching(cube, { team });
  const axis = timeAxis(data, finestGrain(data));
  const rows = withSpend(withNames(data, totalsBy(cube, own, (series) => labelOf(cube, "workload", series), axis)));
  const total = sumRows(team, rows, axis);
  byId("team-title").textContent = team === NONE ? "Spend with no team" : team;
  byId("team-total").textContent = own.length ? money(data, total.total, total.unknown) : "";
  byId("team-details").hidden = !own.length;
  if (!own.length) {
    byId("team-about").textContent = "This report has no such team. Its teams are listed below.";
    return;
  }
  byId("team-about").replaceChildren(`${daysOf(axis)} · `, element("a", { href: hrefOf({ view: "explore", by: "workload", team }) }, "Explore"));
  drawBars(byId("team-chart"), data, axis, rows);
  showEntries(byId("team-entries"), "teams", [team]);
  byId("team-workloads").replaceChildren(costTable(data, {}, "Its share of each workload", rows));
}
