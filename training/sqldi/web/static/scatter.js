// Named points in two dimensions, to pan and zoom by pointer or keyboard.

import { button, h, show, svg } from "./dom.js";

const MARGIN = 30;
const STEP = 1.5;
const MOST_ZOOM = 200;
const MOST_LABELS = 120;
const [LETTER_WIDTH, LINE_HEIGHT, LONGEST_LABEL] = [7, 14, 20];
const PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function scaleOf(numbers) {
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  return (number) => (high > low ? (number - low) / (high - low) - 0.5 : 0);
}

export class Scatter {
  /** Each point has a `name`, an `x` and a `y`. */
  constructor(points, onChoose) {
    const [x, y] = [scaleOf(points.map((p) => p.x)), scaleOf(points.map((p) => p.y))];
    this.points = points.map((point) => ({
      name: point.name,
      x: x(point.x),
      y: y(point.y),
      dot: svg(
        "circle",
        { r: 4.5, onclick: () => onChoose(point.name) },
        svg("title", null, point.name),
      ),
    }));
    this.view = { x: 0, y: 0, zoom: 1 };
    this.labels = svg("g");
    const label = "Map of the values. Arrow keys move it, and + and - zoom.";
    this.canvas = svg(
      "svg",
      { tabindex: 0, role: "img", "aria-label": label },
      this.points.map((p) => p.dot),
      this.labels,
    );
    this.element = h(
      "div",
      { class: "scatter" },
      this.canvas,
      h(
        "div",
        { class: "zoom" },
        button("+", () => this.zoom(STEP), { "aria-label": "Zoom in" }),
        button("−", () => this.zoom(1 / STEP), { "aria-label": "Zoom out" }),
        button("Fit", () => this.zoom(0)),
      ),
    );
    this.listen();
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  listen() {
    this.canvas.addEventListener("pointermove", (event) => {
      if (event.buttons) this.pan(event.movementX, event.movementY);
    });
    this.canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const { left, top, width, height } = this.canvas.getBoundingClientRect();
      const [x, y] = [event.clientX - left - width / 2, event.clientY - top - height / 2];
      this.zoom(STEP ** (-event.deltaY / 200), x, y);
    });
    this.canvas.addEventListener("keydown", (event) => {
      if (event.key in PANS) this.pan(...PANS[event.key].map((way) => way * 40));
      else if ("+=-".includes(event.key) && !event.ctrlKey)
        this.zoom(event.key === "-" ? 1 / STEP : STEP);
      else return;
      event.preventDefault();
    });
  }

  /** The pixels that the whole map takes at this zoom. */
  get extent() {
    const { clientWidth, clientHeight } = this.canvas;
    return [clientWidth, clientHeight].map((side) => (side - 2 * MARGIN) * this.view.zoom);
  }

  shift(x, y) {
    const within = (number) => Math.min(Math.max(number, -0.5), 0.5);
    this.view.x = within(this.view.x - x / this.extent[0]);
    this.view.y = within(this.view.y - y / this.extent[1]);
  }

  pan(x, y) {
    this.shift(x, y);
    this.draw();
  }

  /** What lies `x` and `y` pixels from the middle stays in its place. */
  zoom(factor, x = 0, y = 0) {
    this.shift(-x, -y);
    this.view.zoom = Math.min(Math.max(this.view.zoom * factor, 1), MOST_ZOOM);
    this.shift(x, y);
    if (this.view.zoom === 1) this.view = { x: 0, y: 0, zoom: 1 };
    this.draw();
  }

  /** Return whether the name is on the map. */
  choose(name, shouldCentre) {
    this.chosen?.dot.classList.remove("chosen");
    this.chosen = this.points.find((point) => point.name === name);
    if (!this.chosen) return false;
    this.chosen.dot.classList.add("chosen");
    this.labels.before(this.chosen.dot);
    if (shouldCentre)
      this.view = { x: this.chosen.x, y: this.chosen.y, zoom: Math.max(this.view.zoom, 2) };
    this.draw();
    return true;
  }

  colour(segments) {
    for (const { name, dot } of this.points) dot.dataset.segment = (segments.get(name) ?? 0) % 10;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const [across, down] = this.extent;
    const labelled = [];
    for (const point of new Set([this.chosen, ...this.points].filter(Boolean))) {
      const x = width / 2 + (point.x - this.view.x) * across;
      const y = height / 2 + (point.y - this.view.y) * down;
      point.dot.setAttribute("cx", x);
      point.dot.setAttribute("cy", y);
      const text = point.name.slice(0, LONGEST_LABEL);
      const end = x + (text.length + 2) * LETTER_WIDTH;
      const covers = (other) =>
        Math.abs(other.y - y) < LINE_HEIGHT && other.x < end && x < other.end;
      const fits = x > 0 && end < width && y > 0 && y < height;
      // Many long labels would hide the points.
      const hasRoom =
        labelled.length < (MOST_LABELS / Math.max(text.length / 3, 1)) * Math.min(width / 800, 1);
      if (fits && hasRoom && !labelled.some(covers)) labelled.push({ x, y, end, text });
    }
    show(
      this.labels,
      labelled.map(({ x, y, text }) => svg("text", { x: x + 8, y: y + 4 }, text)),
    );
  }
}
