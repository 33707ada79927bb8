// Stacked bars over time, with merges as dashed lines.
const PALETTE = ["#4676dd", "#ee9a3a", "#2fa88a", "#d9607c", "#8d6fd6", "#4cb6d9", "#b5a531"];
const GREY = "#98a1b0";

const mergeLines = {
  id: "mergeLines",
  afterDatasetsDraw({ ctx, chartArea, scales }, _, { marks, colour }) {
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = colour;
    ctx.font = `600 11px ${Chart.defaults.font.family}`;
    ctx.textAlign = "center";
    ctx.setLineDash([3, 3]);
    let free = -Infinity;
    for (const { place, label } of marks) {
      const x = scales.x.getPixelForValue(place);
      ctx.beginPath();
      ctx.moveTo(x, chartArea.top);
      ctx.lineTo(x, chartArea.bottom);
      ctx.stroke();
      const half = ctx.measureText(label).width / 2;
      if (x - half > free) {
        ctx.fillText(label, x, chartArea.top - 5);
        free = x + half + 4;
      }
    }
    ctx.restore();
  },
};

function marksOn(axis, merges) {
  const starts = axis.periods.map((period) => period.start);
  return merges
    .filter((merge) => axis.first <= merge.day && merge.day <= axis.last)
    .map((merge) => ({ ...merge, place: starts.indexOf(periodStart(merge.day, axis.grain)) }))
    .filter((mark) => mark.place >= 0)
    .sort((a, b) => a.place - b.place);
}

function datasetsOf(data, axis, rows) {
  const shown = rows.filter((row) => row.total);
  if (shown.length > PALETTE.length + 1) {
    const rest = shown.splice(PALETTE.length);
    shown.push({ ...sumRows(`${rest.length.toLocaleString("en-US")} others`, rest, axis), colour: GREY });
  }
  let next = 0;
  return shown.map((row) => {
    const colour = row.colour ?? (row.key === NONE ? GREY : (PALETTE[next++] ?? "#a9744f"));
    return {
      label: row.name ?? row.key,
      workload: row.name && row.key,
      colour,
      data: Array.from(row.costs, (cost) => cost / data.units),
      backgroundColor: axis.periods.map((period) => (period.partial ? `${colour}66` : colour)),
      maxBarThickness: 72,
      categoryPercentage: 0.9,
    };
  });
}

// The rows in the order of `colours`, each with its own.
const inOrder = (rows, colours) =>
  Object.entries(colours).flatMap(([key, colour]) => rows.filter((row) => row.key === key).map((row) => ({ ...row, colour })));

// The legend is text and not part of the canvas, where a long name would be cut.
function showCaption(figure, data, datasets) {
  const item = ({ label, workload, colour }) =>
    element("li", {}, element("i", { style: `background: ${colour}` }), workload ? workloadLink(data, workload, readState()) : label);
  figure.querySelector(".legend").replaceChildren(...datasets.map(item));
  figure.querySelector(".below-zero").hidden = !datasets.some((set) => set.data.some((amount) => amount <= -0.005));
}

function drawBars(canvas, data, axis, rows, merges = []) {
  const muted = getComputedStyle(document.querySelector("footer")).color;
  const line = getComputedStyle(document.querySelector("header")).borderBottomColor;
  const marks = marksOn(axis, merges);
  const datasets = datasetsOf(data, axis, rows);
  showCaption(canvas.closest("figure"), data, datasets);
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, {
    type: "bar",
    data: { labels: axis.periods.map((period) => period.label), datasets },
    plugins: [mergeLines],
    options: {
      animation: false,
      maintainAspectRatio: false,
      color: muted,
      layout: { padding: { top: marks.length ? 18 : 0 } },
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { color: muted, maxRotation: 0, autoSkipPadding: 24 } },
        y: {
          stacked: true,
          border: { display: false },
          grid: { color: line },
          // A small credit would otherwise add a whole empty band below zero.
          min: Math.min(...axis.periods.map((_, at) => datasets.reduce((sum, set) => sum + Math.min(set.data[at], 0), 0))),
          ticks: { color: muted, maxTicksLimit: 6, includeBounds: false, callback: (value) => axisMoney(data, value) },
        },
      },
      plugins: {
        mergeLines: { marks, colour: getComputedStyle(document.body).color },
        legend: { display: false },
        tooltip: {
          filter: (item) => item.raw !== 0,
          callbacks: {
            label: (item) => ` ${item.dataset.label}: ${money(data, item.raw * data.units)}`,
            footer: ([item]) =>
              marks.filter((mark) => mark.place === item?.dataIndex).map((mark) => `${mark.label} ${mark.title}`),
          },
        },
      },
    },
  });
}

// Partial periods are left out: they would look like a fall.
function sparkline(row, axis) {
  const costs = row.costs.filter((_, place) => !axis.periods[place].partial);
  const top = Math.max(...costs, 1);
  const step = 120 / Math.max(costs.length - 1, 1);
  const points = Array.from(costs, (cost, at) => `${(at * step).toFixed(1)},${(19 - (18 * cost) / top).toFixed(1)}`);
  return element("svg", { viewBox: "0 0 120 20", "aria-hidden": "true" }, element("polyline", { points: points.join(" ") }));
}
