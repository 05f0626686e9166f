// The timeline's section: its elements, and when they are drawn.

import { button, cleared, element, notice, searchField, section } from "../dom.js";
import { count, duration, elided, moment } from "../format.js";
import { describeBlock, describePoint } from "./describe.js";
import { HELP, navigateByKeys, navigateByOverview, navigateByPointer } from "./input.js";
import { TimelineModel } from "./model.js";
import { Overview } from "./overview.js";
import { TimelineRenderer } from "./render.js";
import { paletteFor } from "./palette.js";
import { AXIS_HEIGHT, TimelineView } from "./view.js";

/** @import { TimelineData } from "../data.js" */

const CATEGORIES = [
  ["kernel", "Kernel"],
  ["copy", "Copy"],
  ["command", "Other command"],
  ["call", "API call"],
  ["function", "Function"],
  ["region", "Region"],
  ["caller", "Caller"],
  ["measurement", "Measurement"],
];

/**
 * @param {string[]} lines
 * @param {number} width
 */
function paragraphs(lines, width) {
  return lines.map((line, at) => element(at ? "span" : "strong", {}, elided(line, width)));
}

/**
 * @param {HTMLElement} target
 * @param {HTMLElement} tip
 * @param {(x: number, y: number) => string[]} describe
 */
function offerTooltip(target, tip, describe) {
  target.addEventListener("pointermove", (event) => {
    const lines = event.buttons ? [] : describe(event.offsetX, event.offsetY);
    tip.replaceChildren(...paragraphs(lines, 240));
    tip.hidden = !lines.length;
    const { clientWidth, clientHeight } = document.documentElement;
    const fitsBelow = event.clientY + 18 + tip.offsetHeight < clientHeight;
    tip.style.left = `${Math.min(event.clientX + 12, clientWidth - tip.offsetWidth - 4)}px`;
    tip.style.top = `${event.clientY + (fitsBelow ? 18 : -tip.offsetHeight - 8)}px`;
  });
  for (const type of ["pointerleave", "wheel"]) {
    target.addEventListener(type, () => (tip.hidden = true), { passive: true });
  }
}

/**
 * @param {TimelineView} view
 * @param {{inView: number, drawn: number}} flows
 */
function describeView({ from, to, model, showsFlows }, { inView, drawn }) {
  const step = (to - from) / 100;
  const range = `${duration(to - from)}, from ${moment(from, step, to)} to ${moment(to, step)}`;
  if (!showsFlows || !model.flows.length) return range;
  const some = drawn < inView ? `${count(drawn)} of ` : "";
  return `${range} · ${some}${count(inView)} ${inView === 1 ? "arrow" : "arrows"}`;
}

/**
 * @param {TimelineView} view
 * @param {(text: string) => void} find
 */
function controls(view, find) {
  const checkbox = element("input", { type: "checkbox", checked: "" });
  checkbox.addEventListener("change", () => {
    view.showsFlows = checkbox.checked;
    view.changed();
  });
  return [
    searchField("Highlight", find),
    element("label", {}, checkbox, "Arrows"),
    button("−", () => view.zoom(0.5), { "aria-label": "Zoom out" }),
    button("+", () => view.zoom(2), { "aria-label": "Zoom in" }),
    button("All", () => view.show(view.start, view.end)),
  ];
}

/** @param {TimelineView} view */
function commandFor({ from, to }) {
  const digits = Math.min(9, Math.max(0, 11 - Math.floor(Math.log10(to - from))));
  const [first, last] = [from, to].map((time) => (time / 1e9).toFixed(digits));
  return `zescore report --html --from ${first} --to ${last} DIR`;
}

/** @param {TimelineModel} model */
function legend({ labels }) {
  const used = new Set(labels.map(({ category }) => category));
  const entries = CATEGORIES.filter(([category]) => used.has(category)).map(([category, name]) =>
    element("span", {}, element("span", { class: `mark ${category}` }), name),
  );
  return element("span", { class: "legend" }, ...entries);
}

/** @param {TimelineData} source */
export function timeline(source) {
  const model = new TimelineModel(source);
  let request = 0;
  const view = new TimelineView(model, source.start, source.end, () => {
    request ||= requestAnimationFrame(draw);
  });
  const overview = new Overview(source.bands, view);
  let palette = paletteFor(model);
  let isHighlighted = model.labels.map(() => true);
  let described = view.selected;

  const canvas = element("canvas", { class: "tracks" });
  const room = element("div", {}, canvas);
  room.style.height = `${AXIS_HEIGHT + model.height}px`;
  const access = { tabindex: "0", role: "application", "aria-label": `Timeline. ${HELP}` };
  const scroller = element("div", { class: "scroller", ...access }, room);
  const status = element("span", { class: "status" });
  const command = element("code");
  const details = element("div", { class: "details", "aria-live": "polite", hidden: "" });
  const tip = element("div", { class: "tooltip", role: "tooltip", hidden: "" });

  function draw() {
    request = 0;
    [view.width, view.height] = [scroller.clientWidth, scroller.clientHeight];
    view.scroll = scroller.scrollTop;
    canvas.style.height = `${view.height}px`;
    overview.canvas.style.width = `${view.width}px`;
    overview.render(palette);
    const flows = new TimelineRenderer(cleared(canvas), view, palette, isHighlighted).render();
    status.textContent = describeView(view, flows);
    command.textContent = commandFor(view);
    if (described === view.selected) return;
    described = view.selected;
    details.replaceChildren(...paragraphs(described ? describeBlock(model, described) : [], 1000));
    details.hidden = !described;
  }

  navigateByPointer(view, canvas, scroller);
  navigateByKeys(view, scroller);
  navigateByOverview(view, overview);
  offerTooltip(canvas, tip, (x, y) => describePoint(view, x, y));
  offerTooltip(overview.canvas, tip, (x, y) => overview.describe(x, y));
  scroller.addEventListener("scroll", view.changed);
  new ResizeObserver(view.changed).observe(scroller);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    palette = paletteFor(model);
    view.changed();
  });

  const tools = controls(view, (text) => {
    isHighlighted = model.labels.map(({ name }) => name.toLowerCase().includes(text));
    view.changed();
  });
  const foot = element("div", { class: "under quiet" }, legend(model), status);
  const card = element("div", { class: "card" }, overview.canvas, scroller, foot, details);
  const help = element("p", { class: "foot quiet" }, HELP);
  const notices = source.notices.map(notice);
  if (model.rows.some(({ resolution }) => resolution > 0)) {
    notices.push(element("p", { class: "foot quiet" }, "A page for what is in view:", command));
  }
  const whole = section("timeline", "Timeline", tools, card, ...notices, help, tip);

  /** @type {(from: number, to: number) => void} */
  const reveal = (from, to) => {
    view.select(null);
    view.marked = [from, to];
    view.frame(from, to);
    scroller.focus({ preventScroll: true });
    whole.scrollIntoView({ block: "nearest" });
  };
  return { section: whole, reveal };
}
