// The timeline's section: its elements, and when they are drawn.

import { wholeNames } from "../data.js";
import { button, cleared, element, notice, section } from "../dom.js";
import { count, duration, elided, moment } from "../format.js";
import { searchField } from "../search.js";
import { describeBlock, describePoint } from "./describe.js";
import { HELP, goTo, navigateByKeys, navigateByOverview, navigateByPointer } from "./input.js";
import { TimelineModel } from "./model.js";
import { Overview } from "./overview.js";
import { TimelineRenderer } from "./render.js";
import { paletteFor } from "./palette.js";
import { AXIS_HEIGHT, TimelineView } from "./view.js";

/**
 * @import { TimelineData } from "../data.js"
 * @import { Block } from "./model.js"
 */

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
 * Offers a tooltip on some canvases. Gives the function that brings it up to date, since what lies
 * under a resting pointer changes with the view.
 * @param {HTMLElement} tip
 * @param {[HTMLElement, (x: number, y: number) => string[]][]} targets
 */
function offerTooltip(tip, targets) {
  let pointer = /** @type {PointerEvent | null} */ (null);
  const update = () => {
    const { clientX: x, clientY: y } = pointer ?? { clientX: -1, clientY: -1 };
    const under = pointer?.buttons === 0 ? document.elementFromPoint(x, y) : null;
    const [target, describe] = targets.find(([canvas]) => canvas === under) ?? [];
    const box = target?.getBoundingClientRect();
    const lines = box && describe ? describe(x - box.left, y - box.top) : [];
    tip.replaceChildren(...paragraphs(lines, 240));
    tip.hidden = !lines.length;
    const { clientWidth, clientHeight } = document.documentElement;
    const fitsBelow = y + 18 + tip.offsetHeight < clientHeight;
    tip.style.left = `${Math.min(x + 12, clientWidth - tip.offsetWidth - 4)}px`;
    tip.style.top = `${y + (fitsBelow ? 18 : -tip.offsetHeight - 8)}px`;
  };
  /** @param {PointerEvent} event */
  const follow = (event) => {
    pointer = event.type === "pointerleave" ? null : event;
    update();
  };
  for (const [canvas] of targets) {
    canvas.addEventListener("pointermove", follow);
    canvas.addEventListener("pointerleave", follow);
  }
  addEventListener("scroll", update, { passive: true });
  return update;
}

/**
 * Finds the times between which the devices did nearly all of their work, if they did any.
 * @param {TimelineData} source
 */
function busyPart({ bands, start, end }) {
  const load = (bands[0]?.load ?? []).map((_, bin) => bands.reduce((sum, band) => sum + band.load[bin], 0));
  let sum = 0;
  const sums = load.map((part) => (sum += part));
  const bins = [sums.findIndex((it) => it > 0.005 * sum), sums.findIndex((it) => it >= 0.995 * sum) + 1];
  const [from, to] = bins.map((bin) => start + ((end - start) * bin) / load.length);
  return sum > 0 ? { from: from - (to - from) / 20, to: to + (to - from) / 20 } : null;
}

/**
 * @param {TimelineView} view
 * @param {{inView: number, drawn: number, messages: number}} flows
 */
function describeView({ from, to, model, showsFlows }, { inView, drawn, messages }) {
  const step = (to - from) / 100;
  const range = `${duration(to - from)}, from ${moment(from, step, to)} to ${moment(to, step)}`;
  const some = drawn < inView ? `${count(drawn)} of ` : "";
  const arrows = model.flows.length && `${some}${count(inView)} ${inView === 1 ? "arrow" : "arrows"}`;
  const sent = model.messages.length && `${count(messages)} ${messages === 1 ? "message" : "messages"}`;
  return [range, ...(showsFlows ? [arrows, sent] : [])].filter(Boolean).join(" · ");
}

/** @param {TimelineView} view */
function controls(view) {
  const checkbox = element("input", { type: "checkbox", checked: "" });
  checkbox.addEventListener("change", () => {
    view.showsFlows = checkbox.checked;
    view.changed();
  });
  return [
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
    const flows = new TimelineRenderer(cleared(canvas), view, palette).render();
    status.textContent = describeView(view, flows);
    command.textContent = commandFor(view);
    updateTooltip();
    if (described === view.selected) return;
    described = view.selected;
    const lines = described ? describeBlock(model, described) : [];
    details.replaceChildren(...paragraphs([...lines, wholeNames.get(lines[0]) ?? ""].filter((it, at) => it || !at), 400));
    details.hidden = !described;
  }

  navigateByPointer(view, canvas, scroller);
  navigateByOverview(view, overview);
  const updateTooltip = offerTooltip(tip, [
    [canvas, (x, y) => describePoint(view, x, y)],
    [overview.canvas, (x, y) => overview.describe(x, y)],
  ]);
  scroller.addEventListener("scroll", view.changed);
  new ResizeObserver(view.changed).observe(scroller);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    palette = paletteFor(model);
    view.changed();
  });

  const search = searchField("Highlight", (test) => {
    view.isHighlighted = model.labels.map(({ name }) => test?.(name) ?? true);
    view.changed();
    return test ? model.blocksWith(view.isHighlighted).length : 0;
  });
  const tools = [...search.elements, ...controls(view)];
  const foot = element("div", { class: "under quiet" }, legend(model), status);
  const card = element("div", { class: "card" }, overview.canvas, scroller, foot, details);
  const help = element("p", { class: "foot quiet" }, HELP);
  const notices = source.notices.map(notice);
  if (model.rows.some(({ resolution }) => resolution > 0)) {
    notices.push(element("p", { class: "foot quiet" }, "A page for what is in view:", command));
  }
  const whole = section("timeline", "Timeline", tools, card, ...notices, help, tip);
  // A click on the strip then leaves the focus in the section.
  whole.tabIndex = -1;
  navigateByKeys(view, scroller, whole);
  const busy = source.is_part ? null : busyPart(source);
  if (busy) view.show(busy.from, busy.to);

  /** @type {(from: number, to: number) => void} */
  const reveal = (from, to) => {
    view.select(null);
    view.marked = [from, to];
    view.frame(from, to);
    scroller.focus({ preventScroll: true });
    whole.scrollIntoView({ block: "nearest" });
  };
  const drawnNames = new Set(model.labels.map(({ name }) => name));
  /** @param {string} name */
  const showVisits = (name) => {
    search.findExactly(name);
    const length = (/** @type {Block} */ { row, index }) => row.ends[index] - row.starts[index];
    const longest = model.blocksWith(view.isHighlighted).reduce((a, b) => (length(b) > length(a) ? b : a));
    const start = longest.row.starts[longest.index];
    reveal(start - 4 * length(longest), start + 5 * length(longest));
    goTo(view, scroller, longest);
  };
  const lead = (/** @type {string} */ name) => (drawnNames.has(name) ? () => showVisits(name) : undefined);
  return { section: whole, reveal, lead };
}
