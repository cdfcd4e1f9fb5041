// Draws each figure from DATA.

const HALF = 548, FULL = 1114, HOUR = 3600e3;
const { network, methods } = DATA;
const [reference, referenceLabel] = methods[1] ?? [];
const skill = network.id.map((_, k) => network.gain[k] / network[reference ?? "value"][k]);
const date = (time, length) => new Date(time).toISOString().slice(0, length).replace("T", " ");
const duration = (hours) =>
  hours >= 24 && hours % 24 === 0 ? `${hours / 24} d` : hours < 1 && hours ? `${short(hours * 60)} min` : `${short(hours)} h`;

function drawErrors(parent, table, xs, axis, height, widest) {
  const errors = methods.flatMap(([name]) => table[name]);
  const plot = chart(parent, HALF, height, { range: extent(xs), ...axis }, { range: extent(errors, 0.08) });
  for (const [name] of [...methods].reverse()) {
    for (const part of stretches(xs, widest)) plot.line(xs.slice(...part), table[name].slice(...part), name);
    if (xs.length <= 100) plot.dots(xs, table[name], name, xs.length > 20 ? 1.5 : 2.5);
  }
  for (const [name, label] of methods) plot.key(name, label);
}

// Draws the map, and returns the function that rings a station.
function drawMap() {
  const east = network.longitude.map((value) => network.longitude[0] + ((value - network.longitude[0] + 540) % 360) - 180);
  const height = 440, ranges = [extent(east, 0.06), extent(network.latitude, 0.08)];
  const squeeze = Math.max(Math.cos(((ranges[1][0] + ranges[1][1]) / 2) * (Math.PI / 180)), 0.1);
  const pixels = [(HALF - MARGIN.left - MARGIN.right) / squeeze, height - MARGIN.top - MARGIN.bottom];
  const degreesPerPixel = Math.max(...ranges.map(([low, high], k) => (high - low) / pixels[k]));
  const [across, up] = ranges.map(([low, high], k) => [-1, 1].map((side) => (low + high + side * degreesPerPixel * pixels[k]) / 2));
  const degrees = (sides) => (value) => {
    const wrapped = ((value + 540) % 360) - 180;
    return `${+Math.abs(wrapped).toFixed(3)}°${sides[+(wrapped < 0)]}`;
  };
  const plot = chart(byId("map"), HALF, height, { range: across, format: degrees("EW") }, { range: up, format: degrees("NS") });
  const place = (k) => ({ cx: plot.x(east[k]), cy: plot.y(network.latitude[k]) });
  const r = Math.min(9, Math.max(1.5, 90 / Math.sqrt(network.id.length)));

  const [from, to] = network.edges;
  const d = from.map((a, k) => plot.path([east[a], east[to[k]]], [network.latitude[a], network.latitude[to[k]]])).join("");
  add(plot.svg, "path", { class: "edges", d, "stroke-width": Math.max(r / 10, 0.5) });

  const sizes = skill.filter(Number.isFinite).map(Math.abs).sort((a, b) => a - b);
  const limit = Math.max(Math.ceil(20 * (sizes[Math.floor(0.95 * sizes.length)] ?? 0)) / 20, 0.05);
  const colour = (value) =>
    `color-mix(in oklab, var(${value < 0 ? "--worse" : "--better"}) ${percent(Math.min(Math.abs(value) / limit, 1))}, #f3f1ec)`;
  network.id.forEach((id, k) => {
    if (!Number.isFinite(east[k])) return;
    const scored = network.cases[k] > 0;
    const style = `fill: ${scored ? colour(skill[k] || 0) : "none"}; stroke-width: ${r / 10}`;
    const site = add(plot.svg, "circle", { class: "site", ...place(k), r: scored ? r : r * 0.6, style });
    add(site, "title", {}, Number.isFinite(skill[k]) ? `${id}: ${percent(skill[k])}` : id);
    if (scored) site.addEventListener("click", () => choose(k));
    if (network.id.length <= 12) {
      add(plot.svg, "text", { x: place(k).cx, y: place(k).cy - r - 6, "text-anchor": "middle" }, id.slice(0, 16));
    }
  });
  if (reference) {
    add(plot.legend, "span", {}, `${DATA.score} against ${referenceLabel}:`);
    add(plot.legend, "span", {}, `${percent(limit)} worse`);
    add(plot.legend, "span", { class: "ramp", style: `background: linear-gradient(90deg, ${[-limit, 0, limit].map(colour)})` });
    add(plot.legend, "span", {}, `${percent(limit)} better`);
  }
  const ring = add(plot.svg, "circle", { class: "chosen" });
  return (k) => {
    const attributes = Number.isFinite(east[k]) ? { ...place(k), r: r + 3 } : { r: 0 };
    for (const [name, value] of Object.entries(attributes)) ring.setAttribute(name, value);
  };
}

