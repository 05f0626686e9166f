//! The variables that ask for hardware counters.

use std::ffi::OsStr;
use std::time::Duration;

use super::{Config, syntax, text};
use crate::counters::Sampling;

pub const COUNTERS: &str = "ZESCORE_COUNTERS";
pub const SAMPLE_COUNTERS: &str = "ZESCORE_SAMPLE_COUNTERS";
pub const SAMPLE_INTERVAL: &str = "ZESCORE_SAMPLE_INTERVAL";
pub const SAMPLE_BUFFER: &str = "ZESCORE_SAMPLE_BUFFER";

const UNITS: [(&str, u128); 4] = [
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];

impl Config {
    /// The list of counters to measure, and how. A device's counters serve either kernels or
    /// samples, so where both lists are given, this is the one for kernels.
    pub fn counter_request(&self) -> Option<(&str, Sampling)> {
        let of_kernels = self.counters.as_deref().map(|l| (l, Sampling::Kernel));
        of_kernels.or(self.sample_counters.as_deref().map(|l| (l, Sampling::Time)))
    }

    /// What the user should know if both lists are given.
    pub(crate) fn counter_conflict(&self) -> Option<String> {
        (self.counters.is_some() && self.sample_counters.is_some()).then(|| {
            format!(
                "{SAMPLE_COUNTERS} was ignored, as a device cannot be sampled while it counts \
                 for each kernel; unset {COUNTERS} for a second run"
            )
        })
    }
}

pub(super) fn list(value: &OsStr) -> Result<Option<String>, String> {
    Ok(Some(text(value)?).filter(|list| !list.trim().is_empty()))
}

pub(super) fn interval(value: &OsStr) -> Result<Duration, String> {
    let text = text(value)?.trim().to_lowercase().replace(['µ', 'μ'], "u");
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = UNITS
        .iter()
        .find(|(name, _)| *name == &text[number.len()..]);
    let (number, (_, nanos)) = (number.trim_end().parse::<f64>().ok().zip(unit))
        .ok_or("expected a number with one of the units ns, us, ms and s, such as 100us")?;
    match (number * *nanos as f64).round() {
        nanos @ 1e3..=1e9 => Ok(Duration::from_nanos(nanos as u64)),
        _ => Err("expected from 1us to 1s".to_owned()),
    }
}

pub(super) fn interval_name(interval: &Duration) -> String {
    let nanos = interval.as_nanos();
    let whole = UNITS.iter().find(|(_, unit)| nanos.is_multiple_of(*unit));
    whole.map_or_else(String::new, |(name, unit)| {
        format!("{}{name}", nanos / unit)
    })
}

pub(super) fn buffer(value: &OsStr) -> Result<Option<u64>, String> {
    match syntax::size(&text(value)?)? {
        bytes @ 0x1000..=0x1_0000_0000 => Ok(Some(bytes)),
        _ => Err("expected from 4k to 4G".to_owned()),
    }
}

pub(super) fn buffer_name(bytes: &Option<u64>) -> String {
    bytes.iter().map(u64::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals() {
        let spelled = |text: &str| interval(text.as_ref()).map(|found| interval_name(&found));
        for (text, name) in [("100µs", "100us"), (" 0.25 MS", "250us"), ("1e9ns", "1s")] {
            assert_eq!(spelled(text).as_deref(), Ok(name));
        }
        for wrong in ["100", "ms", "0us", "-1ms", "999ns", "2s", "nan s", "1 min"] {
            assert!(spelled(wrong).is_err(), "{wrong}");
        }
    }
}
