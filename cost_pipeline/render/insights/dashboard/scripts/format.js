// Names, dates and money as people read them.
const DIMENSIONS = {
  team: "Team",
  platform: "Platform",
  product: "Product",
  warehouse: "Warehouse",
  client: "Client",
  project: "Project",
  node_type: "Node type",
  stage: "Stage",
  target: "Target",
  job: "Job",
  basis: "Basis",
};
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const NONE = "(none)";
const CENTS = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

// Neither an unknown nor a tiny amount reads as zero.
function money(data, units, hasUnknown = false) {
  if (hasUnknown && !units) return "unknown";
  const amount = Math.abs(units) / data.units;
  const figure = amount && amount <= 0.005 ? `<${data.symbol}0.01` : data.symbol + CENTS.format(amount);
  return (units < 0 ? "-" : "") + figure + (hasUnknown ? "+" : "");
}

const axisMoney = (data, value) => (value < 0 ? "-" : "") + data.symbol + Math.abs(value).toLocaleString("en-US");

function workloadName(data, id) {
  data.names ??= new Map(data.cube.labels.workload.map((subject, code) => [subject, data.cube.names[code]]));
  return data.names.get(id) ?? id ?? NONE;
}

const withNames = (data, rows) => rows.map((row) => ({ ...row, name: workloadName(data, row.key) }));
const kindOf = (id) => id.replace(/^smaller:/, "").split(/[.:]/)[0].replaceAll("_", " ");
const fullDay = (day) => `${dayLabel(day)} ${day.slice(0, 4)}`;
const daysOf = ({ first, last }) => (first ? [...new Set([first, last])].map(fullDay).join(" to ") : "no days");

function addDays(day, days) {
  return new Date(Date.parse(day) + days * 864e5).toISOString().slice(0, 10);
}

function dayLabel(day, grain = "day") {
  const month = MONTHS[day.slice(5, 7) - 1];
  return grain === "month" ? `${month} ${day.slice(0, 4)}` : `${Number(day.slice(8))} ${month}`;
}
