// Making a table of a file, and settling what is ambiguous in it.

import { records } from "../answer.js";
import { address, call, remember } from "../api.js";
import {
  button,
  card,
  checkbox,
  failure,
  field,
  form,
  h,
  input,
  load,
  muted,
  notice,
  row,
  select,
  submit,
  table,
} from "../dom.js";
import { capital, listOf } from "../format.js";
import { follow } from "../tasks.js";

const FOUND = ["", "from the file"];
const typesOf = (text) => Object.fromEntries(listOf(text).map((each) => each.split(/\s*=\s*/)));
const text = (placeholder) => (name) => input(name, "", { placeholder });
const whole = (name) => input(name, "", { type: "number", min: 0 });
const choice =
  (...choices) =>
  (name) =>
    select(name, [FOUND, ...choices]);

// Each option of a load: its control, and how its text is read.
const OPTIONS = {
  delimiter: [text("; or tab"), (given) => (["tab", "\\t"].includes(given) ? "\t" : given)],
  encoding: [text("cp1252"), String],
  sheet: [text(), String],
  date_order: [choice("dmy", "mdy", "ymd"), String],
  decimal_mark: [choice([".", "point"], [",", "comma"]), String],
  header_line: [whole, Number],
  first_line: [whole, Number],
  last_line: [whole, Number],
  first_year: [whole, Number],
  null_values: [text("NA, -"), listOf],
  types: [text("zip = text"), typesOf],
};
const SWITCHES = {
  replace: ["Replace the rows of a table of that name", false],
  alter: ["Alter that table's columns to fit", false],
  quotes: ["Quotes enclose cells", true],
};

function optionsOf(data) {
  const given = Object.entries(OPTIONS).filter(([name]) => data.get(name));
  return Object.fromEntries([
    ["table", data.get("table") || null],
    ...given.map(([name, [, read]]) => [name, read(data.get(name))]),
    ...Object.keys(SWITCHES).map((name) => [name, data.has(name)]),
  ]);
}

async function loaded(path) {
  const found = await call(path);
  const next = address("enable", { table: records(found)[0].table });
  const link = h("a", { class: "button primary", href: next }, "Enable AI queries");
  const columns = found.rows.map((each) => each.slice(0, 3));
  return [
    notice("good", found.headline, ...found.notes, row(link)),
    card("Its columns", table(["In the file", "In the table", "Type"], columns)),
  ];
}

/** A hint names each way out as “option: value”, so each can be a button. */
function waysOut(hint, fields) {
  return [...(hint ?? "").matchAll(/“([a-z ]+)(?:: ([^”]+))?”/g)].flatMap(([, label, value]) => {
    const name = label.replaceAll(" ", "_");
    const control = fields.elements[name];
    if (!(name in SWITCHES || (name in OPTIONS && value))) return [];
    const take = () => {
      if (name in SWITCHES) control.checked = !value;
      else control.value = name === "types" && control.value ? `${control.value}, ${value}` : value;
      fields.querySelector("details").open = true;
      fields.requestSubmit();
    };
    return [button(`Load with ${label}${value ? `: ${value}` : ""}`, take)];
  });
}

export default function add({ params }) {
  const place = h("div", { class: "stack" });
  const chooser = h("input", { type: "file", name: "file", required: !params.has("file") });
  let uploaded = params.get("file");
  chooser.addEventListener("change", () => {
    uploaded = null;
  });
  const failed = (error) => failure(error, row(waysOut(error.hint, fields)));
  const watch = (task) => follow(task, "Loading the file", loaded, failed);
  const start = (data) =>
    load(place, "Sending the file", async () => {
      const file = data.get("file");
      uploaded ??= (await call("files", { params: { name: file.name }, body: file })).id;
      const task = await call(`files/${uploaded}/load`, { body: optionsOf(data) });
      remember("add", { file: uploaded, task: task.id });
      return watch(task.id);
    });
  const fields = form(
    start,
    row(
      field("File", chooser),
      field("Table", input("table", "", { placeholder: "named after the file" })),
      submit("Load"),
    ),
    h(
      "details",
      null,
      h("summary", null, "Options"),
      h(
        "div",
        { class: "grid" },
        Object.entries(OPTIONS).map(([name, [make]]) =>
          field(capital(name.replace("_", " ")), make(name)),
        ),
      ),
      row(Object.entries(SWITCHES).map(([name, [label, on]]) => checkbox(label, name, on))),
    ),
  );
  if (params.has("task")) place.append(watch(params.get("task")));
  return [
    h("h1", null, "Add a file"),
    card(
      null,
      muted(
        "CSV, Excel or Parquet, as it was saved. You are asked about anything that could be read in two ways.",
      ),
      fields,
    ),
    place,
  ];
}
