// Figures as people read them.

const DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
// A year has no comma.
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0, useGrouping: "min2" });
const BRIEF = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

export const count = (number) => (number == null ? "" : number.toLocaleString("en"));
export const brief = (number) => BRIEF.format(number);
export const percent = (share) => `${Math.round(100 * share)}%`;

export function figure(value) {
  if (typeof value !== "number") return value ?? "";
  return Math.abs(value) < 1000 ? DIGITS.format(value) : WHOLE.format(value);
}

export const size = (bytes) =>
  bytes < 2 ** 20 ? `${Math.ceil(bytes / 2 ** 10)} kB` : `${figure(bytes / 2 ** 20)} MB`;

export const moment = (time) =>
  time ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) : "";

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const listOf = (text) =>
  text
    .split(",")
    .map((each) => each.trim())
    .filter(Boolean);
