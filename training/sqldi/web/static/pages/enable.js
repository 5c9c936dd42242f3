// Choosing how each column is treated, and training.

import { call, objectPath, remember } from "../api.js";
import {
  bar,
  card,
  checkbox,
  field,
  form,
  table as grid,
  h,
  input,
  load,
  loading,
  muted,
  notice,
  row,
  select,
  submit,
} from "../dom.js";
import { count, figure, listOf, percent, size } from "../format.js";
import { followTraining, jobNotice } from "../state.js";
import { runningTask } from "../tasks.js";

const KINDS = ["key", "categorical", "numeric", "text", "set", "ignored"];
const PREDICTABLE = ["categorical", "numeric"];
const HEADERS = ["Column", "Kind", "Predict", "Distinct", "Influence", "Discriminator", "Values"];

function valuesOf(column) {
  if (column.kind === "numeric" && column.minimum != null) {
    const range = `${figure(column.minimum)} to ${figure(column.maximum)}`;
    return typeof column.mean === "number" ? `${range}, mean ${figure(column.mean)}` : range;
  }
  if (column.most_common == null || column.kind === "key") return "";
  return `${percent(column.most_common_share)} are ${column.most_common.slice(0, 40)}`;
}

function line(column, place, predicted, isOwn) {
  const { name, kind } = column;
  const predict = h("input", {
    type: "checkbox",
    name: "predict",
    value: name,
    "aria-label": `Predict ${name}`,
    checked: PREDICTABLE.includes(kind) && (predicted.includes(name) || predicted.includes("all")),
    disabled: !(isOwn && PREDICTABLE.includes(kind)),
  });
  const kinds = select(`kind-${place}`, isOwn ? [...new Set([...KINDS, kind])] : [kind], kind, {
    "aria-label": `Kind of ${name}`,
    onchange: () => {
      predict.disabled = !PREDICTABLE.includes(kinds.value);
    },
  });
  return [
    [h("b", null, name), h("small", null, column.type)],
    [kinds, h("small", null, column.reason)],
    predict,
    count(column.distinct),
    bar(column.influence, column.influence.toFixed(2)),
    bar(column.discriminator, column.discriminator.toFixed(2)),
    valuesOf(column),
  ];
}

/** Only changed kinds are sent, so that the others stay free to follow the data. */
function requestOf(data, { columns, options }, ownColumns) {
  const kindOf = (place) => data.get(`kind-${place}`);
  const changed = columns.filter((column, place) => column.kind !== kindOf(place));
  const named = (kind) => columns.filter((_, place) => kindOf(place) === kind);
  const request = {
    predict: data.getAll("predict"),
    dimensions: Number(data.get("dimensions")),
    epochs: Number(data.get("epochs")),
    memory: data.get("memory") || null,
    deploy: data.has("deploy"),
  };
  for (const kind of KINDS) {
    const fresh = named(kind).filter((column) => changed.includes(column));
    // A key is given whole. One that is made of columns is not itself a column.
    const sent = kind === "key" ? named(kind).filter((c) => ownColumns.includes(c.name)) : fresh;
    if (fresh.length) request[kind === "ignored" ? "ignore" : kind] = sent.map((c) => c.name);
  }
  if (data.get("null_values") !== options.null_values.join(", ")) {
    request.null_values = listOf(data.get("null_values"));
  }
  if (data.has("follow") !== follows(options)) request.follow = data.has("follow");
  return request;
}

const follows = (options) => options.follow || options.follow_paths.length > 0;

function choices(profile, ownColumns, train) {
  const { options, columns, rows, sampled_rows } = profile;
  const lines = columns.map((c, place) =>
    line(c, place, options.predict, ownColumns.includes(c.name)),
  );
  const sampled = sampled_rows < rows ? `, judged from ${count(sampled_rows)} of them` : "";
  return form(
    (data) => train(requestOf(data, profile, ownColumns)),
    card(
      null,
      row(h("h2", null, "Columns"), train && submit("Train")),
      muted(
        `${count(rows)} rows${sampled}. The model will have about ${count(profile.vocabulary)} values, and take ${size(profile.model_bytes)}. `,
        "Influence is the share of rows with a value. Discriminator is near 1 where values tell rows apart.",
      ),
      train &&
        h(
          "details",
          null,
          h("summary", null, "Options"),
          h(
            "div",
            { class: "grid" },
            field(
              "Null values",
              input("null_values", options.null_values.join(", "), { placeholder: "unknown, n/a" }),
            ),
            field(
              "Dimensions",
              input("dimensions", options.dimensions, { type: "number", required: true }),
            ),
            field("Epochs", input("epochs", options.epochs, { type: "number", required: true })),
            field("Memory", input("memory", options.memory, { placeholder: "2GB" })),
          ),
          row(
            checkbox("Follow foreign keys to related tables", "follow", follows(options)),
            checkbox("Deploy it when it is trained", "deploy", true),
          ),
        ),
      grid(HEADERS, lines, [null, null, null, "number", null, null, "value"]),
    ),
  );
}

export default async function enable({ table, state, columns, params, changed }) {
  const place = h("div", { class: "stack" });
  const task = params.get("task") ?? (await runningTask(table, ["train", "refresh"]))?.id;
  if (task) place.append(followTraining(task, table, changed));
  else if (state.job_id) place.append(jobNotice(state));
  const train = (body) =>
    load(place, "Starting", async () => {
      const { id } = await call(objectPath(table, "train"), { body });
      remember("enable", { table, task: id });
      return followTraining(id, table, changed);
    });
  return [
    !state.is_owner && notice("plain", "Only its owner can train a model of this object."),
    place,
    loading("Looking at the columns", async () =>
      choices(await call(objectPath(table, "profile")), columns, state.is_owner && train),
    ),
  ];
}