function drawSeries(station) {
  const series = DATA.series[byId("lead").value];
  const rows = (name) => series[name]?.slice(series.start[station], series.start[station + 1]);
  const times = rows("time").map((k) => series.times[k]);
  if (!times.length) return byId("series").replaceChildren("This station has no case at this lead.");

  // Directions are unwound, so that a line does not cross the chart on passing north.
  const beside = (angle, other) => (DATA.circular ? other + ((((angle - other + 180) % 360) + 360) % 360) - 180 : angle);
  const value = rows("value");
  value.forEach((angle, k) => (value[k] = beside(angle, value[k - 1] ?? angle)));
  const [observed, rival, low, high] = ["observed", "reference", "low", "high"].map((name) =>
    rows(name)?.map((angle, k) => beside(angle, value[k])));

  // A silence is drawn no wider than a few steps, so that seasons or scattered gaps fill the chart.
  const spacings = times.slice(1).map((time, k) => time - times[k]);
  const step = [...spacings].sort((a, b) => a - b)[spacings.length >> 1] || HOUR;
  const xs = [0];
  spacings.forEach((spacing, k) => xs.push(xs[k] + Math.min(spacing / step, 4)));
  const stamp = (x) => {
    const k = Math.max(xs.findLastIndex((other) => other <= x), 0);
    return date(times[k] + (x - xs[k]) * step, step < 24 * HOUR ? 16 : 10);
  };
  const plot = chart(byId("series"), FULL, 270,
    { range: extent(xs, 0.03), steps: [Math.ceil((xs.at(-1) + 1) / 7.5)], format: stamp },
    { range: extent([value, observed, rival, low, high].flat()),
      ...(DATA.circular && { steps: [30, 90, 180, 360], format: (angle) => `${short(((angle % 360) + 360) % 360)}°` }) });
  for (const part of stretches(xs, 1.5)) {
    const alone = part[1] - part[0] === 1;
    const cut = (values) => (alone ? [values[part[0]], values[part[0]]] : values.slice(...part));
    const along = alone ? [xs[part[0]] - 0.4, xs[part[0]] + 0.4] : cut(xs);
    if (low && high) plot.band(along, cut(low), cut(high), "value");
    if (rival) plot.line(along, cut(rival), reference);
    plot.line(along, cut(value), "value");
  }
  plot.dots(xs, observed, "observed", xs.length > 150 ? 1.8 : 2.5);
  plot.key("observed", `observed ${DATA.target}`);
  plot.key("value", low ? "model, with its interval" : "model");
  if (rival) plot.key(reference, referenceLabel);
  add(plot.legend, "span", {}, "Times are UTC; stretches without cases are shortened.");
}

function choose(station) {
  byId("station").value = station;
  const at = (name) => network[name]?.[station];
  const scores = methods.map(([name, label]) => `${label} ${short(at(name))}`).join(", ");
  const inside = network.coverage ? `, ${percent(at("coverage"))} inside the interval` : "";
  const gain = Number.isFinite(at("margin")) ? ` Gain over ${referenceLabel} ${short(at("gain"))} ± ${+at("margin").toPrecision(2)}.` : "";
  byId("station-scores").textContent =
    `${network.id[station]}: ${at("cases")} cases, bias ${short(at("bias"))}${inside}. ${DATA.score}: ${scores}.${gain}`;
  ring(station);
  drawSeries(station);
}

function drawCalibration() {
  const { level, below, at_most: atMost, chances } = DATA.calibration;
  const axis = { range: [0, 1], format: percent };
  const plot = chart(byId("calibration"), HALF, 250, { ...axis, title: "stated chance (across) against how often it came true" }, axis);
  add(plot.svg, "path", { class: "diagonal", d: plot.path([0, 1], [0, 1]) });
  const nearest = level.map((share, k) => Math.min(Math.max(share, below[k]), atMost[k]));
  level.forEach((share, k) => plot.band([share - 0.004, share + 0.004], [below[k], below[k]], [atMost[k], atMost[k]], "value"));
  plot.line(level, nearest, "value");
  plot.dots(level, nearest, "value");
  plot.key("value", "below a quantile");
  chances.forEach(({ threshold, stated, happened }, k) => {
    const name = ["raw", "linear", "boosted", "running_bias", "no_edges"][k % 5];
    plot.line(stated, happened, name);
    plot.dots(stated, happened, name);
    plot.key(name, `above ${threshold}`);
  });
}

function drawCurves(curves) {
  const range = extent([...curves.train_loss, ...curves.val_loss]);
  const plot = chart(byId("curves"), HALF, 250, { range: extent(curves.step), steps: [1], title: "step" }, { range });
  for (const [name, label] of [["train_loss", "training"], ["val_loss", "held out"]]) {
    const finite = (values) => values.filter((_, k) => Number.isFinite(curves[name][k]));
    plot.line(finite(curves.step), finite(curves[name]), name);
    plot.dots(finite(curves.step), finite(curves[name]), name, 2);
    plot.key(name, label);
  }
}

const ring = drawMap();
if (byId("leads")) {
  const axis = { steps: [0.25, 1, 3, 6, 12, 24, 48, 168].filter((hours) => hours >= DATA.leads.hours[1] - DATA.leads.hours[0]), format: duration };
  drawErrors(byId("leads"), DATA.leads, DATA.leads.hours, axis, 190, Infinity);
}
const calendar = {
  month: { steps: [1, 2, 3, 6, 12, 24, 60, 120], format: (count) => date(Date.UTC(2000, count - 12 * 2000), 7) },
  day: { steps: [1, 2, 4, 7, 14], format: (count) => date(count * 24 * HOUR, 10) },
};
drawErrors(byId("course"), DATA.course, DATA.course.count, calendar[DATA.course.unit], byId("leads") ? 170 : 420, 2);
drawCalibration();
if (DATA.curves) drawCurves(DATA.curves);

const ranked = [...network.id.keys()].filter((k) => network.cases[k] > 0).sort((a, b) => (skill[a] || 0) - (skill[b] || 0));
for (const k of ranked) add(byId("station"), "option", { value: k }, network.id[k]);
DATA.series.forEach(({ lead }, k) => add(byId("lead"), "option", { value: k }, duration(lead)));
byId("lead").value = DATA.series.length >> 1;
for (const id of ["station", "lead"]) byId(id).addEventListener("change", () => choose(+byId("station").value));
if (ranked.length) choose(ranked[ranked.length >> 1]);
