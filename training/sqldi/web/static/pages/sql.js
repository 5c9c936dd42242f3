// The read-only SQL box.

import { answer } from "../answer.js";
import { mayRun, remember } from "../api.js";
import { card, empty, field, form, h, load, muted, row, select, submit } from "../dom.js";

const DIALECTS = [
  ["either", "PostgreSQL, or else Db2"],
  ["postgresql", "PostgreSQL"],
  ["db2", "Db2"],
];

export default function sqlPage({ params }) {
  const place = h(
    "div",
    { class: "stack" },
    empty("Write one query", muted("It can only read. Ctrl+Enter runs it.")),
  );
  const run = (body) =>
    load(place, "Running", () => answer("sql", { body }, "query", { isPlain: true }));
  const onSubmit = (data) => {
    remember("sql", Object.fromEntries(data));
    run(Object.fromEntries(data));
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) fields.requestSubmit();
  };
  const attributes = { name: "sql", rows: 7, required: true, spellcheck: "false", onkeydown };
  const fields = form(
    onSubmit,
    field("Query", h("textarea", attributes, params.get("sql"))),
    row(field("Syntax", select("dialect", DIALECTS, params.get("dialect"))), submit("Run")),
  );
  if (params.get("sql") && mayRun(params.get("sql"))) run(Object.fromEntries(new FormData(fields)));
  return [h("h1", null, "SQL"), card(null, fields), place];
}
