// The filter bar that Explore and Workloads share.
const FILTERS = ["since", "until", ...Object.keys(DIMENSIONS)];
const NO_FILTERS = Object.fromEntries([...FILTERS, "skip"].map((name) => [name, ""]));

function buildFilters(data) {
  const add = (title, select, change) => {
    select.onchange = () => changeState({ ...change(select.value), skip: "" });
    byId("filter-controls").append(element("label", {}, title, select));
    return select;
  };
  const periods = element("select", { name: "period" }, option("", "All days"), option("other", "Other days"));
  periods.lastChild.hidden = true;
  for (const [grain, title] of [["month", "Months"], ["week", "Weeks"]]) {
    const choices = timeAxis(data, grain).periods.reverse().map(({ start, label }) =>
      option(`${start}/${periodEnd(start, grain)}`, grain === "week" ? `Week of ${fullDay(start)}` : label),
    );
    periods.append(element("optgroup", { label: title }, ...choices));
  }
  add("Period", periods, (value) => ({ since: value.split("/")[0], until: value.split("/")[1] }));

  const edges = data.cube.buckets.slice(1).reverse();
  const choices = [
    ["since", "From", "The start", edges.map((day) => [day, fullDay(day)])],
    ["until", "To", "The end", edges.map((day) => addDays(day, -1)).map((day) => [day, fullDay(day)])],
  ];
  for (const [dimension, title] of Object.entries(DIMENSIONS)) {
    const labels = data.cube.labels[dimension].map((label) => label ?? NONE);
    if (labels.length > 1) choices.push([dimension, title, "All", labels.map((label) => [label, label])]);
  }
  for (const [name, title, everything, options] of choices) {
    fillSelect(add(title, element("select", { name }), (value) => ({ [name]: value })), [["", everything], ...options]);
  }
  const clear = element("button", { type: "button", id: "clear" }, "Clear");
  clear.onclick = () => changeState(NO_FILTERS);
  // A phone shows only the period and the filters that are set, until the others are asked for.
  const more = element("button", { type: "button", id: "more", "aria-expanded": false }, "All filters");
  more.onclick = () => (more.ariaExpanded = more.ariaExpanded !== "true");
  byId("filter-controls").append(more, clear);
}

function showFilters(data, state) {
  const period = state.since || state.until ? `${state.since}/${state.until}` : "";
  for (const select of byId("filters").querySelectorAll("select")) {
    const value = select.name === "period" ? period : (state[select.name] ?? "");
    choose(select, value, select.name === "period" && period ? "other" : "");
    select.classList.toggle("set", Boolean(select.value));
  }
  // In words too: a list cannot show a value that it lacks, nor a long one on a phone.
  const set = Object.keys(DIMENSIONS).filter((name) => state[name]);
  const unknown = set.find((name) => !data.cube.labels[name].some((label) => (label ?? NONE) === state[name]));
  const said = (name) => `${DIMENSIONS[name].toLowerCase()} “${state[name]}”`;
  let text = set.length ? `Only spend with ${set.map(said).join(" and ")}.` : "";
  if (unknown) text = `This report has no ${said(unknown)}. Clear the filters to see everything.`;
  else if (!timeAxis(data, "month", state).periods.length) text = "This report has none of those days. Clear the filters to see everything.";
  else if (!filteredSeries(data, state).length && set.length) text += " There is none.";
  byId("filter-text").textContent = text;
  byId("filter-text").hidden = !text;
}

function filteredSeries(data, state) {
  const wanted = Object.keys(DIMENSIONS).filter((dimension) => state[dimension]);
  return seriesMatching(data.cube, Object.fromEntries(wanted.map((name) => [name, state[name]])));
}

// Days, while there are few enough to tell apart.
const finestGrain = (data) => (data.cube.is_daily && data.cube.buckets.length <= 120 ? "day" : "week");
