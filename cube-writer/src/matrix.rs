//! The values of one metric, in two files. Numbers are little-endian.
//!
//! ```text
//! index   "CUBEX.INDEX"   1: u32   version: u16   sparse: u8   count: u32   row: [u32; count]
//! data    "CUBEX.DATA"    for each row in the index, 8 bytes for each location
//! ```

use std::io::{self, Write};

use zescore_adapter::read::TraceClock;

use crate::call_paths::{CallPaths, PathNode};
use crate::metrics::{Metric, Quantity};

pub struct Matrix<'a> {
    quantity: Quantity,
    paths: &'a CallPaths,
    /// The rows that are stored, with their numbers. All others are zeros.
    rows: Vec<(u32, &'a PathNode)>,
    columns: usize,
    clock: TraceClock,
}

impl<'a> Matrix<'a> {
    /// `None` for a metric without values, which has no files.
    pub fn of(
        metric: &Metric,
        paths: &'a CallPaths,
        columns: usize,
        clock: TraceClock,
    ) -> Option<Self> {
        let order = if metric.quantity.is_inclusive() {
            paths.children_first()
        } else {
            paths.depth_first()
        };
        let mut matrix = Self {
            quantity: metric.quantity,
            paths,
            rows: Vec::new(),
            columns,
            clock,
        };
        let rows = (0..).zip(order.into_iter().map(|node| &paths.nodes[node]));
        // pycubexr fails on a row of minima or maxima that is left out.
        let rows = rows.filter(|(_, node)| {
            metric.quantity.is_time() || matrix.amounts(node).any(|(_, amount)| amount > 0)
        });
        matrix.rows = rows.collect();
        (!matrix.rows.is_empty()).then_some(matrix)
    }

    pub fn write_index(&self, out: &mut dyn Write) -> io::Result<()> {
        const BYTE_ORDER_PROBE: u32 = 1;
        const VERSION: u16 = 0;
        const SPARSE: u8 = 1;

        out.write_all(b"CUBEX.INDEX")?;
        out.write_all(&BYTE_ORDER_PROBE.to_le_bytes())?;
        out.write_all(&VERSION.to_le_bytes())?;
        out.write_all(&[SPARSE])?;
        out.write_all(&(self.rows.len() as u32).to_le_bytes())?;
        let mut numbers = self.rows.iter().map(|(number, _)| number);
        numbers.try_for_each(|number| out.write_all(&number.to_le_bytes()))
    }

    pub fn write_data(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(b"CUBEX.DATA")?;
        let mut row = vec![[0; 8]; self.columns];
        for (_, node) in &self.rows {
            row.fill([0; 8]);
            for (column, amount) in self.amounts(node) {
                row[column] = if self.quantity.is_time() {
                    self.clock.seconds(amount).to_le_bytes()
                } else {
                    amount.to_le_bytes()
                };
            }
            out.write_all(row.as_flattened())?;
        }
        Ok(())
    }

    fn amounts(&self, node: &PathNode) -> impl Iterator<Item = (usize, u64)> {
        let role = self.paths.regions[node.key.region.index()].role;
        let amount = move |values| self.quantity.amount(&node.key, role, values);
        let cells = node.cells.iter();
        cells.map(move |(column, values)| (*column, amount(values)))
    }
}
