// The page's charts. Dygraphs gives the axes, zooming and panning; report_drawing.js draws what is between them.
// Recorded text goes only into textContent or onto a canvas: dygraphs would take a label for HTML.
/* global Dygraph, colorOf, drawLine, drawStrip, element, extentOf, filterOf, labelsOf, nodeColorName, spansOf, stretchesOf,
   timeText, timeTicks, unitText, valueText, valueTicks */

const data = JSON.parse(document.getElementById("data").textContent);
const whole = Object.freeze([0, data.length_us / 1e6]);
const linesOfAChart = 8;
const charts = new Map(); // by their boxes
const drawn = new Map();
let shown = whole;

// With several nodes, colours stand for nodes and for nothing else.
const hasNodes = data.lines.some((line) => "node" in line);
const lineColorName = (line, i) => (hasNodes ? nodeColorName(line.node) : `line${i}`);
const laneColorName = (i) => (hasNodes ? "faint" : `line${i % linesOfAChart}`);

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
  drawStrip(view, gaps, "#80808050", area.y, area.h);
  drawStrip(view, slow, "#dc3c3238", area.y, area.h);
  lines.forEach((line, i) => drawLine(view, stretchesOf(line), colorOf(lineColorName(line, i))));
  canvas.font = "11px monospace";
  (lines.length ? [] : lanes).forEach(({ path, spans }, i) => {
    const height = area.h / lanes.length;
    drawStrip(view, spans, `${colorOf(laneColorName(i))}66`, area.y + i * height + 1, height - 2);
    canvas.fillStyle = colorOf("text");
    canvas.fillText(path, area.x + 4, area.y + (i + 0.5) * height + 4);
  });
  canvas.restore();
}

// Dygraphs changes the arrays that it is given, so each gets a copy.
function show(range) {
  shown = [...range];
  for (const [box, graph] of drawn)
    graph.updateOptions({ dateWindow: [...shown], valueRange: valueRange(charts.get(box).lines, shown) });
}

function describeLane({ spans }, from, to) {
  const extent = extentOf(spans, from, to);
  return !extent ? "outside" : extent.hasGaps ? "partly inside" : "inside";
}

// Reads every chart at the pointer's time. It covers a pixel, so that a spike which is narrower can be read.
function hover(box, event) {
  const area = event && drawn.has(box) ? drawn.get(box).getArea() : null;
  const x = area ? event.clientX - charts.get(box).plot.getBoundingClientRect().left - area.x : NaN;
  const isInside = x >= 0 && x <= area.w;
  const step = isInside ? (shown[1] - shown[0]) / area.w : NaN;
  const time = shown[0] + x * step;
  const span = [time - step / 2, time + step / 2];
  document.getElementById("time").textContent = isInside ? `at ${timeText(time, step)}` : "";
  for (const [other, graph] of drawn) {
    const { cursor, lines, keys } = charts.get(other);
    cursor.hidden = !isInside;
    if (isInside) cursor.style.left = `${graph.toDomXCoord(time)}px`;
    keys.forEach((key, i) => {
      const reading = !isInside ? "" : lines.length ? describe(lines[i], ...span) : describeLane(lanes[i], ...span);
      key.textContent = `${lines.length ? lines[i].labels : lanes[i].path} ${reading}`;
    });
  }
}

// With no handlers for touches, a swipe scrolls the page.
const { mousedown, willDestroyContextMyself } = Dygraph.defaultInteractionModel;
const interactionModel = { mousedown, willDestroyContextMyself, dblclick: () => show(whole) };

function draw(box) {
  const { plot, lines } = charts.get(box);
  const graph = new Dygraph(plot, whole.map((time) => [time, null]), {
    labels: ["time", "none"],
    dateWindow: [...shown],
    valueRange: valueRange(lines, shown),
    legend: "never",
    interactionModel,
    gridLineColor: "#80889040",
    axisLineColor: "#808890",
    yRangePad: 4,
    rightGap: 36,
    axes: {
      x: { ticker: timeTicks, axisLabelWidth: 80 },
      y: {
        ticker: (low, high, pixels) => (lines.length ? valueTicks(low, high, pixels, lines[0]) : []),
        axisLabelWidth: 84,
      },
    },
    underlayCallback: (canvas, area, self) => paint(canvas, area, self, lines),
    drawCallback: (self, isNew) => {
      if (!isNew && String(self.xAxisRange()) !== String(shown)) show(self.xAxisRange());
    },
  });
  drawn.set(box, graph);
}

