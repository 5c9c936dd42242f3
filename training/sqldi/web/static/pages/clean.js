// Suspect cells, and the way to matches.

import { answer } from "../answer.js";
import { address, call, objectPath, remember } from "../api.js";
import {
  card,
  empty,
  field,
  form,
  h,
  input,
  load,
  muted,
  row,
  select,
  submit,
  tabs,
} from "../dom.js";
import { follow, runningTask } from "../tasks.js";
import { conditionField } from "../values.js";
import matches from "./matches.js";

async function cells({ table, columns, trained_columns, params, changed }) {
  const done = (path) => {
    changed();
    return answer(path, {}, `${table}-suspect-cells`);
  };
  const watch = (task) => follow(task, "Looking for wrong cells", done);
  const task = params.get("task") ?? (await runningTask(table, ["audit"]))?.id;
  const waiting = empty(
    "No cells have been checked yet",
    muted("Each suspect comes with the value that was expected, and why."),
  );
  const place = h("div", { class: "stack" }, task ? watch(task) : waiting);
  const start = (data) =>
    load(place, "Starting", async () => {
      const { column, where, k } = Object.fromEntries(data);
      const body = { columns: column ? [column] : null, where, k: Number(k) };
      const { id } = await call(objectPath(table, "audit"), { body });
      remember("clean", { table, column, where, k, task: id });
      return watch(id);
    });
  const able = trained_columns.filter(
    (c) => !c.is_related && ["categorical", "numeric"].includes(c.kind),
  );
  const names = trained_columns.length ? able.map((each) => each.name) : columns;
  const fields = row(
    field(
      "Column",
      select("column", [["", "all labels and numbers"], ...names], params.get("column")),
    ),
    conditionField(params),
    field(
      "Cells",
      input("k", params.get("k") ?? 100, { type: "number", min: 1, max: 1000, required: true }),
    ),
    submit("Check"),
  );
  const isReady = able.length && able.every((each) => each.is_predicted);
  return [
    card(
      "Which cells look wrong?",
      !isReady &&
        muted(
          "If the model does not predict a column yet, a version that does is trained and deployed first.",
        ),
      form(start, fields),
    ),
    place,
  ];
}

export default async function clean(context) {
  const { table, params } = context;
  const isMatching = params.get("job") === "matches";
  return [
    tabs("Job", "pills", [
      ["Suspect cells", address("clean", { table }), !isMatching],
      ["Matches", address("clean", { table, job: "matches" }), isMatching],
    ]),
    await (isMatching ? matches : cells)(context),
  ];
}
