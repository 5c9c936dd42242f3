// Draws the page that the address names.

import { address, call } from "./api.js";
import { empty, h, load, row, show, tabs } from "./dom.js";
import { count } from "./format.js";
import add from "./pages/add.js";
import ask from "./pages/ask.js";
import clean from "./pages/clean.js";
import enable from "./pages/enable.js";
import map from "./pages/map.js";
import model from "./pages/model.js";
import objects from "./pages/objects.js";
import performance from "./pages/performance.js";
import sql from "./pages/sql.js";
import { describe, stateBadge } from "./state.js";

const PAGES = new Map([
  ["objects", ["Objects", objects]],
  ["add", ["Add a file", add]],
  ["sql", ["SQL", sql]],
  ["performance", ["Performance", performance]],
]);
const OBJECT_PAGES = new Map([
  ["enable", ["Enable", enable]],
  ["model", ["Model", model]],
  ["ask", ["Ask", ask]],
  ["map", ["Map", map]],
  ["clean", ["Clean", clean]],
]);
const main = document.querySelector("main");

function heading({ name, kind, rows, version, ...state }) {
  const facts = [kind, rows != null && `${count(rows)} rows`, version && `version ${version}`];
  return [
    h("h1", null, name),
    stateBadge(state),
    h("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
  ];
}

async function objectPage(page, params) {
  const details = await describe(params.get("table"));
  const table = details.state.name;
  const top = row(heading(details.state));
  const changed = async () => show(top, heading((await describe(table)).state));
  const links = [...OBJECT_PAGES].map(([name, [title]]) => [
    title,
    address(name, { table }),
    name === page,
  ]);
  const needsModel =
    page === "model"
      ? !details.state.has_model
      : ["ask", "map"].includes(page) && !details.trained_columns.length;
  const content = needsModel
    ? withoutModel(details.state)
    : await OBJECT_PAGES.get(page)[1]({ ...details, table, params, changed });
  return [top, tabs("This object", "tabs", links), content];
}

function withoutModel({ name: table, has_model, status, problem }) {
  const link = (page, label) =>
    h("a", { class: "button primary", href: address(page, { table }) }, label);
  if (!has_model) return empty("This object has no model yet", link("enable", "Enable AI queries"));
  if (problem && status !== "stale")
    return empty(
      "Its model cannot answer",
      h("p", null, problem),
      link("model", "See its versions"),
    );
  return empty("You may not use this model", h("p", null, "Ask its owner for SELECT, or a share."));
}

function draw() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const [page, params] = [name || "objects", new URLSearchParams(query)];
  const isOfObject = OBJECT_PAGES.has(page) && params.has("table");
  const [title, make] = (isOfObject ? OBJECT_PAGES : PAGES).get(page) ?? ["No such page"];
  document.title = [title, isOfObject && params.get("table"), "sqldi"].filter(Boolean).join(" · ");
  const section = isOfObject || page === "add" ? "objects" : page;
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.hash === address(section) ? "page" : null;
  }
  load(main, "Loading", () => {
    if (!make) return empty(title, h("a", { href: address("objects") }, "Go to the objects"));
    return isOfObject ? objectPage(page, params) : make({ params });
  });
}

// The token has become a cookie, and should stay out of bookmarks and screenshots.
history.replaceState(history.state, "", `/${location.hash}`);
document.querySelector("#skip").addEventListener("click", () => main.focus());
window.addEventListener("hashchange", () => {
  draw();
  main.focus({ preventScroll: true });
});
draw();
call("database").then(({ description }) => show(document.querySelector("#database"), description));
