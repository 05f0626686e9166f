//! Adds what a dead process has left in its write-ahead log to its journal.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

use zescore_journal::accounting::QueueTotals;
use zescore_journal::clock::{Anchor, Timestamp};
use zescore_journal::definitions::{Definition, Location, LocationId, LocationKind, QueueId};
use zescore_journal::event::Span;
use zescore_journal::file::{Checkpoint, CheckpointExtension, JournalWriter};
use zescore_journal::settings::Settings;
use zescore_journal::write_ahead::{Log, entries};

use crate::read::{Interners, JournalContents, JournalScan};

/// Completes the journal of a process, which must be dead, from its `log`. The journal stays marked
/// as interrupted, since host events may be missing.
pub fn recover(log: &Log, journal: File) -> io::Result<()> {
    let path = format!("/proc/self/fd/{}", journal.as_raw_fd());
    let (frames, offset) = log.frames();
    if (offset..offset + frames.len() as u64).contains(&journal.metadata()?.len()) {
        journal.write_all_at(&frames, offset)?;
    }
    let mut scan = match JournalScan::of(path.as_ref(), &Interners::default()) {
        // A process that had not even defined itself has done no work.
        Err(error) if error.kind() == io::ErrorKind::InvalidData => return Ok(()),
        scan => scan?,
    };
    let kept = Checkpoint::decode(&log.checkpoint());
    let is_later = |it: &Checkpoint| {
        let stored = scan.contents.checkpoint.as_ref();
        stored.is_none_or(|stored| stored.serial < it.serial)
            && scan.contents.defines_all_in(&it.profile)
    };
    if let Some(kept) = kept.filter(is_later) {
        scan.contents.checkpoint = Some(kept);
    }
    let (start, anchor) = (scan.identity.start, scan.last_anchor());
    let checkpoint = scan.contents.checkpoint.take();
    let mut checkpoint = checkpoint.unwrap_or_else(|| Checkpoint::first(anchor));
    if checkpoint.last || checkpoint.journal_length == u64::MAX {
        return Ok(());
    }
    let has_ended =
        |extension: &CheckpointExtension| matches!(extension, CheckpointExtension::TraceEnded(_));
    let is_traced = Settings::of(scan.identity.settings.clone()).tracing
        && !checkpoint.extensions.iter().any(has_ended);
    checkpoint
        .profile
        .trees
        .iter_mut()
        .for_each(|it| it.reopen());
    let mut recovery = Recovery {
        journal: JournalWriter::resume(journal, scan.intact_bytes)?,
        contents: scan.contents,
        checkpoint,
        is_traced,
    };

    recovery.count_recorded();
    let spans = recovery.missing_spans(log);
    let end = spans.iter().map(|(_, span)| span.end).max();
    spans
        .into_iter()
        .for_each(|(queue, span)| recovery.add(queue, span));
    recovery.count_others(log);
    recovery.finish(extended(start, anchor, end.unwrap_or_default()))
}

struct Recovery {
    journal: JournalWriter,
    contents: JournalContents,
    checkpoint: Checkpoint,
    is_traced: bool,
}

impl Recovery {
    /// Counts the spans that the journal holds. A trace may have more than the last checkpoint
    /// knows of.
    fn count_recorded(&mut self) {
        let Checkpoint {
            queues, profile, ..
        } = &mut self.checkpoint;
        queues.resize_with(self.contents.queues.len(), QueueTotals::default);
        let profile = if self.is_traced {
            &self.contents.profile
        } else {
            profile
        };
        profile.count_recorded(&self.contents.locations, queues);
    }

    /// Gives the log's spans that the journal lacks, in the order of their starts.
    fn missing_spans(&self, log: &Log) -> Vec<(QueueId, Span)> {
        let mut spans = Vec::new();
        for (queue, words) in log.chunks() {
            let totals = self.checkpoint.queues.get(queue.index());
            let is_missing = |(span, ordinal): &(Span, Option<u64>)| {
                totals.is_some_and(|it| ordinal.is_none_or(|n| n >= it.accounting.recorded))
                    && self.contents.defines_operation(&span.operation)
            };
            spans.extend(entries(words).filter(is_missing).map(|it| (queue, it.0)));
        }
        spans.sort_by_key(|(_, span)| (span.start, span.end));
        spans
    }

    fn add(&mut self, queue: QueueId, span: Span) {
        let lane = self.lane_for(queue, &span);
        self.checkpoint.queues[queue.index()].record(&span);
        match self.is_traced {
            true => self.journal.spans(lane, [span].into_iter()),
            false => self.checkpoint.profile.add_span(lane, &span, &[]),
        }
    }

    /// Takes the first lane of `queue` that is free by the span's start.
    fn lane_for(&mut self, queue: QueueId, span: &Span) -> LocationId {
        let JournalContents {
            locations,
            streams,
            queues,
            ..
        } = &mut self.contents;
        let kind = LocationKind::Lane(queue);
        let lanes = (0..locations.len()).filter(|&index| locations[index].kind == kind);
        let free = lanes.clone().find(|&it| streams[it].last <= span.start);
        let name = || format!("{} lane {}", queues[queue.index()].name, lanes.count());
        if let Some(name) = free.is_none().then(name) {
            locations.push(Location { name, kind });
            streams.push(Default::default());
            (self.journal).define(&Definition::Location(
                locations[locations.len() - 1].clone(),
            ));
        }
        let lane = free.unwrap_or(locations.len() - 1);
        streams[lane].last = span.end;
        LocationId(lane as u32)
    }

    /// Takes the filtered and submitted counts from the log. The reader will count as lost what was
    /// submitted and has no outcome.
    fn count_others(&mut self, log: &Log) {
        let queues = &mut self.checkpoint.queues;
        let mut rest = log.submitted(queues.len());
        for (totals, id) in queues.iter_mut().zip(0..) {
            let counts = &mut totals.accounting;
            let filtered = log.filtered(QueueId(id));
            counts.filtered = filtered.map_or(counts.filtered, |it| it.load(Relaxed));
            counts.submitted = counts.accounted();
            rest = rest.saturating_sub(counts.submitted);
        }
        if let Some(first) = queues.first_mut() {
            first.accounting.submitted += rest;
        }
        if rest == 0 {
            self.checkpoint
                .extensions
                .retain(|it| !matches!(it, CheckpointExtension::InFlight(..)));
        }
    }

    fn finish(mut self, time: Anchor) -> io::Result<()> {
        self.checkpoint.serial += 1;
        self.checkpoint.time = time;
        self.journal.checkpoint(&self.checkpoint);
        self.journal.close()
    }
}

/// Moves `anchor` on to `end`, at the rate that it has had since `start`.
fn extended(start: Anchor, anchor: Anchor, end: Timestamp) -> Anchor {
    let ticks = end.since(anchor.ticks);
    Anchor {
        ticks: anchor.ticks.max(end),
        nanos: anchor.nanos + (ticks as f64 / start.rate_until(anchor)).round() as u64,
    }
}
