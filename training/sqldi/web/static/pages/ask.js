// Questions to the deployed model.

import { answer } from "../answer.js";
import { address, mayRun, objectPath, remember } from "../api.js";
import {
  button,
  card,
  empty,
  field,
  form,
  h,
  input,
  load,
  muted,
  row,
  select,
  show,
  submit,
  tabs,
} from "../dom.js";
import { capital } from "../format.js";
import { conditionField, valueInput } from "../values.js";

// What each asks, the labels of its values, and the label of a second column.
const QUESTIONS = new Map([
  ["similar", ["Which values are most like this one?", ["Value"], "Among"]],
  ["dissimilar", ["Which values are least like this one?", ["Value"], "Among"]],
  ["cluster", ["What belongs with these?", ["Value", "Value 2", "Value 3"]]],
  ["analogy", ["A is to B as C is to what?", ["A", "B", "C"], "Column of B and the answers"]],
  ["outliers", ["Which values are the least typical?", []]],
  ["predict", ["What is this cell likely to be, and why?"]],
  [
    "recommend",
    [
      "What should be offered next? Where both columns are the same, the values are a basket.",
      ["Value"],
      "Recommend",
    ],
  ],
]);

function rankingFields(question, { table, trained_columns }, params) {
  const [, labels, amongLabel] = QUESTIONS.get(question);
  const isOffer = question === "recommend";
  const usable = trained_columns.filter((each) => isOffer || !each.is_related);
  const names = usable.map((each) => each.name);
  const labelled = usable.filter((each) => each.kind !== "numeric" && each.values <= 1000);
  const richest = (list) => list.toSorted((a, b) => b.values - a.values)[0]?.name;
  const first = usable.find((each) => each.kind === "key")?.name ?? richest(labelled);
  const second = richest(labelled.filter((each) => each.name !== first));
  const values = h("div", { class: "contents" });
  const column = select("column", names, params.get("column") ?? first, {
    onchange: () => draw([]),
  });
  const amongNames = question.endsWith("similar") ? [["", "the same column"], ...names] : names;
  const among = select(
    "among",
    amongNames,
    params.get("among") ?? (amongNames === names ? second : ""),
    {
      onchange: () => draw([...values.querySelectorAll("input")].map((each) => each.value)),
    },
  );

  function draw(given) {
    const isBasket = isOffer && column.value === among.value;
    const least = isBasket ? QUESTIONS.get("cluster")[1] : labels;
    const takesMore = isBasket || question === "cluster";
    const length = Math.max(least.length, takesMore ? given.length : 0);
    const fields = Array.from({ length }, (_, place) => {
      const of = question === "analogy" && place === 1 ? among : column;
      const required = place === 0 || !takesMore;
      return field(
        least[place] ?? `Value ${place + 1}`,
        valueInput(table, of.value, given[place], { required }),
      );
    });
    const more = () => {
      draw([...fields.map((each) => each.control.value), ""]);
      [...values.querySelectorAll("input")].at(-1).focus();
    };
    show(values, fields, takesMore && button("One more", more));
  }

  draw(params.getAll("value"));
  return [
    field("Column", column),
    amongLabel && field(amongLabel, among),
    values,
    !isOffer && conditionField(params),
    field("Answers", input("k", params.get("k") ?? 10, { type: "number", min: 1, max: 1000 })),
  ];
}

function predictionFields({ table, trained_columns }, params) {
  const own = trained_columns.filter((each) => !each.is_related);
  const key = own.find((each) => each.kind === "key");
  const predicted = own.filter((each) => each.is_predicted).map((each) => each.name);
  const cells = own
    .filter((each) => each !== key)
    .map(({ name }) =>
      field(
        name,
        valueInput(table, name, params.get(`cell.${name}`), {
          name: `cell.${name}`,
          placeholder: null,
        }),
      ),
    );
  return [
    field("Column", select("column", predicted, params.get("column"))),
    key &&
      field(`Of the row whose ${key.name} is`, valueInput(table, key.name, params.get("value"))),
    h(
      "details",
      { class: "wide", open: !key || (params.has("column") && !params.has("value")) },
      h("summary", null, key ? "Or of a new row" : "Of this row"),
      h("div", { class: "grid" }, cells),
    ),
  ];
}

function ask(question, table, given) {
  const name = `${table}-${question}`;
  if (question !== "predict") {
    const path = question === "recommend" ? question : `ask/${question}`;
    return answer(objectPath(table, path), { params: given }, name);
  }
  const cells = Object.entries(given).filter(([each]) => each.startsWith("cell."));
  const row = Object.fromEntries(
    cells.map(([each, [value]]) => [each.slice("cell.".length), value]),
  );
  const body = { column: given.column[0], ...(given.value ? { key: given.value[0] } : { row }) };
  return answer(objectPath(table, "predict"), { body }, name);
}

/** Each name that has a value, with all of its values. */
function filled(data) {
  const names = [...new Set(data.keys())].filter((name) => !["table", "question"].includes(name));
  const lists = names.map((name) => [name, data.getAll(name).filter(Boolean)]);
  return Object.fromEntries(lists.filter(([, values]) => values.length));
}

export default function askPage(context) {
  const { table, params, trained_columns } = context;
  const question = QUESTIONS.has(params.get("question")) ? params.get("question") : "similar";
  const links = [...QUESTIONS.keys()].map((each) => [
    capital(each),
    address("ask", { table, question: each }),
    each === question,
  ]);
  const choice = tabs("Question", "pills", [...links, ["SQL", address("sql")]]);
  if (question === "predict" && !trained_columns.some((each) => each.is_predicted)) {
    const link = h(
      "a",
      { class: "button primary", href: address("enable", { table }) },
      "Choose columns",
    );
    return [
      choice,
      empty(
        "This model predicts no column",
        muted("Tick Predict beside one, and train again."),
        link,
      ),
    ];
  }
  const place = h(
    "div",
    { class: "stack" },
    empty("Ask, and the answer appears here", muted("Each line comes with its reasons.")),
  );
  const run = (given) => load(place, "Asking", () => ask(question, table, given));
  const onSubmit = (data) => {
    remember("ask", { table, question, ...filled(data) });
    run(filled(data));
  };
  if (params.has("column") && mayRun(params.getAll("where").join(""))) run(filled(params));
  const fields =
    question === "predict"
      ? predictionFields(context, params)
      : rankingFields(question, context, params);
  return [
    choice,
    card(QUESTIONS.get(question)[0], form(onSubmit, row(fields, submit("Ask")))),
    place,
  ];
}
