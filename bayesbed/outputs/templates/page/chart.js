// A chart in SVG, which the pointer or the arrow keys read out.

const FRAME = { width: 520, height: 230, left: 50, right: 506, top: 12, bottom: 204 };
const DATE_TICKS = 4;

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// Round numbers that span the values.
function ticksFor(values) {
  const seen = values.filter(known);
  const low = seen.length ? Math.min(...seen) : 0;
  const high = Math.max(...seen, low + 1);
  const rough = Math.max((high - low) / 5, settings.inBeds && high >= 2 ? 1 : 0.2);
  const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, place) => (first + place) * step);
}

// The stretches of places at which a line has values.
function stretches(line) {
  const found = [];
  line.forEach((value, place) => {
    if (!known(value)) return;
    if (!known(line[place - 1])) found.push([]);
    found.at(-1).push(place);
  });
  return found;
}

// `lines` are [class, values] and `bands` are [lows, highs], with a value for each date of `axis`.
function drawChart(figure, { name, axis, lines, bands, origin, reading, joinsGaps }) {
  const count = axis.labels.length;
  const ticks = ticksFor([...lines.flatMap(([, values]) => values), ...bands.flat(2)]);
  const x = (place) => FRAME.left + ((FRAME.right - FRAME.left) * place) / Math.max(count - 1, 1);
  const y = (value) => FRAME.bottom - ((FRAME.bottom - FRAME.top) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const points = (places, line) => places.map((place) => `${x(place).toFixed(1)} ${y(line[place]).toFixed(1)}`).join("L");
  const pieces = (line, joined) => (joined ? [stretches(line).flat()] : stretches(line)).filter((places) => places.length);
  const upright = (kind, place) => shape("path", { class: kind, d: `M${x(place)} ${FRAME.top}V${FRAME.bottom}` });

  const label = `${name}; the arrow keys read out each date`;
  const svg = shape("svg", { viewBox: `0 0 ${FRAME.width} ${FRAME.height}`, role: "img", tabindex: 0, "aria-label": label });
  for (const tick of ticks) {
    svg.append(shape("path", { class: "rule", d: `M${FRAME.left} ${y(tick)}H${FRAME.right}` }));
    svg.append(shape("text", { x: FRAME.left - 6, y: y(tick) + 4, "text-anchor": "end" }, amount(tick)));
  }
  const stride = Math.ceil(count / DATE_TICKS);
  for (let place = (origin ?? 0) % stride; place < count; place += stride) {
    const at = { x: Math.min(x(place), FRAME.width - 42), y: FRAME.bottom + 19, "text-anchor": "middle" };
    svg.append(shape("text", at, axis.ticks[place]));
  }
  axis.holidays.forEach((holiday, place) => holiday && svg.append(upright("holiday", place)));
  for (const [lows, highs] of bands) {
    const outlines = pieces(lows, joinsGaps).map((places) => `M${points(places, lows)}L${points([...places].reverse(), highs)}Z`);
    svg.append(shape("path", { class: "band", d: outlines.join("") }));
  }
  if (origin !== undefined) svg.append(upright("origin", origin));
  for (const [kind, line] of lines.filter(([, values]) => values.some(known))) {
    const drawn = pieces(line, joinsGaps && /median|scenario/.test(kind));
    svg.append(shape("path", { class: kind, d: drawn.map((places) => `M${points(places, line)}`).join("") }));
    for (const [place] of drawn.filter((places) => places.length === 1)) {
      svg.append(shape("circle", { class: kind, cx: x(place), cy: y(line[place]), r: 2 }));
    }
  }

  const cursor = upright("cursor", 0);
  const caption = make("figcaption", { className: "reading" });
  let current = count - 1;
  const readOut = (place) => {
    current = Math.max(0, Math.min(count - 1, place));
    cursor.setAttribute("transform", `translate(${x(current) - x(0)})`);
    const holiday = axis.holidays[current] ? ` (${axis.holidays[current]})` : "";
    caption.textContent = `${axis.labels[current]}${holiday}: ${reading(current)}`;
  };
  readOut(current);
  svg.addEventListener("focus", () => (caption.ariaLive = "polite"));
  svg.addEventListener("pointermove", (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse()).x;
    readOut(Math.round(((at - FRAME.left) / (FRAME.right - FRAME.left)) * (count - 1)));
  });
  svg.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) readOut(current + step);
  });
  svg.append(cursor);
  figure.replaceChildren(svg, caption);
}
