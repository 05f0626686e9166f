//! Writes a row of a matrix at a cost that depends on its values, not on its length.
//!
//! A row has a place for every location. If each rank has a call path of its own, a matrix grows
//! with the square of the job, and is nearly all zeros. Those become holes in the file.

use std::io::{self, Seek, Write};

/// The shortest run of zeros that becomes a hole. A shorter one is written.
const HOLE: usize = 64 << 10;

/// Writes `length` bytes: `piece` and then zeros, with `values` put in their ascending columns.
/// Something has to follow the row, or a hole at its end would be missing.
pub fn write(
    out: &mut (impl Write + Seek),
    mut piece: Vec<u8>,
    values: impl Iterator<Item = (usize, [u8; 8])>,
    length: usize,
) -> io::Result<()> {
    // This is the offset of `piece` in the row.
    let mut start = 0;
    for (column, value) in values {
        let offset = column * value.len();
        if offset >= start + piece.len() + HOLE {
            write_padded(out, &mut piece, offset - start)?;
            start = offset;
        }
        let place = offset - start..offset - start + value.len();
        piece.resize(piece.len().max(place.end), 0);
        piece[place].copy_from_slice(&value);
    }
    write_padded(out, &mut piece, length - start)
}

/// Writes `piece`, padded with zeros to `length`, and empties it.
fn write_padded(
    out: &mut (impl Write + Seek),
    piece: &mut Vec<u8>,
    length: usize,
) -> io::Result<()> {
    if length < piece.len() + HOLE {
        piece.resize(length, 0);
    }
    out.write_all(piece)?;
    if length > piece.len() {
        out.seek_relative((length - piece.len()) as i64)?;
    }
    piece.clear();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_gaps_are_passed_over_and_short_ones_filled() {
        const UNTOUCHED: u8 = 0xff;
        let (length, columns) = (800_000, [1, 2, 500, 50_000, 50_002]);
        let mut out = io::Cursor::new(vec![UNTOUCHED; length]);
        let values = columns.into_iter().map(|column| (column, [7; 8]));
        write(&mut out, vec![1; 16], values, length).unwrap();

        let mut expected = vec![[UNTOUCHED; 8]; length / 8];
        expected[..500].fill([0; 8]);
        (expected[0], expected[50_001]) = ([1; 8], [0; 8]);
        for column in columns {
            expected[column] = [7; 8];
        }
        assert_eq!(out.position(), length as u64);
        assert!(out.into_inner() == expected.concat());
    }
}
