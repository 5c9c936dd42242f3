// The tables and views, with the state of their models.

import { address, call, remember } from "../api.js";
import { card, empty, form, h, input, load, muted, row, table } from "../dom.js";
import { count, moment, percent } from "../format.js";
import { stateBadge } from "../state.js";

const PAGE_SIZE = 100;
const HEADERS = ["Name", "Kind", "Rows", "Model", "Trained", "Changed since", "Needs attention"];

function line(state) {
  const target = address(state.version ? "ask" : "enable", { table: state.name });
  return [
    h("a", { href: target, class: "name" }, state.name),
    state.kind,
    count(state.rows),
    stateBadge(state),
    moment(state.trained_at),
    state.changed_share != null && percent(state.changed_share),
    state.problem,
  ];
}

async function listing(search, offset) {
  const found = await call("objects", { params: { search, offset, k: PAGE_SIZE + 1 } });
  if (!found.length) {
    return search
      ? empty("No table or view has that in its name")
      : empty("There are no tables yet", muted("Add a CSV, Excel or Parquet file to begin."));
  }
  const turn = (label, by) =>
    h("a", { class: "button", href: address("objects", { search, offset: offset + by }) }, label);
  const styles = [null, null, "number", null, null, "number", "prose"];
  return [
    card(null, table(HEADERS, found.slice(0, PAGE_SIZE).map(line), styles)),
    row(
      offset > 0 && turn("Previous", -PAGE_SIZE),
      found.length > PAGE_SIZE && turn("Next", PAGE_SIZE),
    ),
  ];
}

export default function objects({ params }) {
  const place = h("div", { class: "stack" });
  const list = (search, offset) => load(place, "Listing", () => listing(search, offset));
  const find = (data) => {
    remember("objects", { search: data.get("search") });
    list(data.get("search"), 0);
  };
  const search = input("search", params.get("search"), {
    type: "search",
    placeholder: "Name",
    "aria-label": "Find a table or view",
  });
  list(params.get("search"), Number(params.get("offset")));
  return [
    row(
      h("h1", { class: "grow" }, "Objects"),
      form(find, row(search, h("button", null, "Find"))),
      h("a", { class: "button primary", href: address("add") }, "Add a file"),
    ),
    place,
  ];
}
