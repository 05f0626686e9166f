//! Pairs the operations of a trace with the entries of the log.
//!
//! The card sees less than the soft device. It knows neither the program's queues nor its barriers,
//! and one copy may be several commands to it, or none. So there only kernels are paired.
//!
//! The soft device and zescore each number queues as they appear. So a program has to create its
//! queues on one thread at a time, or the two may number them differently.

use std::collections::BTreeMap;

use crate::Driver;
use crate::log::{Kind, LoggedCommand};
use crate::trace::{Trace, Visit};

/// Between some replays zescore itself copies timestamps, of this size each. No test copies so few.
const TIMESTAMP_BYTES: u64 = 32;
const MOST_OWN_COPY_BYTES: u64 = 3 * TIMESTAMP_BYTES;
/// How many entries on either side of an operation's start may be its own.
const NEIGHBOURS: usize = 8;

/// What an operation and its log entry must share: process, queue, kind, name and bytes.
type Identity<'a> = (u32, u32, Kind, &'a str, u64);

pub struct Comparison<'a> {
    pairs: Vec<(&'a Visit, &'a LoggedCommand)>,
    untraced: Vec<&'a LoggedCommand>,
}

/// Pairs each operation with an entry, and fails if one is left without.
#[track_caller]
pub fn compare<'a>(trace: &'a Trace, log: &'a [LoggedCommand], driver: Driver) -> Comparison<'a> {
    let on_card = driver != Driver::Soft;
    let is_paired = |kind| !on_card || kind == Kind::Kernel;
    let mut groups = BTreeMap::<Identity, Vec<(&LoggedCommand, bool)>>::new();
    for entry in log.iter().filter(|entry| is_paired(entry.kind)) {
        let identity = (
            entry.pid,
            if on_card { 0 } else { entry.queue },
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
    for operation in trace.operations().filter(|visit| is_paired(visit.kind())) {
        let identity = match on_card {
            true => (operation.location.pid, 0, Kind::Kernel, operation.name(), 0),
            false => identity(operation),
        };
        let group = groups.get_mut(&identity);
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
    pub fn assert_enclosing(&self, tolerance: u64) {
        for (visit, entry) in &self.pairs {
            assert!(
                visit.start <= entry.start + tolerance && entry.end <= visit.end + tolerance,
                "{visit:?} does not enclose {entry:?}"
            );
        }
    }

    /// The program's work that has run, but is not in the trace.
    pub fn missing(&self) -> Vec<&LoggedCommand> {
        let is_the_programs = |entry: &&LoggedCommand| match entry.kind {
            Kind::Kernel | Kind::Fill | Kind::Host | Kind::Semaphore => true,
            Kind::Copy => {
                entry.bytes > MOST_OWN_COPY_BYTES || !entry.bytes.is_multiple_of(TIMESTAMP_BYTES)
            }
            _ => false,
        };
        self.untraced
            .iter()
            .copied()
            .filter(is_the_programs)
            .collect()
    }

    #[track_caller]
    pub fn assert_nothing_is_missing(&self) {
        let missing = self.missing();
        if let Some(first) = missing.first() {
            panic!("the trace lacks {}, such as {first:?}", missing.len());
        }
    }
}

/// On the card, each copy and fill of the trace has to span commands that move its bytes, unless
/// the driver has made it on the CPU, within its call. The driver splits a large copy among engines
/// and takes its start on one of them, so the parts on the others only have to end within it.
#[track_caller]
pub fn assert_transfers_span_their_commands(trace: &Trace, log: &[LoggedCommand], tolerance: u64) {
    let spans = |outer: &Visit, start, end| {
        outer.start <= start + tolerance && end <= outer.end + tolerance
    };
    let is_transfer = |kind| matches!(kind, Kind::Copy | Kind::Fill);
    for transfer in trace.operations().filter(|visit| is_transfer(visit.kind())) {
        let commands = log.iter().filter(|entry| {
            entry.pid == transfer.location.pid
                && is_transfer(entry.kind)
                && spans(transfer, entry.end, entry.end)
        });
        let (within, early): (Vec<_>, Vec<_>) =
            commands.partition(|entry| spans(transfer, entry.start, entry.end));
        let is_part = |early: &&&LoggedCommand| {
            let mut others = within.iter().filter(|other| other.queue != early.queue);
            others.any(|other| other.bytes == early.bytes)
        };
        let parts = within.iter().chain(early.iter().filter(is_part));
        let moved: u64 = parts.map(|entry| entry.bytes).sum();
        let is_within_its_call = || {
            let mut calls = trace.calls();
            let call = calls.find(|call| call.submission() == transfer.submission());
            call.is_some_and(|call| spans(call, transfer.start, transfer.end))
        };
        let bytes = transfer.number("bytes").unwrap_or(0);
        assert!(
            moved >= bytes || is_within_its_call(),
            "the card moved {moved} of {bytes} bytes during {transfer:?}"
        );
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

fn take_nearest<'a>(
    group: &mut [(&'a LoggedCommand, bool)],
    operation: &Visit,
) -> Option<&'a LoggedCommand> {
    let middle = group.partition_point(|(entry, _)| entry.start < operation.start);
    let near = middle.saturating_sub(NEIGHBOURS)..group.len().min(middle + NEIGHBOURS);
    let nearest = [near, 0..group.len()].into_iter().find_map(|range| {
        let free = range.filter(|&index| !group[index].1);
        free.min_by_key(|&index| error(operation, group[index].0))
    })?;
    group[nearest].1 = true;
    Some(group[nearest].0)
}

fn error(operation: &Visit, entry: &LoggedCommand) -> u64 {
    let at_start = operation.start.abs_diff(entry.start);
    at_start.max(operation.end.abs_diff(entry.end))
}
