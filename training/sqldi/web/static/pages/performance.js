// The findings of `sqldi report`, and charts of the history.

import { records } from "../answer.js";
import { address, call } from "../api.js";
import {
  badge,
  card,
  code,
  empty,
  h,
  loading,
  muted,
  notice,
  row,
  svg,
  table,
  tabs,
} from "../dom.js";
import { brief, capital, moment } from "../format.js";

const PERIODS = { "": "Now", "1h": "Last hour", "6h": "6 hours", "1d": "Day", "7d": "Week" };
const SEVERITIES = { 3: ["urgent", "bad"], 2: ["warning", "warn"], 1: ["hint", "plain"] };
const UNITS = [
  [/_ms_per_s$/, ", ms a second"],
  [/_ms_per_/, ", ms a "],
  [/_per_s$/, " a second"],
  [/_pct$/, ", %"],
  [/_ms$/, ", ms"],
  [/^class2/, "time in the database"],
  [/^cpu/, "CPU"],
  [/_/g, " "],
];
const [WIDTH, HEIGHT] = [300, 80];

function finding({ severity, source, subject, evidence, command }) {
  return h(
    "li",
    null,
    row(
      badge(...SEVERITIES[severity]),
      h("b", null, subject),
      h("span", { class: "muted" }, source),
    ),
    h("p", null, evidence),
    command && code(command),
  );
}

function diagnosis({ findings, monitoring, database }) {
  const missing = monitoring.filter((each) => !each.ok);
  const lines = missing.map((each) => [each.item, each.state, each.needed_for, each.fix]);
  return [
    findings.length
      ? h("ul", { class: "findings" }, findings.map(finding))
      : notice("good", `Nothing needs attention in the database ${database}.`),
    missing.length &&
      h(
        "details",
        null,
        h("summary", null, `Not measured yet: ${missing.map((each) => each.item).join(", ")}`),
        table(["Item", "State", "Needed for", "Fix"], lines, [null, null, null, "prose"]),
      ),
  ];
}

function chart([metric, points]) {
  const title = capital(
    UNITS.reduce((name, [pattern, words]) => name.replace(pattern, words), metric),
  );
  const times = points.map((point) => Date.parse(point.at));
  const peak = Math.max(...points.map((point) => point.value));
  const span = times.at(-1) - times[0];
  const corners = points.map(({ value }, place) => [
    (WIDTH * (times[place] - times[0])) / span,
    HEIGHT - ((HEIGHT - 4) * value) / (peak || 1),
  ]);
  const figures = `last ${brief(points.at(-1).value)} · peak ${brief(peak)}`;
  return h(
    "figure",
    null,
    h("figcaption", null, h("b", null, title), h("small", null, figures)),
    svg(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} ${HEIGHT + 1}`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${title}: ${figures}`,
      },
      svg("polygon", { points: [[0, HEIGHT], ...corners, [WIDTH, HEIGHT]].join(" ") }),
      svg("polyline", { points: corners.join(" ") }),
    ),
  );
}

function charts(found) {
  const points = records(found).filter((point) => point.value !== null);
  const metrics = [...Map.groupBy(points, (point) => point.metric)].filter(
    ([, each]) => each.length > 1,
  );
  if (!metrics.length) {
    return empty(
      "There is too little history to draw",
      muted("`sqldi worker` takes a snapshot every minute."),
    );
  }
  const times = points.map((point) => Date.parse(point.at));
  return [
    muted(`From ${moment(Math.min(...times))} to ${moment(Math.max(...times))}`),
    h("div", { class: "charts" }, metrics.map(chart)),
  ];
}

export default function performance({ params }) {
  const [since, until] = [params.get("since") ?? "", params.get("until")];
  const links = Object.entries(PERIODS).map(([each, label]) => [
    label,
    address("performance", { since: each }),
    each === since,
  ]);
  const read = (path) => call(path, { params: { since, until } });
  return [
    row(h("h1", { class: "grow" }, "Performance"), tabs("Period", "pills", links)),
    card(
      "Findings",
      loading("Examining the server", async () => diagnosis(await read("findings"))),
    ),
    card(
      "History",
      loading("Reading the history", async () => charts(await read("history"))),
    ),
  ];
}
