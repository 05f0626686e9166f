//! Writes the values of one metric, in the two files that [`crate::matrix_format`] draws.

use std::io::{self, Seek, Write};

use zescore_analysis::progress::Stage;
use zescore_analysis::read::TraceClock;

use crate::base::StoredMatrix;
use crate::call_paths::CallPaths;
use crate::matrix_format::{ByteOrder, DATA_MAGIC, INDEX_MAGIC, SPARSE};
use crate::metrics::CubeMetric;
use crate::quantity::Quantity;
use crate::row;

/// The base's values, with ours in the rows and columns that it does not have.
pub struct Matrix<'a> {
    stored: Option<&'a StoredMatrix>,
    quantity: Option<Quantity>,
    paths: &'a CallPaths<'a>,
    /// The numbers and call paths of the rows that are written. All others are zeros.
    rows: Vec<(u32, usize)>,
    byte_order: ByteOrder,
}

impl<'a> Matrix<'a> {
    /// Gives `None` for a metric without values, which has no files.
    pub fn of(metric: &CubeMetric<'a>, paths: &'a CallPaths) -> Option<Self> {
        let CubeMetric {
            stored, quantity, ..
        } = *metric;
        let is_written = |node| {
            // pycubexr fails on a row of minima or maxima that is left out.
            let ours = |q: Quantity| {
                q.is_time() || q.is_extreme() || q.amounts(paths, node).next().is_some()
            };
            stored.is_some_and(|stored| stored.has_row(node)) || quantity.is_some_and(ours)
        };
        let rows = (0..).zip(paths.rows(metric.definition.is_inclusive));
        let rows: Vec<_> = rows.filter(|&(_, node)| is_written(node)).collect();
        (!rows.is_empty()).then_some(Self {
            stored,
            quantity,
            paths,
            rows,
            byte_order: stored.map_or(ByteOrder::Little, |stored| stored.byte_order),
        })
    }

    pub fn write_index(&self, out: &mut dyn Write) -> io::Result<()> {
        const VERSION: [u8; 2] = [0; 2];
        let bytes = |number: u32| self.byte_order.convert(number.to_le_bytes());

        out.write_all(INDEX_MAGIC)?;
        out.write_all(&bytes(1))?;
        out.write_all(&VERSION)?;
        out.write_all(&[SPARSE])?;
        out.write_all(&bytes(self.rows.len() as u32))?;
        let mut numbers = self.rows.iter().map(|&(number, _)| number);
        numbers.try_for_each(|number| out.write_all(&bytes(number)))
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// How many bytes [`Self::write_data`] writes.
    pub fn data_size(&self, columns: usize) -> u64 {
        DATA_MAGIC.len() as u64 + self.rows.len() as u64 * (columns * self.width()) as u64
    }

    pub fn write_data(
        &self,
        out: &mut (impl Write + Seek),
        columns: usize,
        clock: TraceClock,
        stage: &Stage,
    ) -> io::Result<()> {
        out.write_all(DATA_MAGIC)?;
        for &(_, node) in &self.rows {
            let stored = self.stored.map(|stored| stored.row(node));
            let stored = stored.transpose()?.unwrap_or_default();
            let values = self.quantity.into_iter().flat_map(|quantity| {
                let amounts = quantity.amounts(self.paths, node);
                amounts.map(move |(column, amount)| {
                    let bytes = match quantity.is_time() {
                        true => clock.seconds(amount).to_le_bytes(),
                        false => amount.to_le_bytes(),
                    };
                    (column, self.byte_order.convert(bytes))
                })
            });
            // `cube_sanity` skips zeros when it copies maxima, and then finds a row that has nothing
            // else negative. So such a row gets the least positive number.
            let mut values = values.peekable();
            let is_blank = self.quantity == Some(Quantity::MaxTime)
                && !self.stored.is_some_and(|stored| stored.has_row(node))
                && values.peek().is_none();
            let least = self.byte_order.convert(f64::MIN_POSITIVE.to_le_bytes());
            let zero = is_blank.then_some((0, least));
            row::write(out, stored, values.chain(zero), columns * self.width())?;
            stage.advance();
        }
        Ok(())
    }

    fn width(&self) -> usize {
        self.stored.map_or(size_of::<u64>(), |stored| stored.width)
    }
}
