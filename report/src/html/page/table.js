// Tables that sort by any column. Only the rows that are asked for become elements.

import { data, wholeNames } from "./data.js";
import { button, element, notice, section } from "./dom.js";
import { FORMATS, count, elided } from "./format.js";
import { searchField } from "./search.js";

/**
 * @import { Column, PageTable } from "./data.js"
 * @import { NameTest } from "./search.js"
 * @typedef {(a: number, b: number) => number} RowOrder Compares two rows.
 */

const FIRST_ROWS = 10;
const FURTHER_ROWS = 200;
const NAME_WIDTH = 120;
/** The keys of the columns whose cells have a bar. */
const TOTALS = /^(|self_|host_|device_|busy_|idle_|kernel_|copy_)seconds$/;

/**
 * @param {Column} column
 * @returns {RowOrder} An order in which texts and ids rise, and quantities fall.
 */
function orderOf({ unit, cells }) {
  const text = (/** @type {number} */ row) => data.texts[cells[row] ?? -1] ?? "";
  if (unit === "text") {
    const collator = new Intl.Collator("en", { numeric: true });
    return (a, b) => collator.compare(text(a), text(b));
  }
  const sign = unit === "id" ? 1 : -1;
  return (a, b) => sign * ((cells[a] ?? -1) - (cells[b] ?? -1));
}

/**
 * @param {Column[]} columns
 * @param {(order: RowOrder) => void} sort
 */
export function headings(columns, sort) {
  const cells = columns.map((column) => {
    const cell = element("th", { scope: "col", class: column.unit });
    const [first, second] = ["text", "id"].includes(column.unit)
      ? ["ascending", "descending"]
      : ["descending", "ascending"];
    const choose = () => {
      const isReversed = cell.getAttribute("aria-sort") === first;
      for (const other of cells) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", isReversed ? second : first);
      const order = orderOf(column);
      sort(isReversed ? (a, b) => order(b, a) : order);
    };
    cell.append(button(column.heading, choose));
    return cell;
  });
  return element("thead", {}, element("tr", {}, ...cells));
}

/**
 * Makes the element for a name. One that is cut or short opens to its full length.
 * @param {string} name
 */
function nameOf(name) {
  if (name.length <= NAME_WIDTH && !wholeNames.has(name)) return element("bdi", {}, name);
  const summary = element("summary", {}, elided(name, NAME_WIDTH));
  return element("details", {}, summary, element("bdi", {}, wholeNames.get(name) ?? name));
}

/**
 * @param {Column} column
 * @returns {(row: number) => HTMLTableCellElement}
 */
export function cellMaker({ key, unit, cells }) {
  const largest = TOTALS.test(key) && cells.length > 1 ? Math.max(...cells.map(Number)) : 0;
  return (row) => {
    const [value, cell] = [cells[row], element("td", { class: unit })];
    if (value === null) return cell;
    cell.append(unit === "text" ? nameOf(data.texts[value]) : FORMATS[unit](value));
    if (unit !== "text" && unit !== "id" && value === 0) cell.classList.add("quiet");
    if (largest > 0) cell.style.setProperty("--bar", String(value / largest));
    return cell;
  };
}

/**
 * Makes the body of a table, and a line that offers further rows.
 * @param {number} first How many rows there are at first.
 * @param {(row: number) => HTMLTableRowElement} make
 */
export function pagedBody(first, make) {
  const [body, foot] = [element("tbody"), element("p", { class: "foot quiet" })];
  let limit = first;
  const more = button("Show more", () => {
    limit += FURTHER_ROWS;
    show(listed);
  });
  const shown = element("span");
  foot.append(shown, more);
  let listed = /** @type {number[]} */ ([]);
  /**
   * @param {number[]} rows
   * @param {number} least How many rows are to be in view at least.
   */
  function show(rows, least = 0) {
    limit = Math.max(limit, least);
    listed = rows;
    body.replaceChildren(...rows.slice(0, limit).map(make));
    shown.textContent = `${count(limit)} of ${count(rows.length)} rows`;
    foot.hidden = rows.length <= limit;
  }
  return { body, foot, show };
}

/**
 * @param {PageTable} table
 * @param {HTMLElement[]} tools
 * @param {HTMLTableSectionElement} head
 * @param {ReturnType<typeof pagedBody>} rows
 */
export function tableSection(table, tools, head, { body, foot }) {
  const kept = table.columns[0].cells.length;
  const cut = `These are the ${count(kept)} longest of ${count(table.total)} rows; --csv has them all.`;
  const card = element("div", { class: "card wide" }, element("table", {}, head, body));
  return section(table.name, table.title, tools, card, foot, kept < table.total ? notice(cut) : null);
}

/**
 * @param {PageTable} table
 * @param {((name: string) => (() => void) | undefined) | undefined} lead Gives what shows a name's
 *   visits in the timeline, if it has any.
 */
export function sortableTable(table, lead) {
  const columns = table.columns.filter(({ cells }) => cells.some((cell) => cell !== null));
  const makers = columns.map(cellMaker);
  const names = columns.filter(({ unit }) => unit === "text");
  /** @type {(column: Column | undefined, row: number) => string} */
  const textAt = (column, row) => data.texts[column?.cells[row] ?? -1] ?? "";
  const rows = pagedBody(FIRST_ROWS, (row) => {
    const made = element("tr", {}, ...makers.map((make) => make(row)));
    const go = lead?.((table.name === "copies" ? "copy " : "") + textAt(names[0], row));
    if (!go) return made;
    made.append(element("td", { class: "lead" }, button("Show", () => {})));
    made.classList.add("leads");
    made.addEventListener("click", ({ target }) => {
      const opensName = target instanceof Element && target.closest("details");
      if (!opensName && getSelection()?.isCollapsed) go();
    });
    return made;
  });
  const all = [...table.columns[0].cells.keys()];
  let wanted = /** @type {NameTest | null} */ (null);
  const update = () => {
    const found = all.filter((row) => !wanted || names.some((column) => wanted?.(textAt(column, row))));
    rows.show(found);
    return found.length;
  };

  const head = headings(columns, (order) => {
    all.sort(order);
    update();
  });
  const filter = searchField("Filter", (test) => {
    wanted = test;
    return update();
  });
  update();
  return tableSection(table, all.length > FIRST_ROWS && names.length ? filter.elements : [], head, rows);
}
