// Axes, lines and legends in SVG. Text from the data enters the page only through textContent.

const byId = (id) => document.getElementById(id);
const short = (value) => (Number.isFinite(value) ? String(+value.toPrecision(4)) : "–");
const percent = (share) => `${(100 * share).toFixed(0)}%`;

function add(parent, tag, attributes = {}, text = "") {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const node = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// The range of the finite values, a little widened.
function extent(values, margin = 0.05) {
  const finite = values.filter(Number.isFinite);
  if (!finite.length) return [0, 1];
  const low = finite.reduce((a, b) => Math.min(a, b));
  const high = finite.reduce((a, b) => Math.max(a, b));
  const room = (high - low) * margin || 0.5;
  return [low - room, high + room];
}

// At most `count` ticks, at the first of `steps` that is wide enough or else at a round number.
function ticks([low, high], count, steps = []) {
  const least = (high - low) / count;
  const round = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least)));
  const step = [...steps, ...round].find((size) => size >= least);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
}

const MARGIN = { left: 48, right: 14, top: 8, bottom: 24 };

// An axis is {range, steps?, format?, title?}. Returns functions that draw in the data's units.
function chart(parent, width, height, xAxis, yAxis) {
  parent.replaceChildren();
  const svg = add(parent, "svg", { viewBox: `0 0 ${width} ${height + (xAxis.title ? 14 : 0)}`, role: "img" });
  const legend = add(parent, "div", { class: "legend" });
  const scale = ([low, high], from, to) => (value) =>
    +(from + ((value - low) / (high - low)) * (to - from)).toFixed(1);
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = scale(xAxis.range, left, right);
  const y = scale(yAxis.range, bottom, top);
  for (const tick of ticks(xAxis.range, width / 80, xAxis.steps)) {
    add(svg, "path", { class: "grid", d: `M${x(tick)},${top}V${bottom}` });
    add(svg, "text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, (xAxis.format ?? short)(tick));
  }
  for (const tick of ticks(yAxis.range, height / 32, yAxis.steps)) {
    add(svg, "path", { class: "grid", d: `M${left},${y(tick)}H${right}` });
    add(svg, "text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, (yAxis.format ?? short)(tick));
  }
  if (xAxis.title) add(svg, "text", { x: width / 2, y: height + 9, "text-anchor": "middle" }, xAxis.title);

  const path = (xs, ys) => `M${xs.map((value, k) => `${x(value)},${y(ys[k])}`).join("L")}`;
  return {
    svg, legend, x, y, path,
    line: (xs, ys, name) => xs.length && add(svg, "path", { class: `line ${name}`, d: path(xs, ys) }),
    band: (xs, lows, highs, name) =>
      add(svg, "path", { class: `band ${name}`, d: path([...xs, ...[...xs].reverse()], [...lows, ...[...highs].reverse()]) }),
    dots: (xs, ys, name, r = 2.5) =>
      xs.forEach((value, k) => {
        const dot = add(svg, "circle", { class: `dot ${name}`, cx: x(value), cy: y(ys[k]), r });
        add(dot, "title", {}, `${(xAxis.format ?? short)(value)}: ${(yAxis.format ?? short)(ys[k])}`);
      }),
    key: (name, label) => {
      const entry = add(legend, "span");
      add(entry, "i", { class: `key ${name}` });
      entry.append(label);
    },
  };
}

// The [start, end) of each stretch that has no jump in `xs` wider than `widest`.
function stretches(xs, widest) {
  const starts = [...xs.keys()].filter((k) => k === 0 || xs[k] - xs[k - 1] > widest);
  return starts.map((start, k) => [start, starts[k + 1] ?? xs.length]);
}
