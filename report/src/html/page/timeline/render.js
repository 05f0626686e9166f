// Draws the part of the timeline that is in view.

import { data } from "../data.js";
import { elided, moment, quantity } from "../format.js";
import { firstFrom } from "./model.js";
import { AXIS_HEIGHT } from "./view.js";

/**
 * @import { Flow, Message, TimelineLine, Row, Series } from "./model.js"
 * @import { Palette } from "./palette.js"
 * @import { TimelineView } from "./view.js"
 */

/** The least distance between two ticks of the axis, in pixels. */
const TICK_SPACING = 110;
/** The least distance between the arrows of two flows, in pixels. */
const ARROW_SPACING = 24;
/** A block of fewer pixels than this has no caption. */
const NARROWEST_NAMED = 28;
/** The opacity of a block or a pixel that is hardly in use. */
const FAINTEST = 0.55;
/** The opacity of a block that is not highlighted. */
const DIMMED = 0.12;

export class TimelineRenderer {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimelineView} view
   * @param {Palette} palette
   */
  constructor(context, view, palette) {
    this.context = context;
    this.view = view;
    this.palette = palette;
    context.font = palette.font;
  }

  /** Draws the view. Gives how many flows and messages are in view, and how many flows there was room for. */
  render() {
    const { context, view } = this;
    const lines = view.model.linesIn(view.scroll, view.scroll + view.height - AXIS_HEIGHT);
    this.#axis();
    this.#clipTo(0);
    for (const line of lines) this.#name(line);
    this.#clipTo(view.gutter);
    for (const line of lines) {
      if (line.type === "row") this.#row(line);
      if (line.type === "series") this.#series(line);
    }
    context.globalAlpha = 1;
    const flows = view.showsFlows ? this.#flows() : { inView: 0, drawn: 0 };
    const messages = view.showsFlows ? this.#messages() : 0;
    this.#selection();
    return { ...flows, messages };
  }

  /** @param {number} left */
  #clipTo(left) {
    this.context.beginPath();
    this.context.rect(left, AXIS_HEIGHT, this.view.width, this.view.height);
    this.context.clip();
  }

  /**
   * @param {string} colour
   * @param {[x: number, y: number, width: number, height: number]} box
   */
  #fill(colour, ...box) {
    this.context.fillStyle = colour;
    this.context.fillRect(...box);
  }

  /**
   * @param {string} colour
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #write(colour, text, x, y, width) {
    // Both ends of a name are worth keeping only if both can be read.
    const cut = (/** @type {number} */ length) =>
      length >= text.length || length > 24 ? elided(text, length) : `${text.slice(0, length - 1)}…`;
    let length = Math.min(text.length, Math.floor(width / 4));
    for (let excess; length > 3 && (excess = this.context.measureText(cut(length)).width / width) > 1; ) {
      length = Math.min(length - 1, Math.floor(length / excess));
    }
    this.context.fillStyle = colour;
    if (length > 5 || length === text.length) this.context.fillText(cut(length), x, y);
  }

  #axis() {
    const { view, palette } = this;
    const least = Math.max(1, TICK_SPACING * view.nanosPerPixel);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
    for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
      const [x, text] = [Math.round(view.x(time)), moment(time, step, view.to)];
      this.#fill(palette.band, x, 6, 1, view.height);
      if (x + 5 + this.context.measureText(text).width > view.width) continue;
      this.#write(palette.quiet, text, x + 5, AXIS_HEIGHT / 2 + 1, Infinity);
    }
    this.#fill(palette.rule, 0, AXIS_HEIGHT - 1, view.width, 1);
    this.#fill(palette.rule, view.gutter - 1, 0, 1, view.height);
  }

  /** @param {TimelineLine} line */
  #name(line) {
    const { context, view, palette } = this;
    const [y, room] = [view.y(line.top), view.gutter - 18];
    if (line.type === "heading") {
      this.#fill(palette.band, 0, y, view.width, line.height);
      context.font = `600 ${palette.font}`;
      this.#write(palette.text, line.name, 12, y + line.height / 2, view.width - 24);
      context.font = palette.font;
    } else if (line.type === "series") {
      const peak = `up to ${quantity(line.high, data.texts[line.data.unit])}`;
      this.#fill(palette.band, 0, y, view.width, 1);
      this.#write(palette.text, line.name, 12, y + 15, room);
      this.#write(palette.quiet, peak, 12, y + 31, room);
    } else if (line.depth === 0) {
      this.#fill(palette.band, 0, y - 4, view.width, 1);
      this.#write(palette.text, line.name, 12, y + line.height / 2, room);
    }
  }

  /**
   * Draws a row. Blocks that share a pixel are drawn once, in the colour of the busiest.
   * @param {Row} row
   */
  #row(row) {
    const { context, view, palette } = this;
    const { starts, ends, labels, busy } = row;
    const [y, height] = [view.y(row.top) + 1, row.height - 2];
    const { gutter, from, to, nanosPerPixel, isHighlighted } = view;
    /** @type {(x: number, width: number, label: number, share: number) => void} */
    const box = (x, width, label, share) => {
      context.globalAlpha = isHighlighted[label] ? FAINTEST + (1 - FAINTEST) * Math.min(1, share) : DIMMED;
      this.#fill(palette.fills[label], x, y, width, height);
    };
    let pixel = { x: -1, label: 0, weight: -1, time: 0 };
    const flush = () => pixel.x >= 0 && box(pixel.x, 1, pixel.label, pixel.time / nanosPerPixel);

    for (let index = firstFrom(row, from); index < starts.length && starts[index] <= to; index++) {
      const [label, length] = [labels[index], ends[index] - starts[index]];
      const left = gutter + Math.max(0, starts[index] - from) / nanosPerPixel;
      const width = gutter + (Math.min(to, ends[index]) - from) / nanosPerPixel - left;
      const time = busy.length ? busy[index] : length;
      if (width >= 1) {
        box(left, width > 4 ? width - 0.5 : width, label, time / length);
        if (view.model.labels[label].isOpen) this.#hatch(left, y, width, height);
        if (width >= NARROWEST_NAMED) this.#caption(row, index, left, width);
        continue;
      }
      if (Math.floor(left) !== pixel.x) {
        flush();
        pixel = { x: Math.floor(left), label, weight: -1, time: 0 };
      }
      const weight = isHighlighted[label] ? time : -1;
      if (weight > pixel.weight) Object.assign(pixel, { label, weight });
      pixel.time += time;
    }
    flush();
  }

  /**
   * Draws stripes over a block that has no end.
   * @param {[x: number, y: number, width: number, height: number]} box
   */
  #hatch(...[x, y, width, height]) {
    const { context } = this;
    context.save();
    context.beginPath();
    context.rect(x, y, width, height);
    context.clip();
    context.beginPath();
    for (let at = x - height; at < x + width; at += 8) {
      context.moveTo(at, y + height);
      context.lineTo(at + height, y);
    }
    [context.strokeStyle, context.lineWidth] = [this.palette.card, 2];
    context.stroke();
    context.restore();
  }

  /**
   * @param {Row} row
   * @param {number} index
   * @param {number} left
   * @param {number} width
   */
  #caption(row, index, left, width) {
    const { name, isOpen } = this.view.model.labelOf({ row, index });
    const text = row.counts[index] > 1 ? `${row.counts[index]} merged` : name + (isOpen ? " (never ended)" : "");
    this.context.globalAlpha = this.view.isHighlighted[row.labels[index]] ? 1 : FAINTEST;
    this.#write(this.palette.text, text, left + 4, this.view.y(row.top) + row.height / 2 + 1, width - 8);
  }

  /**
   * Draws a counter. Each column of pixels shows the mean of its samples, and their peak more faintly.
   * @param {Series} series
   */
  #series(series) {
    const { context, view } = this;
    const { starts, ends, low, high } = series;
    const { means, peaks } = series.data;
    const bottom = view.y(series.top) + series.height - 3;
    const y = (/** @type {number} */ value) =>
      bottom - ((series.height - 8) * (value - low)) / (high - low || 1);
    /** @type {(x: number, value: number, opacity: number) => void} */
    const bar = (x, value, opacity) => {
      context.globalAlpha = opacity;
      // A zero is a thin line, unlike a sample that is missing.
      context.fillRect(x, y(0) + 0.5, 1, y(value) - y(0) - 1);
    };
    context.fillStyle = this.palette.accent;
    for (let x = view.gutter; x < view.width; x++) {
      const [from, to] = [view.time(x), view.time(x + 1)];
      let [time, sum, peak] = [0, 0, -Infinity];
      for (let at = firstFrom(series, from); at < starts.length && starts[at] < to; at++) {
        const part = Math.min(ends[at], to) - Math.max(starts[at], from);
        time += part;
        sum += part * means[at];
        peak = Math.max(peak, peaks[at] ?? means[at]);
      }
      if (time === 0) continue;
      bar(x, peak, 0.2);
      bar(x, sum / time, 0.5);
    }
  }

  /** Draws the flows, thinned out so that each arrow can be followed. */
  #flows() {
    const { view } = this;
    const counts = { inView: 0, drawn: 0 };
    /** @type {Map<Row, number>} */
    const free = new Map();
    const spacing = ARROW_SPACING * view.nanosPerPixel;
    const isSeen = (/** @type {number} */ time) => view.from <= time && time <= view.to;
    const shown = view.model.flows.filter(({ from, to }) => {
      const [start, end] = [from.row.starts[from.index], to.row.starts[to.index]];
      const [top, bottom] = [view.y(from.row.top), view.y(to.row.top)];
      if (!(isSeen(start) || isSeen(end)) || bottom < 0 || top > view.height) return false;
      counts.inView++;
      // Work that lies ahead is spaced by its calls.
      const [row, time] = isSeen(end) ? [to.row, end] : [from.row, start];
      if (time < (free.get(row) ?? 0)) return false;
      // The flatter arrows are, the more they run together.
      free.set(row, time + Math.min(6 * spacing, Math.max(spacing, (end - start) / 6)));
      return true;
    });
    counts.drawn = shown.length;
    this.context.globalAlpha = view.selectedFlows.length ? 0.2 : 0.55;
    for (const flow of shown) this.#arrow(flow, this.palette.arrow, 1);
    this.context.globalAlpha = 1;
    return counts;
  }

  /**
   * @param {Flow} flow
   * @param {string} colour
   * @param {number} thickness
   */
  #arrow({ from, to }, colour, thickness) {
    const { context, view } = this;
    // A canvas draws nothing that is very far out.
    const x = (/** @type {number} */ time) => Math.max(-1e5, Math.min(1e5, view.x(time)));
    const [x0, y0] = [x(from.row.starts[from.index]), view.y(from.row.top) + from.row.height - 2];
    const [x1, y1] = [x(to.row.starts[to.index]), view.y(to.row.top) + 1];
    context.strokeStyle = context.fillStyle = colour;
    context.lineWidth = thickness;
    context.beginPath();
    context.moveTo(x0, y0);
    context.bezierCurveTo(x0, y0 + 14, x1, y1 - 22, x1, y1 - 4);
    context.stroke();
    context.beginPath();
    context.moveTo(x1, y1 + 1);
    context.lineTo(x1 - 2 - thickness, y1 - 5);
    context.lineTo(x1 + 2 + thickness, y1 - 5);
    context.fill();
  }

  /** Draws the messages, thinned out for each pair of rows, and counts those in view. */
  #messages() {
    const { context, view } = this;
    const inView = view.model.messages.filter(({ sent, received }) => sent <= view.to && received >= view.from);
    /** @type {Map<string, number>} */
    const free = new Map();
    context.globalAlpha = view.selectedMessages.length ? 0.2 : 0.7;
    for (const message of inView) {
      const pair = `${message.from.row.top} ${message.to.row.top}`;
      if (message.sent < (free.get(pair) ?? 0)) continue;
      free.set(pair, message.sent + ARROW_SPACING * view.nanosPerPixel);
      this.#message(message, this.palette.accent);
    }
    context.globalAlpha = 1;
    return inView.length;
  }

  /**
   * Draws a line from a send to its receive, which has a dot.
   * @param {Message} message
   * @param {string} colour
   */
  #message({ from, to, sent, received }, colour) {
    const { context, view } = this;
    const [x0, x1] = [sent, received].map((time) => Math.max(-1e5, Math.min(1e5, view.x(time))));
    const [y0, y1] = [from, to].map(({ row }) => view.y(row.top) + row.height / 2);
    context.strokeStyle = context.fillStyle = colour;
    context.lineWidth = 1;
    context.beginPath();
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    context.stroke();
    context.beginPath();
    context.arc(x1, y1, 2.5, 0, 2 * Math.PI);
    context.fill();
  }

  #selection() {
    const { context, view, palette } = this;
    /** @type {(start: number, end: number) => [number, number]} */
    const across = (start, end) => {
      const left = Math.max(-5, view.x(start));
      return [left, Math.max(1, Math.min(view.width + 5, view.x(end)) - left)];
    };
    if (view.marked) {
      const [left, width] = across(...view.marked);
      context.globalAlpha = 0.14;
      this.#fill(palette.accent, left, 0, width, view.height);
      context.globalAlpha = 1;
    }
    if (!view.selected) return;
    const { row, index } = view.selected;
    const [left, width] = across(row.starts[index], row.ends[index]);
    context.strokeStyle = palette.text;
    context.lineWidth = 2;
    context.strokeRect(left, view.y(row.top) + 1, width, row.height - 2);
    for (const flow of view.selectedFlows.slice(0, 1000)) this.#arrow(flow, palette.text, 1.5);
    for (const message of view.selectedMessages.slice(0, 1000)) this.#message(message, palette.text);
  }
}
