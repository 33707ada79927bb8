// The overview's chart.
const KINDS_OF_WORK = {
  "dbt builds": PALETTE[0],
  "dbt tests": PALETTE[1],
  "Queries outside dbt": PALETTE[2],
  "Workloads billed directly": PALETTE[5],
  Idle: PALETTE[4],
  "No workload": GREY,
};

function blamedMerges(data) {
  return data.merges.filter((merge) => data.steps.some((step) => step.commit === merge.commit));
}

function kindOfWork({ cube, billedDirectly }, series) {
  const [basis, type] = ["basis", "node_type"].map((dimension) => labelOf(cube, dimension, series));
  if (type !== NONE) return type === "test" ? "dbt tests" : "dbt builds";
  if (basis === "idle") return "Idle";
  if (basis === "unattributed") return "No workload";
  return basis === billedDirectly ? "Workloads billed directly" : "Queries outside dbt";
}

function showOverview(data) {
  const axis = timeAxis(data, finestGrain(data));
  const rows = totalsBy(data.cube, seriesMatching(data.cube, {}), (series) => kindOfWork(data, series), axis);
  drawBars(byId("overview-chart"), data, axis, inOrder(rows, KINDS_OF_WORK), blamedMerges(data));
}
