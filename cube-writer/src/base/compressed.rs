//! The data of a matrix whose rows are compressed one by one.
//!
//! ```text
//! "ZCUBEX.DATA"   count: u64   [plain offset: u64, offset: u64, size: u64; count]   zlib rows
//! ```

use std::io;

use super::TarMember;
use crate::matrix_format::ByteOrder;

const MAGIC: &[u8] = b"ZCUBEX.DATA";

/// The offset and the size of a row in the data.
pub type RowExtent = (u64, u64);

/// Gives the rows in the order of the index, or `None` for a file of another kind.
pub fn rows(data: &TarMember) -> io::Result<Option<Vec<RowExtent>>> {
    const HEADER: u64 = MAGIC.len() as u64 + 8;
    let header = data.read(0, HEADER.min(data.size))?;
    let Some(Ok(count)) = header.strip_prefix(MAGIC).map(<[u8; 8]>::try_from) else {
        return Ok(None);
    };
    // A count fits in 32 bits, which tells the byte order.
    let byte_order = match count {
        [.., 0, 0, 0, 0] => ByteOrder::Little,
        _ => ByteOrder::Big,
    };
    let number = |bytes: &[u8; 8]| u64::from_le_bytes(byte_order.convert(*bytes));
    let table = data.read(HEADER, number(&count).saturating_mul(3 * 8))?;
    let start = HEADER + table.len() as u64;

    let numbers: Vec<_> = table.as_chunks().0.iter().map(number).collect();
    let mut entries: Vec<[u64; 3]> = numbers.as_chunks().0.to_vec();
    entries.retain(|&[.., size]| size > 0);
    entries.sort_unstable();
    let extent = |[_, offset, size]: [u64; 3]| (start.saturating_add(offset), size);
    Ok(Some(entries.into_iter().map(extent).collect()))
}
