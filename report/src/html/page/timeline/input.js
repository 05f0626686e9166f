// Moves through the timeline by pointer, wheel and keys.

import { blockAt } from "./describe.js";
import { nearest } from "./model.js";
import { AXIS_HEIGHT } from "./view.js";

/**
 * @import { Block } from "./model.js"
 * @import { Overview } from "./overview.js"
 * @import { TimelineView } from "./view.js"
 */

export const HELP =
  "Drag to pan, Ctrl+wheel to zoom, Shift+drag to zoom to a range. " +
  "Keys: + − zoom, ← → pan, 0 all, N P ↑ ↓ select, F follow the arrow, Enter zoom to the selection.";

/** A pointer that moves fewer pixels than this has clicked, not dragged. */
const JITTER = 4;

/**
 * Calls `move` while the first button is down, and `end` with whether it was a drag.
 * @param {HTMLElement} target
 * @param {(event: PointerEvent) => {move: (event: PointerEvent) => void, end: (dragged: boolean) => void}} begin
 */
function onDrag(target, begin) {
  target.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const { move, end } = begin(down);
    const listening = new AbortController();
    const options = { signal: listening.signal };
    let dragged = false;
    target.setPointerCapture(down.pointerId);
    target.addEventListener("pointermove", (event) => {
      dragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > JITTER;
      if (dragged) move(event);
    }, options);
    target.addEventListener("pointerup", () => end(dragged), options);
    target.addEventListener("lostpointercapture", () => listening.abort(), options);
  });
}

/**
 * @param {TimelineView} view
 * @param {HTMLElement} target
 * @param {(x: number) => number} timeAt
 * @param {PointerEvent} down
 * @param {() => void} click
 */
function rangeDrag(view, target, timeAt, down, click) {
  const left = target.getBoundingClientRect().left;
  const start = timeAt(down.clientX - left);
  return {
    move: (/** @type {PointerEvent} */ event) => {
      const time = timeAt(event.clientX - left);
      view.marked = [Math.min(start, time), Math.max(start, time)];
      view.changed();
    },
    end: (/** @type {boolean} */ dragged) => {
      const range = view.marked;
      view.marked = null;
      if (dragged && range) view.show(...range);
      else click();
    },
  };
}

/**
 * @param {TimelineView} view
 * @param {Overview} overview
 */
export function navigateByOverview(view, overview) {
  onDrag(overview.canvas, (down) => {
    const centre = () => view.pan(overview.time(down.offsetX) - (view.from + view.to) / 2);
    return rangeDrag(view, overview.canvas, (x) => overview.time(x), down, centre);
  });
}

/**
 * @param {TimelineView} view
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} scroller
 */
export function navigateByPointer(view, canvas, scroller) {
  onDrag(canvas, (down) => {
    const block = blockAt(view, down.offsetX, down.offsetY);
    const click = () => view.select(block);
    if (down.shiftKey) return rangeDrag(view, canvas, (x) => view.time(x), down, click);
    let last = down;
    const move = (/** @type {PointerEvent} */ event) => {
      view.pan((last.clientX - event.clientX) * view.nanosPerPixel);
      scroller.scrollTop += last.clientY - event.clientY;
      last = event;
    };
    return { move, end: (dragged) => dragged || click() };
  });
  canvas.addEventListener("dblclick", (event) => {
    if (view.selected) frameSelection(view);
    else view.zoom(2, view.time(event.offsetX));
  });
  canvas.addEventListener("wheel", (event) => {
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [across, down] = [event.deltaX * pixels, event.deltaY * pixels];
    if (event.ctrlKey || event.metaKey) {
      const pivot = view.time(Math.max(view.gutter, event.offsetX));
      view.zoom(2 ** Math.max(-1, Math.min(1, -down / 100)), pivot);
    } else if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
      view.pan((across || down) * view.nanosPerPixel);
    } else {
      return;
    }
    event.preventDefault();
  }, { passive: false });
}

/** @param {TimelineView} view */
function frameSelection(view) {
  if (!view.selected) return;
  const { row, index } = view.selected;
  view.frame(row.starts[index], row.ends[index]);
}

/**
 * Finds the block that lies `rows` below the selected one and `blocks` after it. Without a
 * selection, it finds one in the top row.
 * @param {TimelineView} view
 * @param {number} rows
 * @param {number} blocks
 * @returns {Block | undefined}
 */
function neighbour({ model, selected, from }, rows, blocks) {
  const row = model.rows[selected ? model.rows.indexOf(selected.row) + rows : 0];
  if (!row) return undefined;
  const time = selected ? selected.row.starts[selected.index] : from;
  const index = row === selected?.row ? selected.index + blocks : nearest(row, time).index;
  return index >= 0 && index < row.starts.length ? { row, index } : undefined;
}

/**
 * Selects a block, and brings it into view.
 * @param {TimelineView} view
 * @param {HTMLElement} scroller
 * @param {Block | undefined} block
 */
export function goTo(view, scroller, block) {
  if (!block) return;
  const { row, index } = block;
  view.select(block);
  if (row.ends[index] < view.from || row.starts[index] > view.to) {
    view.pan(row.starts[index] - (view.from + view.to) / 2);
  }
  const least = row.top + row.height + AXIS_HEIGHT - view.height;
  scroller.scrollTop = Math.min(row.top, Math.max(least, scroller.scrollTop));
}

/**
 * @param {TimelineView} view
 * @param {HTMLElement} scroller
 * @param {HTMLElement} whole The keys work while the focus is anywhere in this, but in a text field.
 */
export function navigateByKeys(view, scroller, whole) {
  const go = (/** @type {Block | undefined} */ block) => goTo(view, scroller, block);
  const follow = () => {
    const [flow] = [...view.selectedFlows, ...view.selectedMessages];
    go(flow && (flow.to.row === view.selected?.row ? flow.from : flow.to));
  };
  /** @type {[string[], () => void][]} */
  const actions = [
    [["+", "=", "w"], () => view.zoom(2)],
    [["-", "s"], () => view.zoom(0.5)],
    [["arrowleft", "a"], () => view.pan((view.from - view.to) / 5)],
    [["arrowright", "d"], () => view.pan((view.to - view.from) / 5)],
    [["0"], () => view.show(view.start, view.end)],
    [["n"], () => go(neighbour(view, 0, 1))],
    [["p"], () => go(neighbour(view, 0, -1))],
    [["arrowdown"], () => go(neighbour(view, 1, 0))],
    [["arrowup"], () => go(neighbour(view, -1, 0))],
    [["f"], follow],
    [["enter"], () => frameSelection(view)],
    [["escape"], () => view.select(null)],
  ];
  whole.addEventListener("keydown", (event) => {
    const own = event.key === "Enter" ? "input, button" : "[type=search]";
    if (event.target instanceof Element && event.target.matches(own)) return;
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action[1]();
  });
}
