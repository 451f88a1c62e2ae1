// The map of ranks over time. Each row has a list of cells for each layer, one for every column_us.
// A cell is null for no value, a number for one rank, or for several [most, least, the rank with the most, how many had one].
/* global colorOf, element, hatching, nodeColorName, readable, timeTicks */
(() => {
  const source = document.getElementById("heat-data");
  if (!source) return;
  const map = JSON.parse(source.textContent);
  const [canvas, tip, chooser] = ["map", "tip", "layer"].map((name) => document.getElementById(`heat-${name}`));
  const [length, step] = [map.length_us / 1e6, map.column_us / 1e6];
  const rowHeight = Math.max(2, Math.min(24, Math.floor(384 / map.rows.length)));
  const area = { x: 72, y: 8, w: 0, h: rowHeight * map.rows.length };
  const percent = (value) => `${value} %`;
  const layers = [
    { title: "Share of the time outside MPI", text: percent, of: "outside MPI", top: 100 },
    { title: "Waiting for a CPU, summed over threads", text: percent, of: "waiting for a CPU", top: 100 },
    { title: "Resident memory", text: (kib) => readable(kib * 1024, { unit: "bytes", kind: "gauge" }), of: "resident", top: 1 },
  ];
  const mostOf = (cell) => (Array.isArray(cell) ? cell[0] : cell);
  const x = (time) => area.x + (time / length) * area.w;
  let chosen = null; // the cell that is being read

  // The part of a column in which the row's ranks were there.
  const spanOf = (row, column) => [Math.max(column * step, row.begin_us / 1e6), Math.min((column + 1) * step, row.end_us / 1e6)];

  function ramp() {
    const stops = [0, 1, 2].map((i) => colorOf(`heat${i}`).match(/\w\w/g).map((pair) => parseInt(pair, 16)));
    return (share) => {
      const low = share < 0.5 ? 0 : 1;
      return `rgb(${stops[low].map((part, i) => Math.round(part + (stops[low + 1][i] - part) * (2 * share - low)))})`;
    };
  }

  function drawCells(pen) {
    const colorAt = ramp();
    pen.fillStyle = hatching(pen, "#80889070");
    pen.fillRect(area.x, area.y, area.w, area.h);
    map.rows.forEach((row, i) => {
      const top = area.y + i * rowHeight;
      row.layers[chooser.value].forEach((cell, column) => {
        if (cell === null) return;
        const [left, right] = spanOf(row, column).map((time) => Math.round(x(time)));
        pen.fillStyle = colorAt(mostOf(cell) / layers[chooser.value].top);
        pen.fillRect(left, top, right - left, rowHeight);
      });
      pen.fillStyle = colorOf(row.nodes > 1 ? "faint" : nodeColorName(row.node));
      if (map.nodes > 1) pen.fillRect(area.x - 9, top, 6, rowHeight);
      pen.fillStyle = colorOf("page");
      if (rowHeight >= 8) pen.fillRect(area.x, top + rowHeight - 1, area.w, 1);
    });
  }

  function drawAxes(pen) {
    Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: colorOf("faint"), textAlign: "right", textBaseline: "middle" });
    const every = 2 ** Math.max(0, Math.ceil(Math.log2(16 / rowHeight)));
    for (let i = 0; i < map.rows.length; i += every)
      pen.fillText(`rank ${map.rows[i].lowest}`, area.x - 12, area.y + (i + 0.5) * rowHeight, area.x - 12);
    pen.textAlign = "center";
    for (const { v, label } of timeTicks(0, length, area.w)) {
      pen.fillRect(Math.round(x(v)), area.y + area.h, 1, 4);
      pen.fillText(label, x(v), area.y + area.h + 12);
    }
    pen.fillText("time since the job began", area.x + area.w / 2, area.y + area.h + 28);
  }

  function draw() {
    const [width, height] = [canvas.parentNode.clientWidth, area.y + area.h + 36];
    area.w = width - area.x - 16;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    drawCells(pen);
    drawAxes(pen);
    const { text, top } = layers[chooser.value];
    document.getElementById("heat-least").textContent = text(0);
    document.getElementById("heat-most").textContent = text(top);
  }

  function describe(row, column, time) {
    const { text, of } = layers[chooser.value];
    const where = row.nodes > 1 ? `${row.nodes} nodes, ${row.host} to ${row.last_host}` : row.host;
    const who = `${row.ranks > 1 ? `${row.ranks} ranks, ${row.lowest} to ${row.highest},` : `rank ${row.lowest}`} on ${where}`;
    const cell = row.layers[chooser.value][column];
    const [begin, end] = spanOf(row, column);
    const seconds = (value) => Number(value.toFixed(3));
    if (cell === null || cell === undefined || time < begin || time > end) return `${who}\nat ${seconds(time)} s\nno value`;
    const when = `${who}\n${seconds(begin)} to ${seconds(end)} s\n`;
    if (!Array.isArray(cell)) return `${when}${text(cell)} ${of}`;
    const [most, least, rank, count] = cell;
    return `${when}most: ${text(most)} ${of}, rank ${rank}\nleast: ${text(least)}${count < row.ranks ? `\nno value for ${row.ranks - count} of them` : ""}`;
  }

  function read(place) {
    chosen = place;
    tip.hidden = !place;
    if (!place) return;
    tip.textContent = describe(map.rows[place.row], Math.floor(place.time / step), place.time);
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(x(place.time), canvas.clientWidth - tip.offsetWidth - 1))}px`;
    tip.style.top = `${area.y + (place.row + 1) * rowHeight + 12}px`;
  }

  function point(event) {
    const { left, top } = canvas.getBoundingClientRect();
    const row = Math.floor((event.clientY - top - area.y) / rowHeight);
    const time = ((event.clientX - left - area.x) / area.w) * length;
    read(map.rows[row] && time >= 0 && time < length ? { row, time } : null);
  }

  function move(event) {
    const by = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!by) return;
    event.preventDefault();
    const within = (value, count) => Math.max(0, Math.min(value, count - 1));
    const row = chosen ? within(chosen.row + by[0], map.rows.length) : 0;
    const column = chosen ? within(Math.floor(chosen.time / step) + by[1], Math.ceil(length / step)) : 0;
    const [begin, end] = spanOf(map.rows[row], column);
    read({ row, time: begin < end ? (begin + end) / 2 : column * step });
  }

  layers.forEach((layer, i) => {
    const values = map.rows.flatMap((row) => row.layers[i]).filter((cell) => cell !== null);
    layer.top = values.reduce((top, cell) => Math.max(top, mostOf(cell)), layer.top);
    if (values.length) element("option", "", layer.title, chooser).value = i;
  });
  const hosts = new Map(map.rows.map((row) => [row.node, row.host]));
  if (map.nodes > 1 && map.nodes <= 32) {
    for (const [node, host] of hosts) element("span", `node ${nodeColorName(node)}`, host, document.getElementById("heat-nodes"));
  }
  const largest = Math.max(...map.rows.map((row) => row.ranks));
  document.getElementById("heat-note").textContent =
    `A column is ${step} s. A rank that the others wait for is outside MPI while they are in it.` +
    (largest > 1 ? ` A row has up to ${largest} ranks, and shows the highest of their values.` : "");
  chooser.addEventListener("change", draw);
  canvas.addEventListener("mousemove", point);
  canvas.addEventListener("keydown", move);
  for (const type of ["mouseleave", "blur"]) canvas.addEventListener(type, () => read(null));
  for (const type of ["resize", "beforeprint", "afterprint"]) window.addEventListener(type, draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  draw();
})();
