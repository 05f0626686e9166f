//! Pairs the operations of a trace with the entries of the soft device's log.

use std::collections::BTreeMap;

use crate::log::{Entry, Kind};
use crate::trace::{Trace, Visit};

/// The size of the copy that zescore itself puts between some replays.
const OWN_COPY_BYTES: u64 = 32;
/// How many entries on either side of an operation's start may be its own.
const NEIGHBOURS: usize = 8;

/// All that is to be the same in both, but the times: process, queue, kind, name and bytes.
type Identity<'a> = (u32, u32, Kind, &'a str, u64);

pub struct Comparison<'a> {
    pairs: Vec<(&'a Visit, &'a Entry)>,
    untraced: Vec<&'a Entry>,
}

/// Fails if an operation is left without an entry.
#[track_caller]
pub fn compare<'a>(trace: &'a Trace, log: &'a [Entry]) -> Comparison<'a> {
    let mut groups = BTreeMap::<Identity, Vec<(&Entry, bool)>>::new();
    for entry in log {
        let identity = (
            entry.pid,
            entry.queue,
            entry.kind,
            &*entry.name,
            entry.bytes,
        );
        groups.entry(identity).or_default().push((entry, false));
    }
    for group in groups.values_mut() {
        group.sort_by_key(|(entry, _)| entry.start);
    }

    let mut pairs = Vec::new();
    for operation in trace.operations() {
        let group = groups.get_mut(&identity(operation));
        match group.and_then(|group| take_nearest(group, operation)) {
            Some(entry) => pairs.push((operation, entry)),
            None => panic!("the log has nothing for {operation:?}"),
        }
    }
    let entries = groups.into_values().flatten();
    let untraced = entries.filter_map(|(entry, taken)| (!taken).then_some(entry));
    Comparison {
        pairs,
        untraced: untraced.collect(),
    }
}

impl Comparison<'_> {
    pub fn errors(&self) -> impl Iterator<Item = u64> {
        self.pairs.iter().map(|(visit, entry)| error(visit, entry))
    }

    #[track_caller]
    pub fn assert_within(&self, tolerance: u64) {
        let Some((visit, entry)) = self.pairs.iter().max_by_key(|(v, e)| error(v, e)) else {
            return;
        };
        let (worst, all) = (error(visit, entry), self.pairs.len());
        eprintln!("largest error: {worst} ns in {all} operations");
        let wrong = self.errors().filter(|&error| error > tolerance).count();
        assert!(
            wrong == 0,
            "{wrong} of {all} operations are off, by up to {worst} ns:\n{visit:?}\n{entry:?}"
        );
    }

    #[track_caller]
    pub fn assert_nothing_is_missing(&self) {
        let is_the_programs = |entry: &&&Entry| match entry.kind {
            Kind::Kernel | Kind::Fill | Kind::Host | Kind::Semaphore => true,
            Kind::Copy => entry.bytes != OWN_COPY_BYTES,
            _ => false,
        };
        let missing: Vec<_> = self.untraced.iter().filter(is_the_programs).collect();
        if let Some(first) = missing.first() {
            panic!("the trace lacks {}, such as {first:?}", missing.len());
        }
    }
}

fn identity(operation: &Visit) -> Identity<'_> {
    let (location, kind) = (&operation.location, operation.kind());
    let name = match kind {
        Kind::Kernel => &operation.region.canonical_name,
        _ => "",
    };
    let bytes = operation.number("bytes").unwrap_or(0);
    (location.pid, location.queue(), kind, name, bytes)
}

fn take_nearest<'a>(group: &mut [(&'a Entry, bool)], operation: &Visit) -> Option<&'a Entry> {
    let middle = group.partition_point(|(entry, _)| entry.start < operation.start);
    let near = middle.saturating_sub(NEIGHBOURS)..group.len().min(middle + NEIGHBOURS);
    let nearest = [near, 0..group.len()].into_iter().find_map(|range| {
        let free = range.filter(|&index| !group[index].1);
        free.min_by_key(|&index| error(operation, group[index].0))
    })?;
    group[nearest].1 = true;
    Some(group[nearest].0)
}

fn error(operation: &Visit, entry: &Entry) -> u64 {
    let at_start = operation.start.abs_diff(entry.start);
    at_start.max(operation.end.abs_diff(entry.end))
}
