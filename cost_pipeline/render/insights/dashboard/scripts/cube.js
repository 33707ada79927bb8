// Unpacks the data, and sums its series by any dimension and period.
async function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function periodStart(day, grain) {
  if (grain === "month") return `${day.slice(0, 8)}01`;
  return grain === "week" ? addDays(day, -((new Date(day).getUTCDay() + 6) % 7)) : day;
}

function periodEnd(start, grain) {
  if (grain === "month") return addDays(periodStart(addDays(start, 31), "month"), -1);
  return grain === "week" ? addDays(start, 6) : start;
}

// The periods of a grain, and each bucket's place among them (-1 outside `since` to `until`).
function timeAxis(data, grain, { since = "", until = "9" } = {}) {
  const { buckets } = data.cube;
  const kept = buckets.filter((day) => since <= day && day <= until);
  const next = buckets[buckets.indexOf(kept.at(-1)) + 1];
  const [first, last] = [kept[0], next ? addDays(next, -1) : data.period.end];
  const needsYears = grain !== "month" && Boolean(first) && addDays(first, 330) < last;
  const periods = [];
  const places = buckets.map((day) => {
    if (day < since || day > until) return -1;
    const start = periodStart(day, grain);
    if (periods.at(-1)?.start !== start) {
      const end = periodEnd(start, grain);
      const partial = day > start || start < (data.settledFrom ?? "") || end > last || end > data.settledUntil;
      periods.push({ start, partial, label: needsYears ? fullDay(start) : dayLabel(start, grain) });
    }
    return periods.length - 1;
  });
  return { grain, periods, places, first, last };
}

const labelOf = (cube, dimension, series) =>
  cube.labels[dimension][cube.codes[dimension][series]] ?? NONE;

function seriesMatching(cube, wanted) {
  let matching = cube.costs.map((_, series) => series);
  for (const [dimension, label] of Object.entries(wanted)) {
    const code = cube.labels[dimension].findIndex((each) => (each ?? NONE) === label);
    matching = matching.filter((series) => cube.codes[dimension][series] === code);
  }
  return matching;
}

function seriesOf(cube, workloads) {
  const wanted = new Set(workloads);
  return seriesMatching(cube, {}).filter((series) => wanted.has(labelOf(cube, "workload", series)));
}

const withSpend = (rows) => rows.filter((row) => row.unknown || row.costs.some(Boolean));

// One row for each key, dearest first, with its dearest series.
// A row that `isWholeBill` holds the jobs with hidden bytes.
function totalsBy(cube, matching, keyOf, axis, isWholeBill = false) {
  const rows = new Map();
  const rowOfSeries = new Map();
  for (const series of matching) {
    const key = keyOf(series);
    let row = rows.get(key);
    if (!row) {
      row = { key, series, dearest: 0, total: 0, costs: new Float64Array(axis.periods.length), unknown: null };
      rows.set(key, row);
    }
    if (cube.unknown.length) rowOfSeries.set(series, row);
    const [costs, before] = [cube.costs[series], row.total];
    for (let at = 1; at < costs.length; at++) {
      const place = axis.places[costs[0] + at - 1];
      if (place >= 0) {
        row.costs[place] += costs[at];
        row.total += costs[at];
      }
    }
    if (row.total - before > row.dearest) Object.assign(row, { series, dearest: row.total - before });
  }
  for (const [series, bucket, isBilled] of cube.unknown) {
    if (isBilled && isWholeBill) continue;
    const row = rowOfSeries.get(series);
    if (row && axis.places[bucket] >= 0) (row.unknown ??= new Set()).add(axis.places[bucket]);
  }
  return [...rows.values()].sort((a, b) => b.total - a.total);
}

function sumRows(key, rows, axis) {
  const sum = { key, total: 0, costs: new Float64Array(axis.periods.length), unknown: null };
  for (const row of rows) {
    sum.total += row.total;
    row.costs.forEach((cost, place) => (sum.costs[place] += cost));
    row.unknown?.forEach((place) => (sum.unknown ??= new Set()).add(place));
  }
  return sum;
}
