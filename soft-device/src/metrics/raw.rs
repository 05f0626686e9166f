//! Reports as the bytes that a program gets, which mean nothing until they are calculated.
//!
//! The data of one tile is its reports. That of a card is a mark, the number of tiles, the number
//! of reports of each, and then all those.

use super::Totals;
use crate::error::{Error, Result};
use level_zero_sys::*;

const WORD: usize = size_of::<u64>();
const MARK: u64 = 0xffee_dcba_5a5a_0001;
const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;

/// The totals at two moments. A streamer's report has only an end, and a lost one is all zeros.
#[derive(Clone, Copy, Default)]
pub struct Report {
    pub begin: Totals,
    pub end: Totals,
}

/// The reports of each tile.
pub struct RawData(pub Vec<Vec<Report>>);

impl RawData {
    pub const REPORT_BYTES: usize = 2 * Totals::COUNT * WORD;

    pub fn header_bytes(tiles: usize) -> usize {
        if tiles > 1 { (2 + tiles) * WORD } else { 0 }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let counts = self.0.iter().map(|reports| reports.len() as u64);
        let header = [MARK, self.0.len() as u64].into_iter().chain(counts);
        let header = header.take(Self::header_bytes(self.0.len()) / WORD);
        let totals = self
            .0
            .iter()
            .flatten()
            .flat_map(|report| [report.begin, report.end]);
        let words = totals
            .flat_map(|totals| totals.0)
            .map(|word| word ^ SCRAMBLE);
        header.chain(words).flat_map(u64::to_le_bytes).collect()
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (words, rest) = bytes.as_chunks();
        let words: Vec<_> = words.iter().copied().map(u64::from_le_bytes).collect();
        let size = || Error::refusal(ZE_RESULT_ERROR_INVALID_SIZE, "that is not whole reports");
        let (counts, body) = match &words[..] {
            _ if !rest.is_empty() => return Err(size()),
            [] => return Err(Error::NOT_READY),
            [MARK, tiles, rest @ ..] => rest.split_at_checked(*tiles as usize).ok_or_else(size)?,
            all => (&[(bytes.len() / Self::REPORT_BYTES) as u64][..], all),
        };
        let count = counts.iter().copied().fold(0, u64::saturating_add) as usize;
        if count == 0 || count.saturating_mul(Self::REPORT_BYTES) != body.len() * WORD {
            return Err(size());
        }
        let totals = |words: &[u64]| Totals(std::array::from_fn(|index| words[index] ^ SCRAMBLE));
        let mut reports = body.chunks(2 * Totals::COUNT).map(|words| Report {
            begin: totals(words),
            end: totals(&words[Totals::COUNT..]),
        });
        let tiles = counts
            .iter()
            .map(|&count| reports.by_ref().take(count as usize).collect());
        Ok(Self(tiles.collect()))
    }
}
