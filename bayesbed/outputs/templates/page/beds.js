// The reader's own beds and costs. `extra` is a row's beds beyond today's or the planned ones.

function missing({ missing: curve, periods }, extra) {
  return read(curve, extra) + periods * Math.max(curve[0] - extra, 0);
}

function cost(beds, extra, costs) {
  return costs.bed * (beds.planned + beds.periods * extra) + costs.shortfall * missing(beds, extra);
}

// The cost is straight between the curve's points, so the least is at one of them, or with no beds at all.
function cheapest(row, costs) {
  const [first, step, values] = row.beds.missing;
  const fewest = -(row.planned || 0);
  const choices = [fewest, ...values.map((_, place) => first + place * step).filter((extra) => extra > fewest)];
  return choices.reduce((best, extra) => (cost(row.beds, extra, costs) < cost(row.beds, best, costs) ? extra : best));
}

// NaN where there is no number of beds. A group has the sum of its sites'.
function bedsOf(row) {
  const members = row.members.map((number) => byNumber.get(number));
  if (members.length) return known(row.planned) ? row.planned + sum(members.map(extraOf)) : sum(members.map(bedsOf));
  return row.input?.value && row.input.validity.valid ? row.input.valueAsNumber : row.planned;
}

const extraOf = (row) => bedsOf(row) - (row.planned || 0);

function showBeds() {
  const costs = { bed: one("#bed-cost").valueAsNumber, shortfall: one("#shortfall-cost").valueAsNumber };
  const isCosted = costs.bed >= 0 && costs.shortfall > 0;
  for (const cell of all("#beds .costed")) cell.hidden = !isCosted;
  for (const row of rows.filter((row) => row.beds)) {
    const extra = extraOf(row);
    const [toOpen, tooFew, short, present, least] = row.answers;
    const chance = known(extra) ? read(row.beds.too_few, extra) : NaN;
    if (row.members.length) row.total.textContent = amount(bedsOf(row));
    toOpen.textContent = amount(Math.max(Math.ceil(row.beds.safe - extra), 0));
    tooFew.replaceChildren(make("b", { className: tier(chance) }, percent(chance)));
    short.textContent = amount(missing(row.beds, extra));
    if (!isCosted) continue;
    const best = cheapest(row, costs);
    present.textContent = amount(cost(row.beds, extra, costs));
    least.replaceChildren(make("b", {}, amount((row.planned || 0) + best)), make("small", {}, amount(cost(row.beds, best, costs))));
  }
}

function setUpBeds() {
  for (const line of all("#beds tr[data-row]")) {
    const row = byNumber.get(Number(line.dataset.row));
    const names = ["Too few", `Bed-${settings.period}s short`, "Cost", "Cheapest"];
    const cells = names.map((name, place) => {
      const cell = make("td", { className: place > 1 ? "costed" : "" });
      cell.dataset.name = name;
      return cell;
    });
    line.append(...cells);
    row.answers = [one(".to-open", line), ...cells];
    row.total = one(".planned", line);
    if (row.members.length || !row.beds) continue;
    const value = known(row.planned) ? row.planned : "";
    row.input = make("input", { type: "number", min: 0, value, placeholder: value, ariaLabel: `Beds at ${row.name}` });
    row.total.replaceChildren(row.input);
  }
  one("#beds").addEventListener("input", showBeds);
  showBeds();
}
