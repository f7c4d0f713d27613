// Numbers as `words.py` writes them, and the few helpers that every part of the script uses.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const known = (value) => Number.isFinite(value);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const plural = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;

// Children that are strings become text, so a site's name is never taken for markup.
function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function percent(chance) {
  if (!known(chance)) return "–";
  return chance < 0.01 ? "<1%" : chance > 0.99 ? ">99%" : `${Math.round(100 * chance)}%`;
}

function amount(value) {
  if (!known(value)) return "–";
  const size = Math.abs(value);
  const digits = size >= 10 ? Math.round(size).toLocaleString("en") : String(Math.round(10 * size) / 10);
  return `${value < 0 && digits !== "0" ? "−" : ""}${digits}${settings.inBeds ? "" : "%"}`;
}

function tier(chance) {
  return chance >= settings.likely ? "likely" : chance >= settings.atRisk ? "possible" : "";
}

// A curve of `curves.py`, read along straight lines between its points. Beyond them it stays level.
function read([first, step, values], at) {
  const place = Math.min(Math.max((at - first) / step, 0), values.length - 1);
  const below = Math.floor(place);
  return values[below] + (place - below) * ((values[below + 1] ?? values[below]) - values[below]);
}
