// Numbers as text, and the ticks of the charts' axes.
/* exported timeText, timeTicks, unitText, valueText, valueTicks */

const symbols = { seconds: "s", joules: "J", watts: "W", hertz: "Hz", volts: "V", amperes: "A", celsius: "C", percent: "%" };

// What to divide values of this size by, and what to write after them.
function scaleOf(size, { unit, kind }) {
  const isRate = kind === "counter" || unit === "bytes_per_second";
  if (isRate && unit === "seconds") return { divisor: 0.01, suffix: "%" };
  const isPower = isRate && unit === "joules";
  const symbol = isPower ? "W" : unit.startsWith("bytes") ? "B" : Object.hasOwn(symbols, unit) ? symbols[unit] : "";
  const base = symbol === "B" ? 1024 : 1000;
  const prefixes = symbol === "B" ? ["", "Ki", "Mi", "Gi", "Ti", "Pi"] : ["", "k", "M", "G", "T", "P"];
  let power = 0;
  while (Math.abs(size) >= base ** (power + 1) && power < 5 && symbol !== "%") ++power;
  return { divisor: base ** power, suffix: `${prefixes[power]}${symbol}${isRate && !isPower ? "/s" : ""}` };
}

function readable(value, line) {
  const { divisor, suffix } = scaleOf(value, line);
  return `${Number((value / divisor).toPrecision(4))} ${suffix}`;
}

// What a chart's vertical axis measures, in words.
function unitText({ unit, kind }) {
  if (kind === "bits") return "the set bits, as a number";
  if (kind !== "counter") return unit.replace(/_/g, " ") || "a number with no unit";
  return unit === "seconds" ? "% of the time" : unit === "joules" ? "watts" : `${unit || "count"} per second`;
}

function valueText(value, line) {
  if (line.kind !== "bits") return readable(value, line);
  if (!Number.isSafeInteger(value)) return `about 0x${value.toString(16)}`;
  const digits = [...value.toString(2)].reverse();
  return digits.flatMap((digit, bit) => (digit === "1" ? [line.bits[bit] || `bit${bit}`] : [])).join("+") || "none";
}

// With as many decimals as tell one step from the next.
function timeText(time, step) {
  return `${time.toFixed(Math.min(Math.max(-Math.floor(Math.log10(step)), 0), 9))} s`;
}

// Round numbers in a range: as many as fit in `room`, but never fewer than two. Dygraphs drops one at `high`.
function roundNumbers(low, high, room) {
  let best = [low, high];
  const top = Math.ceil(Math.log10(high - low));
  for (let turn = 0, found = false; turn < 9; ++turn) {
    const step = [1, 0.5, 0.2][turn % 3] * 10 ** (top - Math.floor(turn / 3));
    const first = Math.ceil(low / step);
    const count = Math.ceil(high / step - 1e-6) - first;
    if (found && count > room) break;
    if (!(count >= 2)) continue;
    best = Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(14)));
    found = true;
  }
  return best.length > Math.max(room, 2) ? [best[0], best[best.length - 1]] : best;
}

function timeTicks(low, high, pixels) {
  return roundNumbers(low, high, pixels / 90).map((time) => ({ v: time, label: `${time} s` }));
}

function valueTicks(low, high, pixels, line) {
  const { divisor, suffix } = scaleOf(Math.max(Math.abs(low), Math.abs(high)), line);
  const numbers = roundNumbers(low / divisor, high / divisor, pixels / 20);
  return numbers.map((number) => ({ v: number * divisor, label: `${number}\u00a0${suffix}` }));
}
