// What part of the timeline is on the screen, and what the user has picked in it.

/** @import { Flow, Block, Message, TimelineModel } from "./model.js" */

export const AXIS_HEIGHT = 24;
/** The shortest time that the view can zoom in to, in nanoseconds. */
const SHORTEST_VIEW = 50;

export class TimelineView {
  /** The view's size and scroll position are in pixels. */
  width = 1;
  height = 1;
  scroll = 0;
  showsFlows = true;
  /** @type {Block | null} */
  selected = null;
  /** @type {Flow[]} */
  selectedFlows = [];
  /** @type {Message[]} */
  selectedMessages = [];
  /** @type {[number, number] | null} A time range that is highlighted. */
  marked = null;

  /**
   * @param {TimelineModel} model
   * @param {number} start
   * @param {number} end
   * @param {() => void} changed
   */
  constructor(model, start, end, changed) {
    this.model = model;
    this.start = this.from = start;
    this.end = this.to = end;
    this.changed = changed;
    /** Whether each label is highlighted. */
    this.isHighlighted = model.labels.map(() => true);
  }

  /** The width of the names at the left. */
  get gutter() {
    return Math.round(Math.min(190, 0.28 * this.width));
  }

  get nanosPerPixel() {
    return (this.to - this.from) / Math.max(1, this.width - this.gutter);
  }

  /** @param {number} time */
  x(time) {
    return this.gutter + (time - this.from) / this.nanosPerPixel;
  }

  /** @param {number} x */
  time(x) {
    return this.from + (x - this.gutter) * this.nanosPerPixel;
  }

  /** @param {number} top A height in the model. */
  y(top) {
    return AXIS_HEIGHT + top - this.scroll;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW), this.end - this.start);
    this.from = Math.max(this.start, Math.min((from + to - length) / 2, this.end - length));
    this.to = this.from + length;
    this.changed();
  }

  /**
   * Shows a time range with some room on both sides.
   * @param {number} from
   * @param {number} to
   */
  frame(from, to) {
    this.show(from - (to - from) / 4, to + (to - from) / 4);
  }

  /**
   * @param {number} factor A factor above 1 zooms in.
   * @param {number} pivot The time that stays in its place.
   */
  zoom(factor, pivot = this.#focus()) {
    const by = Math.min(factor, (this.to - this.from) / SHORTEST_VIEW);
    this.show(pivot - (pivot - this.from) / by, pivot + (this.to - pivot) / by);
  }

  /** @param {number} nanos */
  pan(nanos) {
    this.show(this.from + nanos, this.to + nanos);
  }

  /** @param {Block | null} block */
  select(block) {
    this.selected = block;
    this.selectedFlows = block ? this.model.linksAt(this.model.flows, block) : [];
    this.selectedMessages = block ? this.model.linksAt(this.model.messages, block) : [];
    this.marked = null;
    this.changed();
  }

  /** Gives the start of the selected block if that is in view, or else the middle. */
  #focus() {
    const start = this.selected?.row.starts[this.selected.index] ?? -1;
    return this.from <= start && start <= this.to ? start : (this.from + this.to) / 2;
  }
}
