// The parts that pages are built from. A string always becomes text, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return show(element, children);
}

/** Replace an element's children, leaving out those that a condition has made falsy. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const h = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const card = (title, ...children) =>
  h("section", { class: "card" }, title && h("h2", null, title), children);

export const row = (...children) => h("div", { class: "row" }, children);
export const muted = (...children) => h("p", { class: "muted" }, children);
export const code = (text) => h("pre", { tabindex: 0 }, text);
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

export const empty = (title, ...advice) =>
  h("div", { class: "empty" }, h("h2", null, title), advice);

export const notice = (tone, title, ...more) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" },
    h("strong", null, title),
    more.map((each) => (typeof each === "string" ? h("p", null, each) : each)),
  );

export const failure = (error, ...more) => notice("bad", error.message, error.hint, ...more);

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const submit = (label) => h("button", { type: "submit", class: "primary" }, label);

export const field = (label, control) =>
  h("label", { class: "field" }, h("span", null, label), control);

export const input = (name, value, attributes) =>
  h("input", { name, value, autocomplete: "off", ...attributes });

export const checkbox = (label, name, checked) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", name, checked }), label);

/** Each choice is a value, or a value and its label. */
export const select = (name, choices, chosen, attributes) =>
  h(
    "select",
    { name, ...attributes },
    choices
      .map((each) => (Array.isArray(each) ? each : [each, each]))
      .map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

export function form(onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(new FormData(event.target));
  };
  return h("form", { onsubmit }, children);
}

/** Each tab is its label, its address, and whether it is the present one. */
export const tabs = (name, style, entries) =>
  h(
    "nav",
    { class: style, "aria-label": name },
    entries.map(([label, href, isCurrent]) =>
      h("a", { href, "aria-current": isCurrent && "page" }, label),
    ),
  );

/** `styles` has a class for each column that needs one. */
export function table(headers, rows, styles = []) {
  const cells = (tag, each) =>
    h(
      "tr",
      null,
      each.map((cell, place) => h(tag, { class: styles[place] }, cell)),
    );
  const body = rows.map((each) => cells("td", each));
  return h(
    "div",
    { class: "scroll", tabindex: 0 },
    h("table", null, h("thead", null, cells("th", headers)), h("tbody", null, body)),
  );
}

/** A figure beside a bar, whose length is `share` of the whole. */
export function bar(share, text) {
  const filled = h("i", { class: share < 0 && "against" });
  filled.style.width = `${Math.min(Math.abs(share), 1) * 100}%`;
  return h("span", { class: "bar" }, h("span", null, filled), text);
}

const latest = new WeakMap();

/** Show that `make` is at work, and then what it returns, or why it failed. */
export async function load(place, activity, make) {
  const attempt = {};
  latest.set(place, attempt);
  show(place, h("p", { class: "loading", role: "status" }, `${activity}…`));
  let content;
  try {
    content = await make();
  } catch (error) {
    content = failure(
      error,
      button("Try again", () => load(place, activity, make)),
    );
  }
  if (latest.get(place) === attempt) show(place, content);
}

export function loading(activity, make) {
  const place = h("div", { class: "stack" });
  load(place, activity, make);
  return place;
}

/** A button that waits for its action, and shows a failure in `place`. */
export function action(label, place, act, attributes) {
  const onclick = async ({ currentTarget: pressed }) => {
    if (pressed.ariaBusy) return;
    pressed.ariaBusy = "true";
    show(place);
    try {
      await act();
    } catch (error) {
      show(place, failure(error));
    }
    pressed.ariaBusy = null;
  };
  return button(label, onclick, attributes);
}
