// What the command has put into the page. A `Name` is an index into `texts`.

/**
 * @typedef {number} Name
 * @typedef {"text" | "id" | "count" | "seconds" | "bytes" | "bandwidth" | "number"} Unit
 * @typedef {{key: string, heading: string, unit: Unit, cells: (number | null)[]}} Column
 * @typedef {{name: string, title: string, total: number, columns: Column[]}} Sheet
 * @typedef {{share: number, title: string, text: string, at_seconds: [number, number] | null}} Advice
 * @typedef {Record<"submitted" | "recorded" | "filtered" | "lost" | "late" | "adjusted", number>} Operations
 */

/**
 * Times are nanoseconds. A gap counts from the end of the entry before.
 * @typedef {{gaps: number[], lengths: number[]}} Times
 * @typedef {Times & {labels: number[], counts: number[], busy: number[]}} RowData
 * @typedef {Times & {name: Name, unit: Name, samples: number, means: number[], peaks: number[]}} SeriesData
 * @typedef {{name: Name, is_queue: boolean, grain: number, rows: RowData[]}} TrackData
 * @typedef {{ranks: [number, number], load: number[]}} Band
 */

/**
 * @typedef {object} TimelineData
 * @property {number} start
 * @property {number} end
 * @property {{name: Name, tracks: TrackData[], series: SeriesData[]}[]} groups
 * @property {[name: Name, kind: string, detail: Name][]} labels
 * @property {[from: number, to: number][]} arrows Blocks are numbered through all rows.
 * @property {Band[]} bands
 * @property {string[]} notices
 */

/**
 * @typedef {object} Data
 * @property {string} subject
 * @property {string} creator
 * @property {boolean} complete
 * @property {number} seconds
 * @property {number} kernelSeconds
 * @property {number} copySeconds
 * @property {[busy: number, idle: number] | null} devices
 * @property {Operations} operations
 * @property {string[]} remarks
 * @property {Advice[]} advice
 * @property {string[]} limits
 * @property {Sheet[]} sheets
 * @property {TimelineData | null} timeline
 * @property {string | null} absence Why there is no timeline.
 * @property {string[]} texts
 */

/** @type {Data} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
