// A site's chart, drawn when its row first shows.

function drawSite(row) {
  if (row.isDrawn) return;
  row.isDrawn = true;
  const { reported, beds, middle, lows, highs, full, lastYear = [], scenarios = [] } = row.chart;
  const origin = reported.length - 1;
  const ahead = (values) => [...Array(origin).fill(NaN), reported[origin], ...values];
  const reading = (place) => {
    if (place <= origin) return known(reported[place]) ? amount(reported[place]) : "no report";
    const step = place - origin - 1;
    if (!known(middle[step])) return "never reported";
    const chance = known(full[step]) ? `; full: ${percent(full[step])}` : "";
    return `about ${amount(middle[step])} (${amount(lows[1][step])} to ${amount(highs[1][step])})${chance}`;
  };
  const lines = [["last-year", lastYear], ["capacity", beds], ["history", reported]];
  lines.push(...scenarios.map((values, place) => [`scenario-${place % 4}`, ahead(values)]), ["median", ahead(middle)]);
  const bands = lows.map((values, place) => [ahead(values), ahead(highs[place])]);
  const chart = { name: `Forecast for ${row.name}`, axis: settings.axis, lines, bands, origin, reading, joinsGaps: true };
  drawChart(one("figure", row.card), chart);
}
