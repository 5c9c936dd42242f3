// Matching records, and accepting or rejecting the pairs.

import { address, call, remember } from "../api.js";
import {
  action,
  badge,
  card,
  checkbox,
  empty,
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
  show,
  submit,
  tabs,
} from "../dom.js";
import { percent } from "../format.js";
import { follow, runningTask } from "../tasks.js";

const PAGE_SIZE = 10;
const SHOWINGS = { doubtful: "Most doubtful", likeliest: "Likeliest", decided: "Decided" };

function sideBySide({ source, key, cells, other_source, other_key, other_cells }) {
  if (!(cells && other_cells)) return grid([source, other_source], [[key, other_key]]);
  const names = [...new Set([...Object.keys(cells), ...Object.keys(other_cells)])];
  const line = (label, own) => [
    h("span", { class: "muted" }, label),
    ...names.map(
      (name) =>
        own[name] && h(cells[name] === other_cells[name] ? "span" : "mark", null, own[name]),
    ),
  ];
  return grid(
    ["Row", ...names],
    [line(`${source} ${key}`, cells), line(`${other_source} ${other_key}`, other_cells)],
  );
}

function pairCard(result, pair) {
  const { source, key, other_source, other_key } = pair;
  const [verdict, problems] = [h("span", { role: "status" }), h("div")];
  const mark = (same) => {
    show(verdict, same !== null && badge(same ? "accepted" : "rejected", same ? "good" : "bad"));
    undo.disabled = same === null;
  };
  const deciding = (label, same) =>
    action(label, problems, async () => {
      const body = { source, key, other_source, other_key, same };
      await call(`matches/${encodeURIComponent(result)}/decisions`, { method: "PUT", body });
      mark(same);
    });
  const undo = deciding("Undo", null);
  mark(pair.same);
  const chance =
    pair.probability == null ? "Decided" : `${percent(pair.probability)} likely the same`;
  return card(
    null,
    row(h("h2", null, chance), verdict, deciding("Accept", true), deciding("Reject", false), undo),
    sideBySide(pair),
    pair.reason && muted(pair.reason),
    problems,
  );
}

function review(table, result, showing) {
  const links = Object.entries(SHOWINGS).map(([each, label]) => [
    label,
    address("clean", { table, job: "matches", result, show: each }),
    each === showing,
  ]);
  const [list, problems, seen] = [h("div", { class: "stack" }), h("div"), new Set()];
  const more = action("More pairs", problems, extend);

  async function extend() {
    // A pair that was decided or undone since has left the list that the server counts in.
    const decided = list.querySelectorAll(".badge").length;
    const params = {
      show: showing,
      k: PAGE_SIZE,
      offset: showing === "decided" ? decided : seen.size - decided,
    };
    const pairs = await call(`matches/${encodeURIComponent(result)}/pairs`, { params });
    for (const pair of pairs) {
      const name = JSON.stringify([pair.source, pair.key, pair.other_source, pair.other_key]);
      if (!seen.has(name)) list.append(pairCard(result, pair));
      seen.add(name);
    }
    more.hidden = pairs.length < PAGE_SIZE;
  }

  return [
    tabs(`Pairs of ${result}`, "pills", links),
    loading("Reading pairs", async () => {
      await extend();
      if (!seen.size)
        return empty(
          showing === "decided" ? "No pair has been decided" : "No pair is left to decide",
        );
      return [
        muted(`The next match into ${result} obeys your decisions, and learns from them.`),
        list,
        row(more),
        problems,
      ];
    }),
  ];
}

export default async function matches({ table, columns, params }) {
  const [results, running] = await Promise.all([call("matches"), runningTask(table, ["match"])]);
  const usual = table.endsWith('"') ? `${table.slice(0, -1)}_matches"` : `${table}_matches`;
  const result = params.get("result") ?? usual;
  const place = h("div", { class: "stack" });
  const watch = (task, into) =>
    follow(task, `Matching ${table}`, async (path) => {
      const { headline, notes } = await call(path);
      return [notice("good", headline, ...notes), review(table, into, "doubtful")];
    });
  if (running) show(place, watch(running.id, result));
  else if (results.some((each) => each.result === result))
    show(place, review(table, result, params.get("show") ?? "doubtful"));
  else
    show(
      place,
      empty("Nothing has been matched yet", muted("Matching needs no model, labels or rules.")),
    );
  const start = (data) =>
    load(place, "Starting", async () => {
      const { into, other, column } = Object.fromEntries(data);
      const body = {
        table,
        into,
        other: other || null,
        column: column || null,
        one_to_one: data.has("one_to_one"),
      };
      const { id } = await call("matches", { body });
      remember("clean", { table, job: "matches", result: into, other, column });
      return watch(id, into);
    });
  const compared = [["", "whole rows"], ...columns.map((name) => [name, `spellings of ${name}`])];
  const fields = row(
    field("Compare", select("column", compared, params.get("column"))),
    field("With the table", input("other", params.get("other"), { placeholder: "itself" })),
    field("Into the table", input("into", result, { required: true })),
    checkbox("One to one", "one_to_one", false),
    submit("Match"),
  );
  const earlier = results
    .filter((each) => each.result !== result)
    .map((each) =>
      h(
        "a",
        { href: address("clean", { table, job: "matches", result: each.result }) },
        each.result,
      ),
    );
  return [
    card(
      "Which records are the same thing?",
      form(start, fields),
      earlier.length && row(h("span", { class: "muted" }, "Other results:"), earlier),
    ),
    place,
  ];
}
