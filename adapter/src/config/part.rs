//! The part of a run that is recorded: by time, and by rank.

use std::ffi::OsStr;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

pub const START_PAUSED: &str = "ZESCORE_START_PAUSED";
pub const FROM: &str = "ZESCORE_FROM";
pub const TO: &str = "ZESCORE_TO";
pub const TRACE_RANKS: &str = "ZESCORE_TRACE_RANKS";

/// Ranks and ranges of them, such as `0,4-7`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankList(Vec<RangeInclusive<u32>>);

impl RankList {
    pub fn contains(&self, rank: u32) -> bool {
        self.0.iter().any(|range| range.contains(&rank))
    }

    pub fn lowest(&self) -> u32 {
        self.0.iter().map(|it| *it.start()).min().unwrap_or(0)
    }
}

impl fmt::Display for RankList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |range: &RangeInclusive<u32>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(spell).collect::<Vec<_>>().join(","))
    }
}

pub(super) fn ranks(value: &OsStr) -> Result<Option<RankList>, String> {
    let range = |word: &str| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
        (!range.is_empty()).then_some(range)
    };
    let text = value.to_string_lossy();
    let words = text.split(',').filter(|word| !word.trim().is_empty());
    match words.map(range).collect::<Option<Vec<_>>>() {
        Some(ranges) if !ranges.is_empty() => Ok(Some(RankList(ranges))),
        _ => Err("expected ranks and ranges of them, such as 0,4-7".to_owned()),
    }
}

pub(super) fn ranks_name(ranks: &Option<RankList>) -> String {
    ranks.iter().map(RankList::to_string).collect()
}

pub(super) fn seconds(value: &OsStr) -> Result<Option<Duration>, String> {
    let text = value.to_string_lossy();
    let number = text.trim().trim_end_matches('s').trim_end().parse().ok();
    let seconds = number.and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds
        .map(Some)
        .ok_or_else(|| "expected a number of seconds, such as 2.5".to_owned())
}

pub(super) fn seconds_name(time: &Option<Duration>) -> String {
    time.iter().map(|it| it.as_secs_f64().to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rank_lists() {
        let list = ranks(" 7, 2 - 4,\r".as_ref()).unwrap().unwrap();
        assert!((0..9).filter(|&it| list.contains(it)).eq([2, 3, 4, 7]));
        assert_eq!((list.to_string(), list.lowest()), ("7,2-4".to_owned(), 2));
        for wrong in [",", "-1", "4-2", "1-", "1 2", "all", "99999999999"] {
            assert!(ranks(wrong.as_ref()).is_err(), "{wrong}");
        }
    }

    #[test]
    fn times() {
        for text in ["2.5", " 2.5 s\r", "25e-1"] {
            assert_eq!(
                seconds(text.as_ref()),
                Ok(Some(Duration::from_millis(2500)))
            );
        }
        for wrong in ["-1", "nan", "inf", "2,5", "5ms", "s"] {
            assert!(seconds(wrong.as_ref()).is_err(), "{wrong}");
        }
    }
}
