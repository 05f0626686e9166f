//! The log of the soft device or the card, and the soft device's call counts: the ground truth that
//! traces are compared with.

use std::collections::{BTreeMap, VecDeque};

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
pub struct LoggedCommand {
    pub pid: u32,
    pub device: u32,
    pub queue: u32,
    pub kind: Kind,
    pub name: String,
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
    /// On the card, the address of a kernel that two tiles share.
    #[serde(default)]
    shared_command: u64,
}

impl LoggedCommand {
    /// The log so far, for a program that checks what the driver tells it.
    pub fn so_far() -> Vec<Self> {
        let path = std::env::var_os("ZESCORE_SOFT_LOG").unwrap();
        Self::parse_all(&std::fs::read_to_string(path).unwrap_or_default())
    }

    pub(crate) fn parse_all(text: &str) -> Vec<Self> {
        let whole = text.split_inclusive('\n').filter(|l| l.ends_with('\n'));
        Self::join_tiles(whole.map(|l| serde_json::from_str(l).unwrap()))
    }

    /// Each tile logs its own part of a shared kernel. The kernel lasts from the first part's start
    /// to the last one's end. A part whose counterpart has not ended stays as it is.
    fn join_tiles(entries: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut joined = Vec::<Self>::new();
        let mut single = BTreeMap::<_, VecDeque<usize>>::new();
        for entry in entries {
            if entry.shared_command != 0 {
                let of_tile = |tile| (entry.pid, entry.shared_command, entry.name.clone(), tile);
                let other_parts = single.entry(of_tile(1 - entry.device)).or_default();
                if let Some(other_part) = other_parts.pop_front().map(|index| &mut joined[index]) {
                    (other_part.start, other_part.end) = (
                        other_part.start.min(entry.start),
                        other_part.end.max(entry.end),
                    );
                    continue;
                }
                let own = single.entry(of_tile(entry.device)).or_default();
                own.push_back(joined.len());
            }
            joined.push(entry);
        }
        joined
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
