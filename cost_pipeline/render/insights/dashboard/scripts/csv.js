// Saves a table. A name that a spreadsheet would run as a formula gets a leading apostrophe.
function csvText(text) {
  const inert = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/.test(text) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}

function saveCsv(data, dimension, axis, rows) {
  const amount = (units, hasUnknown) => (hasUnknown && !units ? "" : (units / data.units).toFixed(6));
  const periods = axis.periods.map((period) => period.start + (period.partial ? " (partial)" : ""));
  const hasNames = dimension === "workload";
  const header = [dimension, ...(hasNames ? ["name"] : []), "currency", "has_unknown_cost", "total", ...periods];
  const lines = rows.map((row) => [
    csvText(row.key),
    ...(hasNames ? [csvText(row.name)] : []),
    csvText(data.currency),
    Boolean(row.unknown),
    amount(row.total, row.unknown),
    ...Array.from(row.costs, (cost, place) => amount(cost, row.unknown?.has(place))),
  ]);
  // The byte-order mark makes Excel read UTF-8.
  const text = `\ufeff${[header, ...lines].map((cells) => cells.join(",")).join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: `spend-by-${dimension}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
