// Which rows show. Every table and the charts fold together.

const FEW = 8; // so many rows within one parent never fold
const SCREENFUL = 24;
const outermost = { number: -1, depth: -1, children: [], lines: [], folds: [], isOpen: true };
const byNumber = new Map([[outermost.number, outermost]]);
const view = { everything: false, wanted: "" };

function collectRows() {
  for (const row of rows) {
    const parent = byNumber.get(row.parent);
    const card = document.getElementById(`site-${row.number}`);
    Object.assign(row, { parent, card, name: card.dataset.site, depth: parent.depth + 1, children: [], lines: [], folds: [] });
    parent.children.push(row);
    byNumber.set(row.number, row);
  }
  for (const line of all("tr[data-row]")) byNumber.get(Number(line.dataset.row)).lines.push(line);
  for (const line of all("tr[data-fold]")) byNumber.get(Number(line.dataset.fold)).folds.push(line);
}

const sitesWithin = (row) => row.children.flatMap((child) => (child.kind === "site" ? [child] : sitesWithin(child)));
const isAtRisk = (row) => row.chance >= settings.atRisk;

function isQuiet(row) {
  const isMarked = one(".note, [data-colour]:not([data-colour=''])", row.lines[0]);
  return !isAtRisk(row) && !isMarked && row.children.every(isQuiet);
}

// The children that wait behind a line such as "12 quiet sites".
function folded(parent) {
  if (parent.children.length <= FEW) return [];
  const loud = parent.children.filter((row) => !isQuiet(row));
  const first = known(parent.children[0].chance) ? loud : parent.children;
  const kept = new Set(first.sort((a, b) => (b.chance || 0) - (a.chance || 0)).slice(0, SCREENFUL));
  const rest = parent.children.filter((row) => !kept.has(row));
  return rest.length > 1 ? rest : [];
}

function foldLabel(parent, rest) {
  const sites = rest.flatMap((row) => (row.children.length ? sitesWithin(row) : [row]));
  const atRisk = sites.filter(isAtRisk).length;
  const what = known(rest[0].chance) && rest.every(isQuiet) ? plural(sites.length, "quiet site") : plural(sites.length, "more site");
  return `${parent.isUnfolded ? "Hide" : "Show"} ${what}${atRisk ? `, ${atRisk} of them at risk` : ""}`;
}

const matches = (row) => row.name.toLowerCase().includes(view.wanted);
const holdsMatch = (row) => matches(row) || row.children.some(holdsMatch);

function showRows(parent = outermost, isShown = true, isFound = false) {
  const searching = view.wanted && !isFound;
  const isOpen = isShown && (searching || view.everything || parent.isOpen);
  const rest = isOpen && !searching && !view.everything ? folded(parent) : [];
  for (const line of parent.folds) {
    line.hidden = !rest.length;
    if (!rest.length) continue;
    one("button", line).textContent = foldLabel(parent, rest);
    one("button", line).ariaExpanded = Boolean(parent.isUnfolded);
  }
  for (const line of parent.children.length ? parent.lines : []) one(".opener", line).ariaExpanded = Boolean(isOpen);
  const behind = new Set(parent.isUnfolded ? [] : rest);
  for (const row of parent.children) {
    const shows = isOpen && (searching ? holdsMatch(row) : !behind.has(row));
    for (const line of row.lines) line.hidden = !shows;
    row.card.hidden = !shows || Boolean(searching && !matches(row));
    if (!row.card.hidden) drawSite(row);
    showRows(row, shows, isFound || Boolean(searching && matches(row)));
  }
}

function reveal(row) {
  for (let inner = row; inner !== outermost; inner = inner.parent) {
    inner.parent.isOpen = true;
    inner.parent.isUnfolded ||= folded(inner.parent).includes(inner);
  }
  showRows();
}

function setUpRows() {
  for (const parent of byNumber.values()) {
    const toggle = (flag) => () => {
      parent[flag] = !parent[flag];
      showRows();
    };
    for (const line of parent.folds) {
      line.cells[0].className = `depth-${parent.depth + 1}`;
      line.cells[0].append(make("button", { type: "button", onclick: toggle("isUnfolded") }));
    }
    for (const line of parent.children.length ? parent.lines : []) {
      const opener = { type: "button", className: "opener", ariaLabel: `The sites of ${parent.name}`, onclick: toggle("isOpen") };
      line.cells[0].prepend(make("button", opener));
    }
  }
  // Whole levels open while they fit a screen. A lone total always does.
  let level = outermost.children;
  for (let count = level.length; level.length; ) {
    const inner = level.flatMap((row) => row.children);
    count += inner.length;
    if (level.length > 1 && count > SCREENFUL + FEW) break;
    for (const row of level) row.isOpen = true;
    level = inner;
  }
  one("#filter")?.addEventListener("input", (event) => {
    view.wanted = event.target.value.trim().toLowerCase();
    showRows();
  });
  one("#everything")?.addEventListener("click", (event) => {
    event.target.ariaPressed = view.everything = !view.everything;
    showRows();
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#site-']");
    if (link) reveal(byNumber.get(Number(link.hash.split("-")[1])));
  });
}
