// The page's charts. Dygraphs gives the axes, zooming and panning; report_drawing.js draws what is between them.
// Recorded text goes only into textContent or onto a canvas: dygraphs would take a label for HTML.
/* global Dygraph, drawLine, drawStrip, extentOf, spansOf, stretchesOf */

const data = JSON.parse(document.getElementById("data").textContent);
const whole = [0, data.length_us / 1e6];
const colors = ["#1f6fb5", "#d9730d", "#2e8b57", "#b5338a", "#7a5cc6", "#8a6d1d", "#0f9aa8", "#66707a"];
const symbols = { seconds: "s", joules: "J", watts: "W", hertz: "Hz", volts: "V", amperes: "A", celsius: "C", percent: "%" };
const drawn = new Map();
let shown = whole;

function element(tag, className, text, parent) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.textContent = text;
  return parent.appendChild(made);
}

function readable(value, { unit, kind }) {
  let after = kind === "counter" || unit === "bytes_per_second" ? "/s" : "";
  let symbol = unit.startsWith("bytes") ? "B" : Object.hasOwn(symbols, unit) ? symbols[unit] : "";
  if (after && unit === "seconds") [value, symbol, after] = [100 * value, "%", ""];
  if (after && unit === "joules") [symbol, after] = ["W", ""];
  const base = symbol === "B" ? 1024 : 1000;
  const prefixes = symbol === "B" ? ["", "Ki", "Mi", "Gi", "Ti", "Pi"] : ["", "k", "M", "G", "T", "P"];
  let power = 0;
  for (; Math.abs(value) >= base && power < 5 && symbol !== "%"; ++power) value /= base;
  return `${Number(value.toPrecision(4))} ${prefixes[power]}${symbol}${after}`;
}

function valueText(value, line) {
  if (line.kind !== "bits") return readable(value, line);
  if (!Number.isSafeInteger(value)) return `about 0x${value.toString(16)}`;
  const digits = [...value.toString(2)].reverse();
  return digits.flatMap((digit, bit) => (digit === "1" ? [line.bits[bit] || `bit${bit}`] : [])).join("+") || "none";
}

// What a line had between two times, and the whole span that this is true of.
function describe(line, from, to) {
  const extent = extentOf(stretchesOf(line), from, to);
  if (!extent) return "no value";
  const [least, most] = [valueText(extent.least, line), valueText(extent.most, line)];
  const span = extent.begin === extent.end ? `at ${extent.end} s` : `from ${extent.begin} to ${extent.end} s`;
  return `${least === most ? least : `${least} to ${most}`} ${span}${extent.hasGaps ? ", with gaps" : ""}`;
}

function valueRange(lines, [from, to]) {
  const extents = lines.map((line) => extentOf(stretchesOf(line), from, to)).filter(Boolean);
  const values = extents.flatMap(({ least, most }) => [least, most]);
  if (!values.length || lines[0].kind !== "gauge") values.push(0);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  if (least < most) return [least, most];
  return least === 0 ? [0, 1] : [least - Math.abs(least) / 10, most + Math.abs(most) / 10];
}

const [gaps, slow] = [spansOf(data.gaps), spansOf(data.slow)];
const lanes = data.regions.map(({ path, spans }) => ({ path, spans: spansOf(spans) }));

function paint(canvas, area, graph, lines) {
  const [from, to] = graph.xAxisRange();
  const x = (time) => area.x + ((time - from) / (to - from)) * area.w;
  const view = { canvas, from, to, x, y: (value) => graph.toDomYCoord(value) };
  canvas.save();
  canvas.beginPath();
  canvas.rect(area.x, area.y, area.w + 1, area.h);
  canvas.clip();
  drawStrip(view, gaps, "#5a5a5a40", area.y, area.h);
  drawStrip(view, slow, "#dc3c3238", area.y, area.h);
  lines.forEach((line, i) => drawLine(view, stretchesOf(line), colors[i]));
  canvas.font = "11px monospace";
  (lines.length ? [] : lanes).forEach(({ path, spans }, i) => {
    const height = area.h / lanes.length;
    drawStrip(view, spans, `${colors[i % colors.length]}66`, area.y + i * height + 1, height - 2);
    canvas.fillStyle = "#1d2329";
    canvas.fillText(path, area.x + 4, area.y + (i + 0.5) * height + 4);
  });
  canvas.restore();
}

