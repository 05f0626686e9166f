//! Reads the matrix of one metric, a row at a time. [`crate::matrix_format`] draws the plain
//! format.

use std::io::{self, Read};

use flate2::read::ZlibDecoder;
use hashbrown::HashMap;

use super::compressed::{self, RowExtent};
use super::{MetricDefinition, TarMember, damaged};
use crate::matrix_format::{ByteOrder, DATA_MAGIC, DENSE, INDEX_MAGIC, SPARSE};

/// A bound on the bytes of one value, which no data type comes near.
const MAX_VALUE_BYTES: u64 = 1 << 16;

pub struct StoredMatrix {
    pub byte_order: ByteOrder,
    /// The bytes of one value.
    pub width: usize,
    columns: usize,
    /// Where the row of each call path is.
    rows: HashMap<usize, RowExtent>,
    is_compressed: bool,
    data: TarMember,
}

impl StoredMatrix {
    /// Opens a matrix, or gives `None` if it has no values. `order` has the call path of each row
    /// number.
    pub fn open(
        metric: &MetricDefinition,
        index: &TarMember,
        data: TarMember,
        order: &[usize],
        columns: usize,
    ) -> io::Result<Option<Self>> {
        let (byte_order, paths) = read_index(index, order)?;
        if paths.is_empty() || columns == 0 {
            return Ok(None);
        }
        let mismatch = damaged(format!("{:?} does not fit its definitions", data.name));
        let (is_compressed, extents) = match compressed::rows(&data)? {
            Some(extents) => (true, extents),
            None => (false, plain_rows(&data, paths.len() as u64)?),
        };
        let mut stored = Self {
            byte_order,
            width: 0,
            columns,
            rows: paths.iter().copied().zip(extents.clone()).collect(),
            is_compressed,
            data,
        };
        if extents.len() != paths.len() || stored.rows.len() != paths.len() {
            return Err(mismatch);
        }
        // Values are passed on unread, so the size is all that has to be known of their type.
        let row = stored.unpack(extents[0])?.len();
        stored.width = metric.width().unwrap_or(row / columns);
        if row == 0 || row != stored.width * columns {
            return Err(mismatch);
        }
        Ok(Some(stored))
    }

    pub fn has_row(&self, path: usize) -> bool {
        self.rows.contains_key(&path)
    }

    /// Reads the row of a call path. One that is not stored is all zeros.
    pub fn row(&self, path: usize) -> io::Result<Vec<u8>> {
        let size = self.width * self.columns;
        let Some(&extent) = self.rows.get(&path) else {
            return Ok(vec![0; size]);
        };
        let row = Some(self.unpack(extent)?).filter(|row| row.len() == size);
        row.ok_or_else(|| damaged(format!("the rows of {:?} differ in size", self.data.name)))
    }

    fn unpack(&self, (offset, size): RowExtent) -> io::Result<Vec<u8>> {
        let bytes = self.data.read(offset, size)?;
        if !self.is_compressed {
            return Ok(bytes);
        }
        let mut row = Vec::new();
        let mut decoder = ZlibDecoder::new(&bytes[..]).take(MAX_VALUE_BYTES * self.columns as u64);
        match decoder.read_to_end(&mut row) {
            Ok(_) => Ok(row),
            Err(cause) => Err(damaged(format!("{:?}: {cause}", self.data.name))),
        }
    }
}

/// The call path of each stored row.
fn read_index(index: &TarMember, order: &[usize]) -> io::Result<(ByteOrder, Vec<usize>)> {
    let parse = |bytes: &[u8]| {
        let (probe, rest) = bytes.strip_prefix(INDEX_MAGIC)?.split_first_chunk()?;
        let mut orders = [ByteOrder::Little, ByteOrder::Big].into_iter();
        let byte_order = orders.find(|order| u32::from_le_bytes(order.convert(*probe)) == 1)?;
        let paths = match rest {
            [0, 0, DENSE, ..] => order.to_vec(),
            [0, 0, SPARSE, list @ ..] => {
                let numbers = list.as_chunks().0.iter();
                let mut numbers =
                    numbers.map(|n| u32::from_le_bytes(byte_order.convert(*n)) as usize);
                let paths = (0..numbers.next()?).map(|_| order.get(numbers.next()?).copied());
                paths.collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some((byte_order, paths))
    };
    let parsed = parse(&index.read(0, index.size)?);
    parsed.ok_or_else(|| damaged(format!("{:?} is no index of its call paths", index.name)))
}

fn plain_rows(data: &TarMember, count: u64) -> io::Result<Vec<RowExtent>> {
    let start = DATA_MAGIC.len() as u64;
    if data.read(0, start)? != DATA_MAGIC {
        return Err(damaged(format!("{:?} holds no matrix", data.name)));
    }
    let size = (data.size - start) / count;
    Ok((0..count).map(|row| (start + row * size, size)).collect())
}
