// A column's values in two dimensions, with their segments.

import { downloads } from "../answer.js";
import { address, call, mayRun, objectPath, remember } from "../api.js";
import {
  card,
  field,
  form,
  h,
  input,
  load,
  loading,
  muted,
  row,
  select,
  show,
  submit,
} from "../dom.js";
import { count } from "../format.js";
import { Scatter } from "../scatter.js";
import { conditionField, valueInput } from "../values.js";

async function legend(table, params, scatter) {
  const path = objectPath(table, "segments");
  const { columns, rows } = await call(path, { params });
  const [segment, reason] = ["segment", "reason"].map((name) => columns.indexOf(name, 1));
  scatter.colour(new Map(rows.map((each) => [String(each[0]), each[segment]])));
  const entries = [...Map.groupBy(rows, (each) => each[segment])].map(([number, members]) =>
    h(
      "li",
      { "data-segment": number % 10 },
      h("b", null, `Segment ${number}`),
      ` · ${count(members.length)} values, such as ${members
        .slice(0, 2)
        .map((each) => each[0])
        .join(", ")}`,
      members[0][reason].split("; ", 2).map((trait) => h("small", null, trait)),
    ),
  );
  const problems = h("div");
  return [
    h("ul", { class: "legend" }, entries),
    muted("Shares are estimated from a sample of each value's rows."),
    downloads(path, { params }, `${table}-segments`, problems),
    problems,
  ];
}

async function drawn(table, given, place) {
  const { column, where, value } = given;
  const found = await call(objectPath(table, "map"), { params: { column, where, value } });
  const chosen = h("p");

  function choose(name, shouldCentre) {
    remember("map", { table, ...given, value: name });
    if (!mark(name, shouldCentre))
      load(place, "Laying out the values", () => drawn(table, { ...given, value: name }, place));
  }
  function mark(name, shouldCentre) {
    const link = h(
      "a",
      { href: address("ask", { table, column, value: name }) },
      "what is like it?",
    );
    show(chosen, h("b", null, name), ": ", link);
    return scatter.choose(name, shouldCentre);
  }

  const points = found.rows.map(([name, x, y]) => ({ name: String(name), x, y }));
  const scatter = new Scatter(points, (name) => choose(name, false));
  if (value) mark(value, false);
  const search = form(
    (data) => choose(data.get("value"), true),
    row(
      valueInput(table, column, value, { required: true, "aria-label": "Find a value" }),
      h("button", null, "Find"),
    ),
  );
  const k = Math.min(given.k || 6, points.length);
  return h(
    "div",
    { class: "columns map" },
    card(
      null,
      row(h("h2", null, found.headline), search),
      scatter.element,
      chosen,
      muted("Similar values lie close together. Drag to move, and scroll to zoom."),
    ),
    card(
      "Segments",
      loading("Finding segments", () => legend(table, { column, where, value, k }, scatter)),
    ),
  );
}

export default function map({ table, trained_columns, params }) {
  const own = trained_columns.filter((each) => !each.is_related);
  // Labels by the dozen or the hundred make the most telling map.
  const suits = (each) =>
    each.kind === "categorical" && each.values > 20 && each.values <= 1000
      ? 2
      : each.kind === "key";
  const best = own.toSorted((a, b) => suits(b) - suits(a) || b.values - a.values)[0].name;
  const place = h("div", { class: "stack" });
  const draw = (given) => load(place, "Laying out the values", () => drawn(table, given, place));
  const fields = form(
    (data) => {
      remember("map", { table, ...Object.fromEntries(data) });
      draw(Object.fromEntries(data));
    },
    row(
      field(
        "Column",
        select(
          "column",
          own.map((each) => each.name),
          params.get("column") ?? best,
        ),
      ),
      conditionField(params),
      field("Segments", input("k", params.get("k") ?? 6, { type: "number", min: 1, max: 10 })),
      submit("Draw"),
    ),
  );
  if (mayRun(params.get("where"))) {
    draw({ ...Object.fromEntries(new FormData(fields)), value: params.get("value") });
  } else show(place, muted("Read the condition, and then press Draw."));
  return [card(null, fields), place];
}
