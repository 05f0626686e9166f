//! Tables and paragraphs for a terminal.

use comfy_table::{CellAlignment, presets};
use zescore_analysis::words::{elided, printable};

/// A name keeps this many characters, however narrow the terminal is.
const NARROWEST_NAME: usize = 24;
/// Sentences are hard to read in longer lines.
const WIDEST_SENTENCE: usize = 120;

/// The room that a text has.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The number of columns of the terminal.
    pub width: usize,
}

impl Default for Layout {
    fn default() -> Self {
        Self { width: 100 }
    }
}

impl Layout {
    /// Lays out at most `limit` rows. Numbers come first and the name last, so that a long name
    /// disturbs no column. A column is left out if it has `-` in every row.
    pub(super) fn table<const N: usize>(
        self,
        headings: [&str; N],
        title: &str,
        mut rows: impl Iterator<Item = ([String; N], String)>,
        limit: usize,
    ) -> Option<String> {
        let shown: Vec<_> = rows.by_ref().take(limit).collect();
        let columns: Vec<_> = (0..N)
            .filter(|&at| shown.iter().any(|(cells, _)| cells[at] != "-"))
            .collect();
        let width_of = |&at: &usize| {
            let cells = shown.iter().map(|(cells, _)| cells[at].chars().count());
            2 + cells.fold(headings[at].len(), usize::max)
        };
        let room = self
            .width
            .saturating_sub(1 + columns.iter().map(width_of).sum::<usize>());

        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING);
        table.set_header(columns.iter().map(|&at| headings[at]).chain([title]));
        for (cells, name) in &shown {
            let name = fitted(&printable(name), room);
            table.add_row(columns.iter().map(|&at| &cells[at]).chain([&name]));
        }
        for column in table.column_iter_mut().take(columns.len()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        let rest = more(shown.len() + rows.count(), limit, "rows");
        (!shown.is_empty()).then(|| lines([Some(table.trim_fmt()), rest]))
    }

    /// Breaks a sentence between words. The lines after the first hang by `indent`.
    pub(super) fn wrapped(self, text: &str, indent: &str) -> String {
        let (mut result, mut column) = (String::new(), 0);
        let text = printable(text);
        let mut words = text.split_inclusive(' ').peekable();
        while let Some(word) = words.next() {
            // A unit stays with its number.
            let unit = words.next_if(|_| word.trim_end().ends_with(|it: char| it.is_ascii_digit()));
            let word = word.to_owned() + unit.unwrap_or_default();
            let width = word.trim_end().chars().count();
            if column + width > self.width.min(WIDEST_SENTENCE) && column > indent.len() {
                result.truncate(result.trim_end().len());
                result = result + "\n" + indent;
                column = indent.len();
            }
            result += &word;
            column += width + 1;
        }
        result
    }
}

/// Cuts a name to `room` characters. It keeps the indentation that a call tree gives it.
fn fitted(name: &str, room: usize) -> String {
    const DEEPEST: usize = 256;
    let indent = name
        .bytes()
        .take(DEEPEST)
        .take_while(|&it| it == b' ')
        .count();
    let room = room.saturating_sub(indent).max(NARROWEST_NAME);
    name[..indent].to_owned() + &elided(&name[indent..], room)
}

pub(super) fn more(count: usize, shown: usize, what: &str) -> Option<String> {
    (count > shown).then(|| format!(" ({shown} of {count} {what}; --json has them all)"))
}

pub(super) fn lines(all: impl IntoIterator<Item = Option<String>>) -> String {
    all.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

pub(super) fn paragraphs(all: impl IntoIterator<Item = Option<String>>) -> String {
    all.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// Formats a value that may be unknown.
pub(super) fn cell<T>(value: Option<T>, format: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), format)
}
