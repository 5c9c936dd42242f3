// An answer: its headline, its lines, the SQL behind it, and its downloads.

import { address, call, download } from "./api.js";
import { action, bar, card, code, h, muted, row, table } from "./dom.js";

const FORMATS = { csv: "CSV", xlsx: "Excel", parquet: "Parquet" };
const SCORES = ["score", "surprise", "contribution"];
const REASONS = ["reason", "because"];

function cellOf(value) {
  return value === null ? h("span", { class: "null" }, "null") : String(value);
}

/** An expected number is a mean, whose last digits say nothing. */
const rounded = (cell) =>
  /^-?\d+\.\d{7,}$/.test(cell) ? Number(Number(cell).toPrecision(7)) : cell;

/** Only an answer of a model has scores and reasons. In plain SQL, those are just names. */
function linesOf({ columns, rows }, isPlain) {
  const styles = columns.map((name, place) => {
    const cells = rows.map((each) => each[place]).filter((cell) => cell !== null);
    const isNumber = cells.length > 0 && cells.every((cell) => typeof cell === "number");
    if (!isPlain && isNumber && SCORES.includes(name)) return "score";
    if (!isPlain && REASONS.includes(name)) return "prose";
    return isNumber ? "number" : "value";
  });
  const longest = columns.map((_, place) => Math.max(1, ...rows.map((r) => Math.abs(r[place]))));
  const lines = rows.map((each) =>
    each.map((cell, place) =>
      styles[place] === "score" && cell !== null
        ? bar(cell / longest[place], cell.toFixed(3))
        : cellOf(!isPlain && columns[place] === "expected" ? rounded(cell) : cell),
    ),
  );
  return table(columns, lines, styles);
}

export function downloads(path, options, name, problems) {
  const buttons = Object.entries(FORMATS).map(([format, label]) =>
    action(
      label,
      problems,
      () =>
        download(path, { ...options, params: { ...options.params, format } }, `${name}.${format}`),
      { "aria-label": `Download as ${label}` },
    ),
  );
  return h("div", { class: "downloads" }, h("span", { class: "muted" }, "Download"), buttons);
}

export async function answer(path, options, name, { isPlain = false } = {}) {
  const found = await call(path, options);
  const problems = h("div");
  return card(
    null,
    row(
      h("h2", { "aria-live": "polite" }, found.headline),
      downloads(path, options, name, problems),
    ),
    problems,
    found.rows.length || isPlain ? linesOf(found, isPlain) : muted("Nothing was found."),
    found.notes.map((note) => muted(note)),
    found.sql &&
      h(
        "details",
        { open: !isPlain || found.notes.length > 0 },
        h("summary", null, "The SQL behind it"),
        code(found.sql),
        !isPlain && h("a", { href: address("sql", { sql: found.sql }) }, "Edit in the SQL box"),
      ),
  );
}

/** The lines of an answer as objects. */
export const records = ({ columns, rows }) =>
  rows.map((each) => Object.fromEntries(columns.map((name, place) => [name, each[place]])));
