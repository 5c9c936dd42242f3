// How an object's model is doing.

import { address, call, objectPath, redraw } from "./api.js";
import { action, badge, code, h, notice, row } from "./dom.js";
import { percent } from "./format.js";
import { follow } from "./tasks.js";

const TONES = { ok: "good", stale: "warn", broken: "bad", failed: "bad" };

export function stateBadge(state) {
  if (state.job_state === "queued") return badge("queued", "busy");
  if (state.job_state) return badge(`working, ${percent((state.job_percent ?? 0) / 100)}`, "busy");
  if (!state.status) return badge(state.has_model ? "no access" : "no model");
  return badge(state.status === "ok" ? "ready" : state.status, TONES[state.status] ?? "warn");
}

/** For a job that a worker or a command runs. */
export function jobNotice({ job_id, job_state, is_owner }) {
  const problems = h("div");
  const cancel = async () => {
    await call(`jobs/${job_id}/cancel`, { method: "POST" });
    redraw();
  };
  const controls = row(
    action("Look again", problems, redraw),
    is_owner && action("Cancel", problems, cancel),
  );
  return notice("plain", `Job ${job_id} of this object is ${job_state}.`, controls, problems);
}

export const followTraining = (id, table, then) =>
  follow(id, `Training ${table}`, async (path) => {
    const { headline, notes, sql } = await call(path);
    then();
    return notice(
      "good",
      headline,
      ...notes,
      sql && code(sql),
      row(
        h("a", { class: "button primary", href: address("ask", { table }) }, "Ask a question"),
        h("a", { class: "button", href: address("model", { table }) }, "See the model"),
      ),
    );
  });

export const describe = (table) => call(objectPath(table));
