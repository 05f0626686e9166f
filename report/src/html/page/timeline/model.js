// The timeline's lines from top to bottom, with their blocks, and the flows between those.

import { data } from "../data.js";

/** @import { RowData, SeriesData, EncodedTimes, TimelineData } from "../data.js" */

/**
 * @typedef {{starts: Float64Array, ends: Float64Array}} Spans Spans in order that do not overlap.
 * @typedef {{top: number, height: number, name: string, process: string}} LineBox
 * @typedef {LineBox & {type: "heading"}} Heading
 * @typedef {LineBox & Spans & RowData & {type: "row", depth: number, resolution: number, first: number}} Row
 *   `first` is the number of its first block.
 * @typedef {LineBox & Spans & {type: "series", data: SeriesData, low: number, high: number}} Series
 * @typedef {Heading | Row | Series} TimelineLine
 * @typedef {{row: Row, index: number}} Block
 * @typedef {{from: Block, to: Block}} Flow
 * @typedef {Flow & {sent: number, received: number, bytes: number}} Message
 */

const HEIGHTS = { heading: 26, row: 22, series: 44, padding: 4, flows: 26 };

/**
 * Finds the first index below `length` for which `isPast` holds, as it does for all later ones.
 * @param {number} length
 * @param {(index: number) => boolean} isPast
 */
export function firstWhere(length, isPast) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * Finds the index of the first span that does not end before `time`.
 * @param {Spans} spans
 * @param {number} time
 */
export function firstFrom({ ends }, time) {
  return firstWhere(ends.length, (index) => ends[index] >= time);
}

/**
 * Finds the index of the span nearest to `time`, and how far away that is.
 * @param {Spans} spans
 * @param {number} time
 */
export function nearest(spans, time) {
  const next = firstFrom(spans, time);
  const ahead = Math.max(0, (spans.starts[next] ?? Infinity) - time);
  const behind = time - (spans.ends[next - 1] ?? -Infinity);
  return ahead <= behind ? { index: next, distance: ahead } : { index: next - 1, distance: behind };
}

/**
 * @param {EncodedTimes} times
 * @returns {Spans}
 */
function decoded({ gaps, lengths }) {
  const [starts, ends] = [new Float64Array(gaps.length), new Float64Array(gaps.length)];
  gaps.forEach((gap, index) => {
    starts[index] = (index ? ends[index - 1] : 0) + gap;
    ends[index] = starts[index] + lengths[index];
  });
  return { starts, ends };
}

/**
 * Finds the innermost block of a track at a time.
 * @param {Row[]} rows
 * @param {number} time
 * @returns {Block}
 */
function innermost(rows, time) {
  const row = rows.filter((it) => nearest(it, time).distance === 0).pop() ?? rows[0];
  return { row, index: nearest(row, time).index };
}

export class TimelineModel {
  /** @type {TimelineLine[]} */
  lines = [];
  /** @type {Row[]} */
  rows = [];
  height = 0;

  /** @param {TimelineData} source */
  constructor(source) {
    this.labels = source.labels.map(([name, category, detail, isOpen]) => ({
      name: data.texts[name],
      category,
      detail: data.texts[detail],
      isOpen,
    }));
    let first = 0;
    /** @type {Row[][]} */
    const rowsOfTracks = [];
    for (const { name, tracks, series } of source.processes) {
      const process = data.texts[name];
      this.lines.push({ type: "heading", ...this.#append(HEIGHTS.heading, name, process) });
      const firstQueue = tracks.find((track) => track.is_queue);
      for (const track of tracks) {
        const { name, resolution, rows } = track;
        const needsRoom = track === firstQueue && source.flows.length > 0;
        this.height += HEIGHTS.padding + (needsRoom ? HEIGHTS.flows : 0);
        const firstRow = this.rows.length;
        rows.forEach((columns, depth) => {
          const box = this.#append(HEIGHTS.row, name, process);
          /** @type {Row} */
          const row = { type: "row", depth, resolution, first, ...box, ...columns, ...decoded(columns) };
          this.lines.push(row);
          if (row.starts.length) this.rows.push(row);
          first += row.starts.length;
        });
        rowsOfTracks.push(this.rows.slice(firstRow));
        this.height += HEIGHTS.padding;
      }
      for (const one of series) {
        const values = [...one.means, ...one.peaks];
        const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
        const box = this.#append(HEIGHTS.series, one.name, process);
        this.lines.push({ type: "series", data: one, low, high, ...box, ...decoded(one) });
      }
    }
    /** @type {Flow[]} The flows, in the order in which their operations start. */
    this.flows = source.flows.map(([from, to]) => ({ from: this.#block(from), to: this.#block(to) }));
    this.flows.sort((a, b) => a.to.row.starts[a.to.index] - b.to.row.starts[b.to.index]);
    /** @type {Message[]} The messages, in the order in which they are sent. */
    this.messages = source.messages.map(([from, sent, to, received, bytes]) => {
      const ends = { from: innermost(rowsOfTracks[from], sent), to: innermost(rowsOfTracks[to], received) };
      return { ...ends, sent, received, bytes };
    });
    this.messages.sort((a, b) => a.sent - b.sent);
  }

  /**
   * @param {number} height
   * @param {number} name
   * @param {string} process
   * @returns {LineBox}
   */
  #append(height, name, process) {
    this.height += height;
    return { top: this.height - height, height, name: data.texts[name], process };
  }

  /**
   * @param {number} number
   * @returns {Block}
   */
  #block(number) {
    const { rows } = this;
    const row = rows[firstWhere(rows.length, (index) => rows[index].first > number) - 1];
    return { row, index: number - row.first };
  }

  /**
   * Gives the lines that reach into the heights from `top` to `bottom`.
   * @param {number} top
   * @param {number} bottom
   */
  linesIn(top, bottom) {
    const { lines } = this;
    const first = firstWhere(lines.length, (index) => lines[index].top + lines[index].height > top);
    return lines.slice(first, firstWhere(lines.length, (index) => lines[index].top > bottom));
  }

  /** @param {Block} block */
  labelOf({ row, index }) {
    return this.labels[row.labels[index]];
  }

  /**
   * Gives those of some flows or messages that start or end at a block.
   * @template {Flow} T
   * @param {T[]} all
   * @param {Block} block
   */
  linksAt(all, { row, index }) {
    const isIt = (/** @type {Block} */ end) => end.row === row && end.index === index;
    return all.filter(({ from, to }) => isIt(from) || isIt(to));
  }

  /**
   * Gives the blocks with some of the labels.
   * @param {boolean[]} isWanted Whether each label is wanted.
   * @returns {Block[]}
   */
  blocksWith(isWanted) {
    return this.rows.flatMap((row) => row.labels.flatMap((label, index) => (isWanted[label] ? [{ row, index }] : [])));
  }
}
