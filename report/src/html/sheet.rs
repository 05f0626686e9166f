//! A table as the page holds it.

use serde::Serialize;
use serde_json::Value;

use super::texts::Texts;
use crate::table::{Cell, Table, Unit};
use crate::tables::CALL_PATHS;

const MOST_ROWS: usize = 20_000;

#[derive(Serialize)]
pub struct Sheet {
    name: &'static str,
    title: &'static str,
    /// With the rows that were left out.
    total: usize,
    columns: Vec<Column>,
}

#[derive(Serialize)]
struct Column {
    key: &'static str,
    heading: &'static str,
    unit: Unit,
    /// A text is there by its index.
    cells: Vec<Value>,
}

impl Sheet {
    pub fn of(table: &Table, texts: &mut Texts) -> Self {
        let rows = longest_rows(table);
        let mut value = |cell| match cell {
            Cell::Empty => Value::Null,
            Cell::Text(text) => texts.index(text).into(),
            Cell::Whole(number) => number.into(),
            // Nine digits are plenty, and half the size.
            Cell::Real(number) => format!("{number:.8e}").parse::<f64>().ok().into(),
        };
        let columns = table.columns.iter().map(|column| Column {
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

/// Those with the most time, in their order. A call path has no more than the path above it.
fn longest_rows(table: &Table) -> Vec<usize> {
    let times = table.columns.iter();
    let times = times.filter(|column| matches!(column.unit, Unit::Seconds));
    let times: Vec<_> = times
        .take(if table.name == CALL_PATHS { 2 } else { 1 })
        .collect();
    let time = |row| -> f64 {
        let seconds = times.iter().map(|column| match column.cell(row) {
            Cell::Real(seconds) => seconds,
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
