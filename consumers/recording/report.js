// Draws the charts. Recorded text goes only into textContent or onto a canvas: dygraphs would take a label for HTML.
/* global Dygraph */
"use strict";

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

// One row for each time that any line has. Null is no point there, and NaN breaks the line.
function rowsOf(lines) {
  const rows = new Map();
  lines.forEach(({ points }, column) => {
    for (let i = 0, time = 0; i < points.length; i += 2) {
      time += points[i];
      let at = points[i + 1] === null ? time + 0.5 : time;
      while (rows.has(at) && rows.get(at)[column + 1] !== null) at += 0.125;
      if (!rows.has(at)) rows.set(at, [at / 1e6, ...lines.map(() => null)]);
      rows.get(at)[column + 1] = points[i + 1] === null ? NaN : points[i + 1];
    }
  });
  return rows.size ? [...rows.values()].sort((a, b) => a[0] - b[0]) : [[0, ...lines.map(() => null)]];
}

function fillStrip(canvas, graph, turns, color, top, height) {
  const area = graph.getArea();
  const x = (step) => graph.toDomXCoord((step / data.steps) * whole[1]);
  canvas.fillStyle = color;
  for (let i = 0; i < turns.length; i += 2) {
    const left = Math.max(x(turns[i]), area.x);
    const right = Math.min(x(turns[i + 1]), area.x + area.w);
    if (right > left) canvas.fillRect(left, top, Math.max(right - left, 1), height);
  }
}

function shade(canvas, area, graph) {
  fillStrip(canvas, graph, data.gaps, "rgba(90,90,90,0.25)", area.y, area.h);
  fillStrip(canvas, graph, data.slow, "rgba(220,60,50,0.22)", area.y, area.h);
}

function drawRegions(canvas, area, graph) {
  shade(canvas, area, graph);
  const lane = area.h / data.regions.length;
  canvas.font = "11px monospace";
  data.regions.forEach(({ path, turns }, i) => {
    fillStrip(canvas, graph, turns, `${colors[i % colors.length]}66`, area.y + i * lane + 1, lane - 2);
    canvas.fillStyle = "#1d2329";
    canvas.fillText(path, area.x + 4, area.y + i * lane + lane / 2 + 4);
  });
}

function show(range) {
  shown = range;
  for (const graph of drawn.values()) {
    if (String(graph.xAxisRange()) !== String(range)) graph.updateOptions({ dateWindow: range });
  }
}

function draw({ plot, lines, keys }) {
  const describe = (points) =>
    keys.forEach((key, i) => {
      const { yval: value } = points.find((point) => point.name === `s${i}`) || {};
      key.textContent = lines[i].labels + (Number.isFinite(value) ? ` ${readable(value, lines[i])}` : "");
    });
  return new Dygraph(plot, lines.length ? rowsOf(lines) : whole.map((time) => [time, null]), {
    labels: ["time", ...(lines.length ? lines : [0]).map((_, i) => `s${i}`)],
    colors,
    dateWindow: shown,
    connectSeparatedPoints: true,
    includeZero: lines.some((line) => line.kind === "counter"),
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
        drawGrid: lines.length > 0,
        labelsKMG2: lines.some((line) => line.unit.startsWith("bytes")),
      },
    },
    underlayCallback: lines.length ? shade : drawRegions,
    highlightCallback: (event, time, points) => describe(points),
    unhighlightCallback: () => describe([]),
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
