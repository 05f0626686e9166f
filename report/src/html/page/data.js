// What the command has put into the page. A `Name` is an index into `texts`.

/**
 * @typedef {number} Name
 * @typedef {"text" | "id" | "count" | "seconds" | "bytes" | "bandwidth" | "share" | "number"} Unit
 * @typedef {{key: string, heading: string, unit: Unit, cells: (number | null)[]}} Column
 * @typedef {{name: string, title: string, total: number, columns: Column[]}} PageTable
 * @typedef {{share: number, title: string, text: string, at_seconds: [number, number] | null}} Advice
 * @typedef {Record<"submitted" | "recorded" | "filtered" | "lost" | "late" | "adjusted", number>} Operations
 */

/**
 * Times are nanoseconds. A gap counts from the end of the entry before.
 * @typedef {{gaps: number[], lengths: number[]}} EncodedTimes
 * @typedef {EncodedTimes & {labels: number[], counts: number[], busy: number[]}} RowData
 * @typedef {EncodedTimes & {name: Name, unit: Name, samples: number, means: number[], peaks: number[]}} SeriesData
 * @typedef {{name: Name, is_queue: boolean, resolution: number, rows: RowData[]}} TrackData
 * @typedef {{ranks: [number, number], load: number[]}} LoadBand
 */

/**
 * @typedef {object} TimelineData
 * @property {number} start
 * @property {number} end
 * @property {{name: Name, tracks: TrackData[], series: SeriesData[]}[]} processes
 * @property {[name: Name, category: string, detail: Name, isOpen: boolean][]} labels
 * @property {[from: number, to: number][]} flows Blocks are numbered through all rows.
 * @property {[from: number, sent: number, to: number, received: number, bytes: number][]} messages
 *   Tracks are numbered through all processes.
 * @property {boolean} is_part Whether the user has chosen the time.
 * @property {LoadBand[]} bands
 * @property {string[]} notices
 */

/**
 * @typedef {object} PageData
 * @property {string} subject
 * @property {string} creator
 * @property {boolean} complete
 * @property {number} seconds
 * @property {{side: string, count: number, parts: [name: string, seconds: number, share: number][]}[]} time
 * @property {Operations} operations
 * @property {string[]} remarks
 * @property {Advice[]} advice
 * @property {string[]} limits
 * @property {PageTable[]} tables
 * @property {TimelineData | null} timeline
 * @property {string | null} missingTrace Why there is no timeline.
 * @property {[short: Name, whole: Name][]} wholeNames
 * @property {string[]} texts
 */

/** @type {PageData} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** The whole name of each kernel that is shown by a short one. */
export const wholeNames = new Map(data.wholeNames.map(([short, whole]) => [data.texts[short], data.texts[whole]]));
