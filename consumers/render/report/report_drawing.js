// Reads and draws the stretches of plot.hpp and the spans of strip.hpp. Times are seconds from the page's origin.
/* exported colorOf, drawLine, drawStrip, element, extentOf, nodeColorName, spansOf, stretchesOf */

// The colours are those of report.css, so they follow dark mode and printing.
function colorOf(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// A node has one colour in the charts, the heat map and the table of ranks.
function nodeColorName(node) {
  return `line${node % 8}`;
}

function element(tag, className, text, parent) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.textContent = text;
  return parent.appendChild(made);
}

// Unpacked when first needed, since most lines are never looked at.
function stretchesOf(line) {
  if (line.unpacked) return line.unpacked;
  line.unpacked = [];
  for (let i = 0, time = 0; i < line.stretches.length; i += 2) {
    const begin = time / 1e6;
    time += line.stretches[i];
    const content = line.stretches[i + 1];
    if (content === null) continue;
    const [least, most, gaps] = Array.isArray(content) ? content : [content, content];
    line.unpacked.push({ begin, end: time / 1e6, least, most, hasGaps: gaps === 1 });
  }
  return line.unpacked;
}

function spansOf(numbers) {
  const spans = [];
  for (let i = 0, time = 0; i < numbers.length; i += 3) {
    const begin = time + numbers[i];
    time = begin + numbers[i + 1];
    spans.push({ begin: begin / 1e6, end: time / 1e6, least: 0, most: 0, hasGaps: numbers[i + 2] === 1 });
  }
  return spans;
}

// Those that touch the time between `from` and `to`.
function within(stretches, from, to) {
  const firstThat = (holds) => {
    let [low, high] = [0, stretches.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = holds(stretches[middle]) ? [low, middle] : [middle + 1, high];
    }
    return low;
  };
  return stretches.slice(firstThat(({ end }) => end >= from), firstThat(({ begin }) => begin > to));
}

function absorb(first, next) {
  first.hasGaps = first.hasGaps || next.hasGaps || next.begin > first.end;
  first.end = next.end;
  first.least = Math.min(first.least, next.least);
  first.most = Math.max(first.most, next.most);
  return first;
}

// One stretch for all that touch that time, or null if there is none.
function extentOf(stretches, from, to) {
  const found = within(stretches, from, to);
  return found.length ? found.reduce(absorb, { ...found[0] }) : null;
}

// Those in view, with neighbours that share a pixel as one, and with their edges in pixels.
function cellsOf({ from, to, x }, stretches) {
  const cells = [];
  for (const stretch of within(stretches, from, to)) {
    const last = cells[cells.length - 1];
    if (last && x(stretch.end) - x(last.begin) <= 1) absorb(last, stretch);
    else cells.push({ ...stretch });
  }
  for (const cell of cells) {
    cell.left = x(Math.max(cell.begin, from));
    cell.width = Math.max(x(Math.min(cell.end, to)) - cell.left, 1);
  }
  return cells;
}

function hatching(canvas, color) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const pen = tile.getContext("2d");
  pen.fillStyle = color;
  for (let i = 0; i < 18; ++i) pen.fillRect(i % 6, (i + Math.floor(i / 6)) % 6, 1, 1);
  return canvas.createPattern(tile, "repeat");
}

function drawStrip(view, spans, color, top, height) {
  const hatched = hatching(view.canvas, color);
  for (const { left, width, hasGaps } of cellsOf(view, spans)) {
    view.canvas.fillStyle = hasGaps && width > 2 ? hatched : color;
    view.canvas.fillRect(left, top, width, height);
  }
}

// Steps and bands. Nothing slopes, since a slope would pass through values that no sample had.
function drawLine(view, stretches, color) {
  const { canvas } = view;
  const hatched = hatching(canvas, color);
  let before = null;
  for (const cell of cellsOf(view, stretches)) {
    const { left, width } = cell;
    const [top, bottom] = [view.y(cell.most), view.y(cell.least)];
    if (width > 2) {
      canvas.fillStyle = cell.hasGaps ? hatched : `${color}55`;
      canvas.fillRect(left, top - 1, width, bottom - top + 2);
    }
    canvas.fillStyle = color;
    if (width <= 2) canvas.fillRect(left, top - 0.6, width, bottom - top + 1.2);
    else if (!cell.hasGaps) for (const edge of [top, bottom]) canvas.fillRect(left, edge - 0.6, width, 1.2);
    if (before && before.end === cell.begin) {
      const [upper, lower] = [Math.min(bottom, before.bottom), Math.max(top, before.top)];
      if (upper < lower) canvas.fillRect(left - 0.4, upper, 0.8, lower - upper);
    }
    before = { end: cell.end, top, bottom };
  }
}
