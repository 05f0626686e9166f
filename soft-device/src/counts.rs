//! How often each entry point was called, was refused, blocked, or broke a rule and went on.

use crate::lock::Lock;
use crate::oracle::JsonLines;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tally {
    Called,
    Refused,
    Blocked,
    Tolerated,
    Misused,
}

pub struct Counts {
    file: JsonLines,
    counts: Lock<BTreeMap<(Tally, &'static str), u64>>,
}

impl Counts {
    pub fn new(file: JsonLines) -> Self {
        Self {
            file,
            counts: Lock::default(),
        }
    }

    pub fn add(&self, tally: Tally, entry_point: &'static str) {
        *self.counts.lock().entry((tally, entry_point)).or_default() += 1;
    }

    pub fn write(&self) {
        let key = |tally, name| match tally {
            Tally::Called => String::from(name),
            Tally::Refused => format!("refused:{name}"),
            Tally::Blocked => format!("blocked:{name}"),
            Tally::Tolerated => format!("tolerated:{name}"),
            Tally::Misused => format!("misused:{name}"),
        };
        let counts = self.counts.lock();
        let object = counts
            .iter()
            .map(|(&(tally, name), &count)| (key(tally, name), count));
        self.file.append(&object.collect::<BTreeMap<_, _>>());
    }
}
