// The whole run at a glance: the load of every process, and a frame around what is in view.

import { cleared, element } from "../dom.js";
import { moment } from "../format.js";

/**
 * @import { LoadBand } from "../data.js"
 * @import { Palette } from "./palette.js"
 * @import { TimelineView } from "./view.js"
 */

export class Overview {
  /**
   * @param {LoadBand[]} bands
   * @param {TimelineView} view
   */
  constructor(bands, view) {
    this.bands = bands;
    this.view = view;
    const label = "The load of the devices over the whole run";
    this.canvas = element("canvas", { class: "overview", role: "img", "aria-label": label });
    this.canvas.style.height = `${Math.min(128, Math.max(36, 4 * bands.length))}px`;
    /** The heat map has a pixel for each band and bin, as opaque as the load is high. */
    this.heat = element("canvas");
    [this.heat.width, this.heat.height] = [bands[0]?.load.length ?? 1, bands.length || 1];
    const image = new ImageData(this.heat.width, this.heat.height);
    bands.flatMap(({ load }) => load).forEach((load, pixel) => {
      image.data[4 * pixel + 3] = load && 40 + 2.15 * load;
    });
    this.heat.getContext("2d")?.putImageData(image, 0, 0);
  }

  /** @param {number} x */
  time(x) {
    const { start, end, gutter, width } = this.view;
    return start + ((end - start) * (x - gutter)) / (width - gutter);
  }

  /** @param {Palette} palette */
  render(palette) {
    const { view, bands } = this;
    const [context, height] = [cleared(this.canvas), this.canvas.clientHeight];
    const width = view.width - view.gutter;
    context.fillStyle = palette.accent;
    if (bands.length === 1) {
      const { load } = bands[0];
      const step = width / load.length;
      load.forEach((part, bin) => {
        context.rect(view.gutter + bin * step, height, step, (-(height - 6) * part) / 100);
      });
      context.globalAlpha = 0.7;
      context.fill();
    } else {
      context.imageSmoothingEnabled = false;
      context.drawImage(this.heat, view.gutter, 0, width, height);
      context.globalCompositeOperation = "source-in";
      context.fillRect(0, 0, view.width, height);
      context.globalCompositeOperation = "source-over";
    }

    const x = (/** @type {number} */ time) =>
      view.gutter + (width * (time - view.start)) / (view.end - view.start);
    const [left, right] = [x(view.from), Math.max(x(view.to), x(view.from) + 3)];
    context.globalAlpha = 0.55;
    context.fillStyle = palette.card;
    context.fillRect(view.gutter, 0, left - view.gutter, height);
    context.fillRect(right, 0, width, height);
    context.globalAlpha = 1;
    context.strokeStyle = palette.text;
    if (right - left < width - 1) context.strokeRect(left, 0.5, right - left, height - 1);
    context.fillStyle = palette.rule;
    context.fillRect(view.gutter - 1, 0, 1, height);
    context.font = palette.font;
    context.fillStyle = palette.text;
    context.fillText("Device load", 12, 18, view.gutter - 18);
    context.fillStyle = palette.quiet;
    if (height > 40) context.fillText("by rank", 12, 34, view.gutter - 18);
  }

  /**
   * Gives the lines of the tooltip for a point.
   * @param {number} x
   * @param {number} y
   */
  describe(x, y) {
    const { bands, view } = this;
    const band = bands[Math.floor((bands.length * y) / this.canvas.clientHeight)];
    const load = band?.load[Math.floor((band.load.length * (x - view.gutter)) / (view.width - view.gutter))];
    if (load === undefined) return [];
    const [first, last] = band.ranks;
    const who = first === last ? `Rank ${first}` : `Ranks ${first} to ${last}`;
    const when = moment(this.time(x), (view.end - view.start) / band.load.length);
    return [`${load} % load at ${when}`, ...(bands.length > 1 ? [who] : [])];
  }
}
