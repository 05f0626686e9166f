//! How often each entry point was called, was refused, blocked, or broke a rule and went on.

use crate::lock::Lock;
use crate::oracle::JsonLines;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallCounter {
    Called,
    Refused,
    Blocked,
    Tolerated,
    Misused,
}

pub struct Counts {
    file: JsonLines,
    counts: Lock<BTreeMap<(CallCounter, &'static str), u64>>,
}

impl Counts {
    pub fn new(file: JsonLines) -> Self {
        Self {
            file,
            counts: Lock::default(),
        }
    }

    pub fn add(&self, counter: CallCounter, entry_point: &'static str) {
        *self
            .counts
            .lock()
            .entry((counter, entry_point))
            .or_default() += 1;
    }

    pub fn write(&self) {
        let key = |counter, name| match counter {
            CallCounter::Called => String::from(name),
            CallCounter::Refused => format!("refused:{name}"),
            CallCounter::Blocked => format!("blocked:{name}"),
            CallCounter::Tolerated => format!("tolerated:{name}"),
            CallCounter::Misused => format!("misused:{name}"),
        };
        let counts = self.counts.lock();
        let object = counts
            .iter()
            .map(|(&(counter, name), &count)| (key(counter, name), count));
        self.file.append(&object.collect::<BTreeMap<_, _>>());
    }
}
