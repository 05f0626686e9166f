//! A table with typed columns, as CSV and the page take it.

pub struct ReportTable<'a> {
    /// The name that `--table` and the CSV file have for the table.
    pub name: &'static str,
    pub title: &'static str,
    pub rows: usize,
    pub columns: Vec<ReportColumn<'a>>,
}

pub struct ReportColumn<'a> {
    /// The key that the JSON has for the column.
    pub key: &'static str,
    pub heading: &'static str,
    pub unit: ColumnUnit,
    cell: Box<dyn Fn(usize) -> CellValue<'a> + 'a>,
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnUnit {
    Text,
    /// A number that names something, such as a rank.
    Id,
    Count,
    Seconds,
    Bytes,
    Bandwidth,
    /// A part of a whole, from 0 to 1.
    Share,
    /// A number whose unit another column names.
    Number,
}

#[derive(Clone, Copy)]
pub enum CellValue<'a> {
    Empty,
    Text(&'a str),
    Whole(u64),
    Real(f64),
}

impl<'a> ReportColumn<'a> {
    pub fn cell(&self, row: usize) -> CellValue<'a> {
        (self.cell)(row)
    }
}

/// Makes a [`ReportTable`] column by column.
pub struct TableBuilder<'a, Row> {
    rows: std::rc::Rc<[Row]>,
    pub table: ReportTable<'a>,
}

impl<'a, Row: Copy + 'a> TableBuilder<'a, Row> {
    pub fn new(
        name: &'static str,
        title: &'static str,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let rows: std::rc::Rc<[Row]> = rows.into_iter().collect();
        let table = ReportTable {
            name,
            title,
            rows: rows.len(),
            columns: Vec::new(),
        };
        Self { rows, table }
    }

    pub fn column<Value: Into<CellValue<'a>>>(
        mut self,
        key: &'static str,
        heading: &'static str,
        unit: ColumnUnit,
        value: impl Fn(Row) -> Value + 'a,
    ) -> Self {
        let rows = self.rows.clone();
        self.table.columns.push(ReportColumn {
            key,
            heading,
            unit,
            cell: Box::new(move |row| value(rows[row]).into()),
        });
        self
    }
}

macro_rules! cells {
    ($($type:ty => $variant:ident $(as $wider:ty)?,)*) => {$(
        impl<'a> From<$type> for CellValue<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value $(as $wider)?)
            }
        }
    )*};
}

cells! {
    &'a str => Text,
    &'a String => Text,
    u64 => Whole,
    u32 => Whole as u64,
    usize => Whole as u64,
    f64 => Real,
}

impl<'a, Value: Into<Self>> From<Option<Value>> for CellValue<'a> {
    fn from(value: Option<Value>) -> Self {
        value.map_or(Self::Empty, Value::into)
    }
}
