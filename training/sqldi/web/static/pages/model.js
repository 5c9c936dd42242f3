// A model's versions, how good one is, and its buckets.

import { records } from "../answer.js";
import { address, call, download, objectPath, redraw, remember } from "../api.js";
import {
  action,
  badge,
  bar,
  card,
  empty,
  table as grid,
  h,
  loading,
  muted,
  notice,
  row,
  select,
  show,
} from "../dom.js";
import { capital, count, figure, moment, percent, size } from "../format.js";
import { followTraining, jobNotice } from "../state.js";
import { runningTask } from "../tasks.js";

function versionLine(each, { table, state }, chosen, problems) {
  const { version } = each;
  const deploy = async () => {
    await call(objectPath(table, `versions/${version}/deploy`), { method: "POST" });
    redraw();
  };
  const save = () =>
    download(objectPath(table, "export"), { params: { version } }, `${table}-${version}.sqldi`);
  const verb = version < state.version ? "Roll back to" : "Deploy";
  const link = {
    href: address("model", { table, version }),
    "aria-current": version === chosen && "true",
  };
  return [
    row(h("a", link, `Version ${version}`), each.deployed && badge("deployed", "good")),
    [
      moment(each.trained_at),
      each.refreshed_from && h("small", null, `refreshed from ${each.refreshed_from}`),
    ],
    count(each.source_rows),
    count(each.tokens),
    each.size_bytes && size(each.size_bytes),
    row(
      action("Export", problems, save, { "aria-label": `Export version ${version}` }),
      state.is_owner && !each.deployed && action(`${verb} ${version}`, problems, deploy),
    ),
  ];
}

function prediction({ column, positive, rows, figures, separators, warning }, isOpen) {
  const name = positive == null ? column : `${column} = ${positive}`;
  const measures = figures.map((f) => [f.measure, figure(f.score), figure(f.baseline)]);
  const strongest = separators
    .slice(0, 5)
    .map((s) => [bar(s.strength, percent(s.strength)), s.fact]);
  return h(
    "details",
    { open: isOpen },
    h("summary", null, `Predicting ${name}`),
    warning && notice("warn", warning),
    muted(`Judged on ${count(rows)} rows, each left out of its own prediction.`),
    grid(["Measure", "Model", "A guess"], measures, [null, "number", "number"]),
    strongest.length &&
      grid(["Uncertainty removed", "What separates its values"], strongest, [null, "prose"]),
  );
}

function evaluation({ embeddings, predictions, notices }) {
  const share = (value) => bar(value, percent(value));
  return [
    embeddings && [
      h(
        "p",
        null,
        "Similar rows recover ",
        h("b", null, percent(embeddings.accuracy)),
        ` of hidden cells, against ${percent(embeddings.baseline)} for the commonest value.`,
      ),
      h(
        "details",
        null,
        h("summary", null, "By column"),
        grid(
          ["Column", "Recovered", "Commonest value"],
          embeddings.columns.map((c) => [c.column, share(c.accuracy), share(c.baseline)]),
        ),
      ),
    ],
    predictions.map((each) => prediction(each, predictions.length === 1)),
    notices.map((each) => muted(each)),
  ];
}

function buckets(found) {
  const columns = Map.groupBy(records(found), (each) => each.column);
  if (!columns.size) return muted("This version has no numeric columns.");
  const place = h("div");
  const list = (name) => {
    const most = Math.max(...columns.get(name).map((each) => each.rows));
    const lines = columns.get(name).map((b) => [b.bucket, bar(b.rows / most, count(b.rows))]);
    return show(place, grid(["Bucket", "Rows"], lines));
  };
  const names = [...columns.keys()];
  const onchange = (event) => list(event.target.value);
  return [
    muted("Numbers in one bucket count as equal."),
    row(select("column", names, null, { onchange, "aria-label": "Numeric column" })),
    list(names[0]),
  ];
}

export default async function model(context) {
  const { table, state, params } = context;
  const [versions, running] = await Promise.all([
    call(objectPath(table, "versions")),
    runningTask(table, ["train", "refresh"]),
  ]);
  if (!versions.length) return empty("This model has no version that you may see");
  versions.sort((a, b) => b.version - a.version);
  const version = Number(params.get("version") ?? state.version ?? versions[0].version);
  const [progress, problems] = [h("div", { class: "stack" }), h("div")];
  const watch = (id) => show(progress, followTraining(id, table, redraw));
  if (running) watch(running.id);
  else if (state.job_id) show(progress, jobNotice(state));
  const refresh = async () => {
    remember("model", { table });
    watch((await call(objectPath(table, "refresh"), { method: "POST" })).id);
  };
  const part = (path) => call(objectPath(table, path), { params: { version } });
  return [
    state.problem && notice("warn", `${capital(state.status)}: ${state.problem}`, state.remedy),
    progress,
    card(
      null,
      row(
        h("h2", null, "Versions"),
        state.is_owner && state.version && action("Refresh", problems, refresh),
      ),
      muted("A refresh learns new values and rows, and keeps the meaning of the old ones."),
      problems,
      grid(
        ["Version", "Trained", "Rows", "Values", "Size", "Actions"],
        versions.map((each) => versionLine(each, context, version, problems)),
        [null, null, "number", "number", "number"],
      ),
    ),
    h(
      "div",
      { class: "columns" },
      card(
        `How good version ${version} is`,
        loading("Judging it", async () => evaluation(await part("evaluation"))),
      ),
      card(
        "Buckets",
        loading("Reading them", async () => buckets(await part("buckets"))),
      ),
    ),
  ];
}