function show(range) {
  shown = range;
  for (const [box, graph] of drawn)
    graph.updateOptions({ dateWindow: range, valueRange: valueRange(charts.get(box).lines, range) });
}

// The pointer covers a pixel's time, so that a spike which is narrower can be read.
function hover(box, event) {
  const { plot, lines, keys } = charts.get(box);
  const graph = event && drawn.get(box);
  const x = graph ? event.clientX - plot.getBoundingClientRect().left - graph.getArea().x : NaN;
  const isInside = graph && x >= 0 && x <= graph.getArea().w;
  const time = (offset) => shown[0] + ((x + offset) / graph.getArea().w) * (shown[1] - shown[0]);
  keys.forEach((key, i) => {
    key.textContent = lines[i].labels + (isInside ? ` ${describe(lines[i], time(-0.5), time(0.5))}` : "");
  });
}

function draw({ plot, lines }) {
  return new Dygraph(plot, whole.map((time) => [time, null]), {
    labels: ["time", "none"],
    dateWindow: shown,
    valueRange: valueRange(lines, shown),
    legend: "never",
    gridLineColor: "#e3e7eb",
    axisLineColor: "#aab2ba",
    yRangePad: 4,
    rightGap: 40,
    axes: {
      x: {
        axisLabelFormatter: (time) => `${Number(time.toPrecision(9))} s`,
        axisLabelWidth: 80,
        pixelsPerLabel: 90,
        labelsKMG2: false,
      },
      y: {
        axisLabelFormatter: (value) => (lines.length ? readable(value, lines[0]) : ""),
        axisLabelWidth: 76,
        pixelsPerLabel: 18,
        drawGrid: lines.length > 0,
        labelsKMG2: lines.some((line) => line.unit.startsWith("bytes")),
      },
    },
    underlayCallback: (canvas, area, graph) => paint(canvas, area, graph, lines),
    drawCallback: (graph, isNew) => {
      if (!isNew && String(graph.xAxisRange()) !== String(shown)) show(graph.xAxisRange());
    },
  });
}

// But for the first few, only the charts in view exist, so that thousands cost no more than a screenful.
const charts = new Map();
const first = [];
const watcher = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) {
      if (isIntersecting === drawn.has(target)) continue;
      if (isIntersecting) {
        drawn.set(target, draw(charts.get(target)));
      } else if (!first.includes(target)) {
        drawn.get(target).destroy();
        drawn.delete(target);
      }
    }
  },
  { rootMargin: "600px" },
);

function addChart(title, lines) {
  const box = element("div", "chart", "", document.getElementById("charts"));
  element("h3", "", title, box);
  const plot = element("div", "plot", "", box);
  const legend = element("div", "legend", "", box);
  const keys = lines.map((line, i) => {
    const key = element("span", "", line.labels, legend);
    key.style.color = colors[i];
    return key;
  });
  if (!lines.length) plot.style.height = `${18 * data.regions.length + 24}px`;
  charts.set(box, { plot, lines, keys });
  plot.addEventListener("mousemove", (event) => hover(box, event));
  plot.addEventListener("mouseleave", () => hover(box, null));
  watcher.observe(box);
}

function filter() {
  const word = document.getElementById("filter").value.trim().toLowerCase();
  const all = word !== "" || document.getElementById("all").checked || !data.lines.some((line) => line.main);
  for (const [box, { lines }] of charts) {
    const matches = (line) => (all || line.main) && (line.name + line.labels).toLowerCase().includes(word);
    box.hidden = lines.length > 0 && !lines.some(matches);
  }
  for (const graph of drawn.values()) graph.resize();
}

if (data.regions.length) addChart("regions", []);
const byName = new Map();
for (const line of data.lines) {
  const key = `${line.name} ${line.unit} ${line.kind} ${line.main}`;
  if (!byName.has(key)) byName.set(key, []);
  byName.get(key).push(line);
}
for (const lines of byName.values()) {
  for (let i = 0; i < lines.length; i += colors.length) addChart(lines[0].name, lines.slice(i, i + colors.length));
}
filter();
first.push(...[...charts.keys()].filter((box) => !box.hidden).slice(0, 12));
for (const box of first) drawn.set(box, draw(charts.get(box)));
document.getElementById("filter").addEventListener("input", filter);
document.getElementById("all").addEventListener("change", filter);
document.getElementById("whole").addEventListener("click", () => show(whole));
