// The filter bar that Explore and Nodes share.
function buildFilters(data) {
  const starts = timeAxis(data, "week").periods.slice(1).reverse();
  const choices = [["since", "From", starts.map(({ start }) => [start, `${dayLabel(start)} ${start.slice(0, 4)}`])]];
  for (const [dimension, title] of Object.entries(DIMENSIONS)) {
    const labels = data.cube.labels[dimension].map((label) => label ?? NONE);
    if (labels.length > 1) choices.push([dimension, title, labels.map((label) => [label, label])]);
  }
  for (const [name, title, options] of choices) {
    const select = element("select", { name });
    fillSelect(select, [["", name === "since" ? "The start" : "All"], ...options]);
    select.onchange = () => changeState({ [name]: select.value });
    byId("filters").append(element("label", {}, title, select));
  }
  const clear = element("button", { type: "button", id: "clear" }, "Clear");
  clear.onclick = () => changeState(Object.fromEntries(["since", ...Object.keys(DIMENSIONS)].map((name) => [name, ""])));
  byId("filters").append(clear);
}

function showFilters(state) {
  for (const select of byId("filters").querySelectorAll("select")) {
    select.value = state[select.name] ?? "";
    select.classList.toggle("set", Boolean(state[select.name]));
  }
}

function filteredSeries(data, state) {
  const wanted = Object.keys(DIMENSIONS).filter((dimension) => state[dimension]);
  return seriesMatching(data.cube, Object.fromEntries(wanted.map((name) => [name, state[name]])));
}

// Days, while there are few enough to tell apart.
const finestGrain = (data) => (data.cube.is_daily && data.cube.buckets.length <= 120 ? "day" : "week");
