// One team's page.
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
  byId("team-workloads").replaceChildren(costTable(data, {}, "What it spent on each workload", rows));
}
