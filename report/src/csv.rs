//! The tables as CSV, in plain seconds and bytes.

use std::io::{self, Write};

use zescore_analysis::words::printable;

use super::table::{CellValue, ReportTable};

/// Writes one table with its own columns.
pub fn one(table: &ReportTable, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let columns = &table.columns;
    write(&mut writer, columns.iter().map(|column| column.key))?;
    for row in 0..table.rows {
        write(&mut writer, columns.iter().map(|c| field(c.cell(row))))?;
    }
    writer.flush()
}

/// Writes all tables under one heading, so that the whole is CSV too. The first column names the
/// table.
pub fn all(tables: &[ReportTable], out: &mut dyn Write) -> io::Result<()> {
    let mut keys = Vec::new();
    for column in tables.iter().flat_map(|table| &table.columns) {
        if !keys.contains(&column.key) {
            keys.push(column.key);
        }
    }
    let mut writer = csv::Writer::from_writer(out);
    write(&mut writer, ["table"].iter().chain(&keys))?;
    for table in tables {
        let column = |&key| table.columns.iter().find(|column| column.key == key);
        let columns: Vec<_> = keys.iter().map(column).collect();
        for row in 0..table.rows {
            let cells = columns.iter().map(|c| c.map(|c| c.cell(row)).into());
            let cells = [CellValue::Text(table.name)].into_iter().chain(cells);
            write(&mut writer, cells.map(field))?;
        }
    }
    writer.flush()
}

/// Writes a record. An error keeps its kind, by which a closed pipe is known.
fn write(
    writer: &mut csv::Writer<&mut dyn Write>,
    record: impl Iterator<Item: AsRef<[u8]>>,
) -> io::Result<()> {
    writer
        .write_record(record)
        .map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
}

fn field(cell: CellValue) -> String {
    match cell {
        CellValue::Empty => String::new(),
        CellValue::Whole(number) => number.to_string(),
        CellValue::Real(number) => number.to_string(),
        CellValue::Text(text) => {
            let text = printable(text);
            // A spreadsheet would take a text that starts with one of these for a formula.
            let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
            match text.trim_start().starts_with(signs) {
                true => format!("'{text}"),
                false => text,
            }
        }
    }
}
