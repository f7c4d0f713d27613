// The reader's own levels: the colours, each row's chance, and the headline.

const levels = settings.levels.map((level) => ({ ...level }));
const rising = () => [...levels].sort((a, b) => a.percent - b.percent);
const highest = () => rising().at(-1);

function state({ percent, name }) {
  return percent === 100 ? "full" : `over ${percent}% full${name ? ` (${name})` : ""}`;
}

// As `Levels.chance`: being full is enough at 100%, and above that at a site that cannot pass its capacity.
function chanceAt(row, threshold) {
  if (!row.above) return NaN;
  if (threshold === 100) return row.full;
  const stated = row.stated[settings.levels.findIndex((level) => level.percent === threshold)];
  return Math.max(stated ?? read(row.above, threshold), row.capped ? row.full : 0);
}

function links(named) {
  const parts = named.slice(0, 6).flatMap((row) => [", ", make("a", { href: `#site-${row.number}` }, row.name)]);
  return make("span", {}, ...parts.slice(1), named.length > 6 ? ` and ${named.length - 6} more` : "");
}

// The sentences of `meeting.html`.
function headline(event) {
  const sites = rows.filter((row) => row.kind === "site");
  const several = sites.length > 1;
  const judged = sites.filter((row) => known(row.chance)).sort((a, b) => b.chance - a.chance);
  const [likely, possible] = ["likely", "possible"].map((name) => judged.filter((row) => tier(row.chance) === name));
  const worthSaying = likely.length || possible.length ? settings.likely : settings.atRisk;
  const crowded = rows.filter((row) => ["group", "total"].includes(row.kind) && row.chance >= worthSaying);
  const answers = [];
  const say = (tone, text, named) => {
    answers.push(make("p", { className: `answer ${tone}` }, text, ...(named && several ? [" ", links(named)] : [])));
  };
  if (likely.length) {
    const who = several ? `${likely.length} of ${sites.length} sites ${likely.length > 1 ? "are" : "is"}` : "The site is";
    say("danger", `${who} likely to be ${event} ${settings.when}.`, likely);
  }
  if (possible.length) {
    const who = several ? `${possible.length} ${likely.length ? "more" : `of ${sites.length} sites`}` : "The site";
    say("warning", `${who} could be ${event}${likely.length ? "" : ` ${settings.when}`}, with a chance of 5% to 50%.`, possible);
  }
  for (const total of crowded.slice(0, 3)) {
    const tone = total.chance >= settings.likely ? "danger" : "warning";
    const who = total.name === "Total" ? "All the sites together have" : `${total.name} as a whole has`;
    say(tone, `${who} a ${percent(total.chance)} chance of being ${event}.`);
  }
  if (!answers.length) {
    const which = judged.length < sites.length || settings.someSilent ? " that has a known capacity and reports then" : "";
    say("safe", `Unlikely. The chance of being ${event} ${settings.when} is under 5%${several ? " at every site" : ""}${which}.`);
  }
  return answers;
}

function showChances() {
  for (const row of rows) row.chance = chanceAt(row, highest().percent);
  for (const row of rows) {
    const cell = one(".chance", row.lines[0]);
    if (!cell) continue;
    cell.replaceChildren(make("b", { className: tier(row.chance) }, percent(row.chance)));
    const within = sitesWithin(row);
    if (within.length > 1) cell.append(make("small", {}, `${within.filter(isAtRisk).length} of ${within.length} sites at risk`));
  }
}

function showLevels() {
  const downward = rising().reverse();
  for (const cell of all("[data-use]")) {
    const inUse = Number(cell.dataset.use);
    const level = downward.find(({ percent }) => inUse > percent || (inUse === 100 && percent === 100));
    cell.dataset.colour = level?.colour ?? "";
    const label = level ? level.name || (level.percent === 100 ? "full" : `over ${level.percent}%`) : "";
    one("em", cell)?.replaceChildren(label);
  }
  showChances();
  one("#headline").replaceChildren(...headline(state(highest())));
  one(".state").textContent = state(highest());
  for (const item of all(".as-issued")) item.hidden = highest().percent !== settings.levels.at(-1).percent;
  showRows();
}

function setUpLevels() {
  showChances();
  all("#levels input").forEach((input, place) => {
    input.disabled = false;
    input.addEventListener("input", () => {
      levels[place].percent = input.value && input.validity.valid ? input.valueAsNumber : settings.levels[place].percent;
      showLevels();
    });
  });
}
