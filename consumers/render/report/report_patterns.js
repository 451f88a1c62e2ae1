// The filter: patterns as -m takes them (consumers/model/pattern.hpp), or plain words.
/* exported filterOf */

// It goes through the text once for each part of the glob, so no glob can hang the page.
function globMatches(glob, text) {
  const characters = [...text];
  let reached = [true, ...characters.map(() => false)];
  for (const part of glob.match(/\[[!^]?\]?[^\]]*\]|[^]/gu) || []) {
    const first = reached.indexOf(true);
    if (first < 0) return false;
    const before = reached;
    reached = before.map((_, i) => (part === "*" ? i >= first : i > 0 && before[i - 1] && partMatches(part, characters[i - 1])));
  }
  return reached[characters.length];
}

function partMatches(part, character) {
  if (part.length < 3 || part[0] !== "[") return part === "?" || part === character;
  const isNegated = "!^".includes(part[1]);
  const ranges = [...part.slice(isNegated ? 2 : 1, -1).matchAll(/([^])(?:-([^]))?/gu)];
  return ranges.some(([, low, high]) => character >= low && character <= (high || low)) !== isNegated;
}

// Of a text such as {cpu=0,name="a b"}. Only a value without quotes is a glob.
function labelsOf(text) {
  const pairs = text.slice(text.indexOf("{") + 1).matchAll(/(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|([^,}]*))/g);
  return [...pairs].map(([, key, quoted, bare]) => ({
    key,
    value: quoted === undefined ? bare.trim() : quoted.replace(/\\(["\\])/g, "$1"),
    isGlob: quoted === undefined,
  }));
}

function patternOf(text) {
  if (!/[*?[{]/.test(text)) return (line) => (line.name + line.labels).toLowerCase().includes(text.toLowerCase());
  const name = text.split("{")[0].trim() || "*";
  const wanted = text.includes("{") ? labelsOf(text) : [];
  return (line) =>
    globMatches(name, line.name) &&
    wanted.every(({ key, value, isGlob }) =>
      labelsOf(line.labels).some((has) => has.key === key && (isGlob ? globMatches(value, has.value) : value === has.value)),
    );
}

// A test of a line, which passes if any of the text's patterns matches. They may have a shell's quotes.
function filterOf(text) {
  const patterns = (text.match(/[^\s{']*\{(?:"(?:\\.|[^"\\])*"|[^}])*\}?|[^\s{']+/g) || []).filter((word) => word !== "-m").map(patternOf);
  return (line) => patterns.length === 0 || patterns.some((matches) => matches(line));
}
