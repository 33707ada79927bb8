// Names, dates and money as people read them.
const DIMENSIONS = {
  platform: "Platform",
  product: "Product",
  warehouse: "Warehouse",
  client: "Client",
  project: "Project",
  node_type: "Node type",
  target: "Target",
  job: "Job",
  team: "Team",
  basis: "Basis",
};
const NONE = "(none)";
const SYMBOLS = { USD: "$", EUR: "€", GBP: "£" };
const CENTS = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

const symbol = (data) => SYMBOLS[data.currency] ?? `${data.currency} `;

// Neither an unknown nor a tiny amount reads as zero.
function money(data, units, hasUnknown = false) {
  if (hasUnknown && !units) return "unknown";
  const amount = Math.abs(units) / data.units;
  const figure = amount && amount <= 0.005 ? `<${symbol(data)}0.01` : symbol(data) + CENTS.format(amount);
  return (units < 0 ? "-" : "") + figure + (hasUnknown ? "+" : "");
}

const axisMoney = (data, value) => (value < 0 ? "-" : "") + symbol(data) + Math.abs(value).toLocaleString("en-US");

function nodeName(id) {
  const parts = id.split(".");
  if (parts.length < 3) return id;
  return parts[0] === "test" ? parts[2] : parts.slice(2).join(".");
}

function addDays(day, days) {
  return new Date(Date.parse(day) + days * 864e5).toISOString().slice(0, 10);
}

function dayLabel(day, grain = "day") {
  const parts = grain === "month" ? { year: "numeric" } : { day: "numeric" };
  return new Date(day).toLocaleDateString("en-GB", { ...parts, month: "short", timeZone: "UTC" });
}
