//! A table with typed columns, as CSV and the page take it.

pub struct Table<'a> {
    /// What `--table` and the CSV file call it.
    pub name: &'static str,
    pub title: &'static str,
    pub rows: usize,
    pub columns: Vec<Column<'a>>,
}

pub struct Column<'a> {
    /// As in the JSON.
    pub key: &'static str,
    pub heading: &'static str,
    pub unit: Unit,
    cell: Box<dyn Fn(usize) -> Cell<'a> + 'a>,
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Text,
    /// A number that names something, such as a rank.
    Id,
    Count,
    Seconds,
    Bytes,
    Bandwidth,
    /// Of the unit that another column names.
    Number,
}

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Empty,
    Text(&'a str),
    Whole(u64),
    Real(f64),
}

impl<'a> Column<'a> {
    pub fn cell(&self, row: usize) -> Cell<'a> {
        (self.cell)(row)
    }
}

/// Makes a [`Table`] column by column.
pub struct Builder<'a, Row> {
    rows: std::rc::Rc<[Row]>,
    pub table: Table<'a>,
}

impl<'a, Row: Copy + 'a> Builder<'a, Row> {
    pub fn new(
        name: &'static str,
        title: &'static str,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let rows: std::rc::Rc<[Row]> = rows.into_iter().collect();
        let table = Table {
            name,
            title,
            rows: rows.len(),
            columns: Vec::new(),
        };
        Self { rows, table }
    }

    pub fn column<Value: Into<Cell<'a>>>(
        mut self,
        key: &'static str,
        heading: &'static str,
        unit: Unit,
        value: impl Fn(Row) -> Value + 'a,
    ) -> Self {
        let rows = self.rows.clone();
        self.table.columns.push(Column {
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
        impl<'a> From<$type> for Cell<'a> {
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

impl<'a, Value: Into<Self>> From<Option<Value>> for Cell<'a> {
    fn from(value: Option<Value>) -> Self {
        value.map_or(Self::Empty, Value::into)
    }
}
