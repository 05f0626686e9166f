//! The format of the two files that hold one metric's values.
//!
//! ```text
//! index   "CUBEX.INDEX"   1: u32   version: u16   sparse: u8   count: u32   row: [u32; count]
//! data    "CUBEX.DATA"    for each row in the index, a value for each location
//! ```
//!
//! The 1 tells the byte order of both.

pub const INDEX_MAGIC: &[u8] = b"CUBEX.INDEX";
pub const DATA_MAGIC: &[u8] = b"CUBEX.DATA";
pub const SPARSE: u8 = 1;
pub const DENSE: u8 = 3;

#[derive(Clone, Copy)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// Converts from little-endian to this order, or back.
    pub fn convert<const N: usize>(self, mut bytes: [u8; N]) -> [u8; N] {
        if let Self::Big = self {
            bytes.reverse();
        }
        bytes
    }
}
