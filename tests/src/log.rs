//! The soft device's log and call counts: the truth that traces are held against.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Kernel,
    Copy,
    Fill,
    Host,
    Barrier,
    Timestamp,
    Query,
    Semaphore,
    Signal,
    Wait,
    Reset,
    Metric,
}

/// A command that has run.
#[derive(Clone, Debug, Deserialize)]
pub struct Entry {
    pub pid: u32,
    pub device: u32,
    pub queue: u32,
    pub kind: Kind,
    pub name: String,
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
}

impl Entry {
    /// The log so far, for a program that checks what the driver tells it.
    pub fn so_far() -> Vec<Self> {
        let path = std::env::var_os("ZESCORE_SOFT_LOG").unwrap();
        Self::parse_all(&std::fs::read_to_string(path).unwrap_or_default())
    }

    pub(crate) fn parse_all(text: &str) -> Vec<Self> {
        let whole = text.split_inclusive('\n').filter(|l| l.ends_with('\n'));
        whole.map(|l| serde_json::from_str(l).unwrap()).collect()
    }

    pub fn duration(&self) -> u64 {
        self.end - self.start
    }
}

/// How often each entry point was called, `refused:` or `blocked:`, over all processes.
#[derive(Debug, Default)]
pub struct Counts(BTreeMap<String, u64>);

impl Counts {
    pub(crate) fn parse(text: &str) -> Self {
        let mut sums = BTreeMap::new();
        for line in text.lines() {
            for (key, count) in serde_json::from_str::<BTreeMap<String, u64>>(line).unwrap() {
                *sums.entry(key).or_default() += count;
            }
        }
        Self(sums)
    }

    pub fn of(&self, key: &str) -> u64 {
        self.0.get(key).copied().unwrap_or(0)
    }

    pub fn with_prefix(&self, prefix: &str) -> BTreeMap<String, u64> {
        let mut counts = self.0.clone();
        counts.retain(|key, _| key.starts_with(prefix));
        counts
    }
}
