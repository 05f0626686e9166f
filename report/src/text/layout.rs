//! Tables and paragraphs for a terminal.

use comfy_table::{CellAlignment, presets};
use zescore_analysis::words::{printable, shortened};

const LINE_WIDTH: usize = 96;

/// Lays out at most `limit` rows. Numbers come first and the name last, so that a long name
/// disturbs no column.
pub(super) fn table<const N: usize>(
    headings: [&str; N],
    title: &str,
    mut rows: impl Iterator<Item = ([String; N], String)>,
    limit: usize,
) -> Option<String> {
    let mut table = comfy_table::Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(headings.into_iter().chain([title]));
    for (numbers, name) in rows.by_ref().take(limit) {
        table.add_row(numbers.into_iter().chain([shortened(&printable(&name))]));
    }
    for column in table.column_iter_mut().take(N) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    let rest = more(table.row_count() + rows.count(), limit, "rows");
    let lines = [table.trim_fmt()].into_iter().chain(rest);
    (!table.is_empty()).then(|| lines.collect::<Vec<_>>().join("\n"))
}

pub(super) fn more(count: usize, shown: usize, what: &str) -> Option<String> {
    (count > shown).then(|| format!(" ({shown} of {count} {what}; --json has them all)"))
}

/// Breaks a sentence between words. The lines after the first hang by `indent`.
pub(super) fn wrapped(text: &str, indent: &str) -> String {
    let (mut result, mut column) = (String::new(), 0);
    for word in printable(text).split_inclusive(' ') {
        let width = word.trim_end().chars().count();
        // A unit stays with its number.
        let is_unit = result.trim_end().ends_with(|c: char| c.is_ascii_digit());
        if column + width > LINE_WIDTH && !is_unit {
            result.truncate(result.trim_end().len());
            result = result + "\n" + indent;
            column = indent.len();
        }
        result += word;
        column += width + 1;
    }
    result
}
