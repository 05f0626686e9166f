//! A table as the page holds it.

use serde::Serialize;
use serde_json::Value;

use super::string_table::StringTable;
use crate::table::{CellValue, ColumnUnit, ReportTable};
use crate::tables::{CALL_PATHS, SHORT_NAME};

const MOST_ROWS: usize = 20_000;

#[derive(Serialize)]
pub struct PageTable {
    name: &'static str,
    title: &'static str,
    /// The number of rows, including those that were left out.
    total: usize,
    columns: Vec<PageColumn>,
}

#[derive(Serialize)]
struct PageColumn {
    key: &'static str,
    heading: &'static str,
    unit: ColumnUnit,
    /// The cells, of which a text is an index into the page's strings.
    cells: Vec<Value>,
}

impl PageTable {
    pub fn of(table: &ReportTable, texts: &mut StringTable) -> Self {
        let rows = longest_rows(table);
        let mut value = |cell| match cell {
            CellValue::Empty => Value::Null,
            CellValue::Text(text) => texts.index(text).into(),
            CellValue::Whole(number) => number.into(),
            // Nine digits are plenty, and half the size.
            CellValue::Real(number) => format!("{number:.8e}").parse::<f64>().ok().into(),
        };
        let columns = table
            .columns
            .iter()
            .filter(|column| column.key != SHORT_NAME);
        let columns = columns.map(|column| PageColumn {
            key: column.key,
            heading: column.heading,
            unit: column.unit,
            cells: rows.iter().map(|&row| value(column.cell(row))).collect(),
        });
        Self {
            name: table.name,
            title: table.title,
            total: table.rows,
            columns: columns.collect(),
        }
    }
}

/// Gives the rows with the most time, in their order. No call path is kept without its parent,
/// which has at least its time.
fn longest_rows(table: &ReportTable) -> Vec<usize> {
    let times = table.columns.iter();
    let times = times.filter(|column| matches!(column.unit, ColumnUnit::Seconds));
    let times: Vec<_> = times
        .take(if table.name == CALL_PATHS { 2 } else { 1 })
        .collect();
    let time = |row| -> f64 {
        let seconds = times.iter().map(|column| match column.cell(row) {
            CellValue::Real(seconds) => seconds,
            _ => 0.0,
        });
        seconds.sum()
    };
    let mut rows: Vec<_> = (0..table.rows).map(|row| (time(row), row)).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut rows: Vec<_> = rows.iter().take(MOST_ROWS).map(|&(_, row)| row).collect();
    rows.sort();
    rows
}