function undraw(box) {
  drawn.get(box).destroy();
  drawn.delete(box);
}

// But for the first few, only the charts in view exist, so that thousands cost no more than a screenful.
let first = [];
const watcher = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) {
      if (!charts.has(target) || isIntersecting === drawn.has(target)) continue;
      if (isIntersecting) draw(target);
      else if (!first.includes(target) && !document.documentElement.classList.contains("printing")) undraw(target);
    }
  },
  { rootMargin: "600px" },
);

function addChart(title, lines) {
  const box = element("div", "chart", "", document.getElementById("charts"));
  element("h3", "", title, box);
  if (lines.length) element("span", "unit", unitText(lines[0]), box);
  const frame = element("div", "frame", "", box);
  const plot = element("div", "plot", "", frame);
  const cursor = Object.assign(element("div", "cursor", "", frame), { hidden: true });
  const legend = element("div", "legend", "", box);
  const keys = (lines.length ? lines.map((line) => line.labels) : lanes.map((lane) => lane.path)).map((text, i) => {
    const key = element("span", "", text, legend);
    key.style.color = `var(--${lines.length ? lineColorName(lines[i], i) : laneColorName(i)})`;
    return key;
  });
  if (!lines.length) plot.style.height = `${18 * lanes.length + 24}px`;
  charts.set(box, { plot, cursor, lines, keys });
  plot.addEventListener("mousemove", (event) => hover(box, event));
  plot.addEventListener("mouseleave", () => hover(box, null));
  watcher.observe(box);
}

// Lines with one key share a chart. Of several nodes, that is one line for each, so that no two have one colour.
function chartKeyOf(line) {
  const key = `${line.name} ${line.unit} ${line.kind}`;
  if (!hasNodes) return key;
  const labels = labelsOf(line.labels);
  const isGpus = labels.some((label) => label.key === "gpu");
  const onAnyNode = labels.filter((label) => !isGpus || !["uuid", "pci"].includes(label.key));
  return `${key} ${Math.floor(line.node / linesOfAChart)} ${JSON.stringify(onAnyNode)}`;
}

// Makes the charts of the lines that the controls choose.
function chooseCharts() {
  [...drawn.keys()].forEach(undraw);
  watcher.disconnect();
  charts.clear();
  document.getElementById("charts").replaceChildren();
  const text = document.getElementById("filter").value.trim();
  const all = text !== "" || document.getElementById("all").checked || !data.lines.some((line) => line.main);
  const byName = new Map();
  for (const line of data.lines.filter((one) => all || one.main).filter(filterOf(text))) {
    const key = chartKeyOf(line);
    if (!byName.has(key)) byName.set(key, []);
    byName.get(key).push(line);
  }
  if (lanes.length) addChart("regions", []);
  for (const lines of byName.values()) {
    for (let i = 0; i < lines.length; i += linesOfAChart) addChart(lines[0].name, lines.slice(i, i + linesOfAChart));
  }
  if (text !== "" && byName.size === 0) element("p", "", "No metric that changed matches.", document.getElementById("charts"));
  first = [...charts.keys()].slice(0, 12);
  first.forEach(draw);
}

function redraw(boxes) {
  [...drawn.keys()].forEach(undraw);
  boxes.forEach(draw);
}

let onScreen = [];
window.addEventListener("beforeprint", () => {
  onScreen = [...drawn.keys()];
  redraw([...charts.keys()]);
});
window.addEventListener("afterprint", () => redraw(onScreen));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw([...drawn.keys()]));
document.getElementById("filter").addEventListener("input", chooseCharts);
document.getElementById("all").addEventListener("change", chooseCharts);
document.getElementById("whole").addEventListener("click", () => show(whole));
chooseCharts();
