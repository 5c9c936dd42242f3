// Following long work, which goes on in the server whether or not a page watches it.

import { call } from "./api.js";
import { action, card, failure, h, notice, row, show } from "./dom.js";
import { percent } from "./format.js";

const POLL_MS = 400;

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

export async function runningTask(table, kinds) {
  const tasks = await call("tasks");
  return tasks.find((t) => t.state === "running" && t.table === table && kinds.includes(t.kind));
}

/** Show a task's progress and then what `done` makes of it, or what `failed` makes of its error. */
export function follow(id, title, done, failed = failure) {
  const path = `tasks/${encodeURIComponent(id)}`;
  const place = h("div", { class: "stack" });
  const [activity, problems] = [h("p", { class: "muted" }, "Starting"), h("div")];
  const progress = h("progress", { "aria-label": title });
  const cancel = action("Cancel", problems, () => call(`${path}/cancel`, { method: "POST" }));

  async function watch() {
    let task = await call(path);
    if (task.state === "running") {
      show(place, card(null, row(h("h2", null, title), cancel), progress, activity, problems));
    }
    while (task.state === "running") {
      progress.value = task.share;
      show(
        activity,
        `${task.activity}, ${percent(task.share)}. It goes on if you leave this page.`,
      );
      await pause(POLL_MS);
      if (!place.isConnected) return null;
      task = await call(path);
    }
    if (task.state === "cancelled") return notice("plain", task.message);
    return task.state === "failed" ? failed(task) : done(`${path}/result`);
  }

  watch()
    .catch(failure)
    .then((content) => show(place, content));
  return place;
}
