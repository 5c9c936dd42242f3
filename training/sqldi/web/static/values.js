// Fields that choose values: by name, completed as one types, or by a condition.

import { call, objectPath } from "./api.js";
import { field, h, input, show } from "./dom.js";

const PAUSE_MS = 150;
let fields = 0;

export function valueInput(table, column, value, attributes) {
  const list = h("datalist", { id: `values-${fields++}` });
  let timer;
  const complete = async () => {
    const text = control.value;
    const params = { column, text };
    // Asking the question itself will show what is wrong.
    const found = await call(objectPath(table, "values"), { params }).catch(() => []);
    if (text !== control.value) return;
    show(
      list,
      found.map((each) => h("option", { value: each })),
    );
  };
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(complete, PAUSE_MS);
  };
  const control = input("value", value, {
    list: list.id,
    oninput: soon,
    onfocus: soon,
    placeholder: "Type to search",
    ...attributes,
  });
  return [control, list];
}

export const conditionField = (params) =>
  field(
    "Only rows where",
    input("where", params.get("where"), { placeholder: "a condition in SQL" }),
  );
