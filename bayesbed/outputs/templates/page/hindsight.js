// Were we right? Earlier forecasts over what happened, for the site and the period that the reader chooses.

const TIERS = { likely: "Likely", possible: "Possible", "": "Unlikely" };

// How the counts at some places compare with their forecasts.
function accuracy(chosen, lead, places) {
  const cases = chosen.flatMap(({ past }) => {
    const [lows, middle, highs] = past.forecasts[lead];
    return places
      .filter((place) => known(past.reported[place] + middle[place]))
      .map((place) => ({
        miss: Math.abs(past.reported[place] - middle[place]),
        held: lows[place] <= past.reported[place] && past.reported[place] <= highs[place],
      }));
  });
  if (!cases.length) return "No forecast in this period has met its count.";
  const held = cases.filter(({ held }) => held).length;
  const miss = amount(sum(cases.map(({ miss }) => miss)) / cases.length);
  return `${held.toLocaleString("en")} of ${plural(cases.length, "count")} lay in our range (${Math.round((100 * held) / cases.length)}%). On average we were out by ${miss}.`;
}

// How often being full came true, by what the forecasts made at these places had said.
function cameTrue(chosen, places) {
  const made = settings.pastOrigins.flatMap((origin, number) => (places.includes(origin) ? [number] : []));
  const cases = chosen
    .flatMap(({ past }) => made.map((number) => ({ stated: past.stated[number], happened: past.happened[number] })))
    .filter(({ stated, happened }) => known(stated + happened));
  if (!cases.length) return [];
  const line = (tag, texts) => make("tr", {}, ...texts.map((text) => make(tag, {}, text)));
  const lines = Object.entries(TIERS).flatMap(([name, said]) => {
    const alike = cases.filter(({ stated }) => tier(stated) === name);
    const times = sum(alike.map(({ happened }) => happened));
    const stated = percent(sum(alike.map(({ stated }) => stated)) / alike.length);
    const happened = `${times} (${Math.round((100 * times) / alike.length)}%)`;
    return alike.length ? [line("td", [said, String(alike.length), stated, happened])] : [];
  });
  const head = make("thead", {}, line("th", ["We said full was", "Times", "Our chance", "Came true"]));
  return [make("table", { className: "small" }, head, make("tbody", {}, ...lines))];
}

function showHindsight() {
  const row = byNumber.get(Number(one("#past-site").value));
  const lead = Number(one("#past-lead").value);
  const [from, to] = [one("#past-from").value, one("#past-to").value || "9999"];
  const places = settings.pastAxis.days.flatMap((day, place) => (from <= day && day <= to ? [place] : []));
  const within = (values) => places.map((place) => values[place]);
  const [lows, middle, highs] = row.past.forecasts[lead].map(within);
  const reported = within(row.past.reported);
  const reading = (place) => {
    const said = known(middle[place]) ? `; we expected ${amount(middle[place])} (${amount(lows[place])} to ${amount(highs[place])})` : "";
    return `${known(reported[place]) ? amount(reported[place]) : "no report"}${said}`;
  };
  const axis = Object.fromEntries(Object.entries(settings.pastAxis).map(([name, values]) => [name, within(values)]));
  const lines = [["capacity", within(row.past.beds)], ["median", middle], ["history", reported]];
  const figure = one("#right figure");
  if (places.length) drawChart(figure, { name: `Earlier forecasts for ${row.name}`, axis, lines, bands: [[lows, highs]], reading });
  else figure.replaceChildren();

  const sites = rows.filter((site) => site.kind === "site" && site.past);
  const verdict = (name, chosen) => [make("h3", {}, name), make("p", {}, accuracy(chosen, lead, places)), ...cameTrue(chosen, places)];
  const parts = [...verdict(row.name, [row]), ...(sites.length > 1 ? verdict(`All ${sites.length} sites`, sites) : [])];
  if (rows.some((site) => site.above)) {
    parts.push(make("p", { className: "quiet legend" }, "A chance of being full is judged once the whole of its forecast has passed."));
  }
  one("#verdict").replaceChildren(...parts);
}

function setUpHindsight() {
  const { days } = settings.pastAxis;
  const before = (count) => new Date(Date.parse(days.at(-1)) - (count - 1) * 864e5).toISOString().slice(0, 10);
  const periods = [["All of it", days[0], days.at(-1)]];
  const isFrequent = ["hour", "day"].includes(settings.period);
  if (isFrequent && before(30) > days[0]) periods.unshift(["The last 30 days", before(30), days.at(-1)]);
  const grain = ["month", "quarter"].includes(settings.period) ? 4 : 7; // the letters of a year, or of a month
  for (const start of [...new Set(days.map((day) => day.slice(0, grain)))].reverse()) {
    const inside = days.filter((day) => day.startsWith(start));
    const month = new Date(inside[0]).toLocaleDateString("en-GB", { month: "long", year: "numeric", timeZone: "UTC" });
    periods.push([grain === 4 ? start : month, inside[0], inside.at(-1)]);
  }
  const [site, period, from, to] = ["site", "period", "from", "to"].map((name) => one(`#past-${name}`));
  site.append(...rows.filter((row) => row.past).map((row) => new Option(row.name, row.number)));
  period.append(...periods.map(([name], place) => new Option(name, place)));
  const usePeriod = () => ([, from.value, to.value] = periods[period.value]);
  period.addEventListener("change", usePeriod);
  for (const end of [from, to]) {
    Object.assign(end, { min: days[0], max: days.at(-1) });
    end.addEventListener("change", () => (period.selectedIndex = -1));
  }
  one("#right").addEventListener("change", showHindsight);
  usePeriod();
  showHindsight();
}
