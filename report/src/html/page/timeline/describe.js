// Says in a few lines what is at a point of the timeline. The first line is the name.

import { data } from "../data.js";
import { FORMATS, count, duration, elided, moment, percent, quantity } from "../format.js";
import { firstFrom, nearest } from "./model.js";
import { AXIS_HEIGHT } from "./view.js";

/**
 * @import { Block, TimelineModel, Series } from "./model.js"
 * @import { TimelineView } from "./view.js"
 */

/** How many pixels the pointer may miss a block by. */
const REACH = 3;

/**
 * Finds the line at a point of the canvas, and its entry there if it has one.
 * @param {TimelineView} view
 * @param {number} x
 * @param {number} y
 */
function entryAt(view, x, y) {
  const top = y - view.y(0);
  const [line] = y < AXIS_HEIGHT ? [] : view.model.linesIn(top, top);
  if (!line || line.type === "heading" || x < view.gutter) return { line, index: -1 };
  const [time, reach] = [view.time(x), REACH * view.nanosPerPixel];
  const { index, distance } = nearest(line, time);
  if (distance > reach) return { line, index: -1 };
  if (line.type === "series" || view.isHighlighted[line.labels[index]]) return { line, index };
  // A highlighted block within reach wins over a nearer one that is dimmed.
  for (let at = firstFrom(line, time - reach); line.starts[at] <= time + reach; at++) {
    if (view.isHighlighted[line.labels[at]]) return { line, index: at };
  }
  return { line, index };
}

/**
 * @param {TimelineView} view
 * @param {number} x
 * @param {number} y
 * @returns {Block | null}
 */
export function blockAt(view, x, y) {
  const { line, index } = entryAt(view, x, y);
  return line?.type === "row" && index >= 0 ? { row: line, index } : null;
}

/**
 * @param {TimelineView} view
 * @param {number} x
 * @param {number} y
 * @returns {string[]}
 */
export function describePoint(view, x, y) {
  const { line, index } = entryAt(view, x, y);
  if (!line || line.type === "heading") return [];
  if (x < view.gutter) return [line.name, line.process];
  if (index < 0) return [];
  return line.type === "row" ? describeBlock(view.model, { row: line, index }) : describeSample(line, index);
}

/**
 * @param {TimelineModel} model
 * @param {Block} block
 */
export function describeBlock(model, block) {
  const { row, index } = block;
  const { name, detail, isOpen } = model.labelOf(block);
  const [start, length] = [row.starts[index], row.ends[index] - row.starts[index]];
  const when = `${duration(length)} at ${moment(start, length / 10)} on ${row.name} of ${row.process}`;
  if (row.counts[index] > 1) {
    const busy = `${duration(row.busy[index])} in all, ${percent(row.busy[index] / (length || 1))} of the block`;
    const title = `${count(row.counts[index])} merged, each under ${duration(row.resolution)}`;
    return [title, when, busy, `The longest is ${name}`];
  }
  const open = isOpen ? "It had not ended when the recording broke off" : "";
  const lines = [name, when, detail, open, describeFlows(model, block), describeMessages(model, block)];
  return lines.filter((line, at) => line || !at);
}

/**
 * @param {TimelineModel} model
 * @param {Block} block
 */
function describeFlows(model, block) {
  const flows = model.linksAt(model.flows, block);
  if (!flows.length) return "";
  const { from, to } = flows[0];
  const delay = duration(to.row.starts[to.index] - from.row.starts[from.index]);
  const name = (/** @type {Block} */ end) => elided(model.labelOf(end).name, 80);
  if (to.row === block.row) return `Submitted by ${name(from)}, ${delay} earlier`;
  const others = flows.length > 1 ? `, and ${count(flows.length - 1)} more` : "";
  return `Submitted ${name(to)}, which started ${delay} later${others}`;
}

/**
 * @param {TimelineModel} model
 * @param {Block} block
 */
function describeMessages(model, block) {
  const messages = model.linksAt(model.messages, block);
  if (!messages.length) return "";
  const { from, to, bytes } = messages[0];
  const others = messages.length > 1 ? `, and has ${count(messages.length - 1)} more messages` : "";
  return from.row === block.row && from.index === block.index
    ? `Sent ${FORMATS.bytes(bytes)} to ${to.row.process}${others}`
    : `Received ${FORMATS.bytes(bytes)} from ${from.row.process}${others}`;
}

/**
 * @param {Series} series
 * @param {number} index
 */
function describeSample({ name, starts, ends, data: { unit, samples, means, peaks } }, index) {
  const value = (/** @type {number[]} */ values) => quantity(values[index], data.texts[unit]);
  const length = ends[index] - starts[index];
  const when = `${value(means)} for ${duration(length)} at ${moment(starts[index], length / 10)}`;
  if (samples === 1) return [name, when];
  return [name, when, `The mean of up to ${count(samples)} samples; the highest is ${value(peaks)}`];
}
