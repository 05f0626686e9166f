//! The kernels, copies and fills of many queues, merged by their start.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use zescore_journal::definitions::{LocationId, Role};
use zescore_journal::event::{Operation, Span};

use super::clock::{Nanos, ProcessClock};
use crate::read::{BatchedRecords, Recording, spans_of};

/// A kernel, a copy or a fill that a device has executed.
#[derive(Clone, Copy)]
pub struct DeviceOperation {
    pub start: Nanos,
    pub end: Nanos,
    /// An index into the recording's processes.
    pub process: usize,
    pub operation: Operation,
}

/// The operations of several lanes in the order of their starts. It leaves out barriers and the
/// like, during which a device waits.
pub struct MergedOperations<'a> {
    recording: &'a Recording,
    /// The reader of each lane, which holds memory only from its process's start to its own end.
    lanes: Vec<Option<LaneReader<'a>>>,
    /// For each lane that has not ended, a time before which it has nothing.
    due: BinaryHeap<Reverse<(Nanos, usize)>>,
}

struct LaneReader<'a> {
    process: usize,
    clock: ProcessClock<'a>,
    spans: BatchedRecords<'a, Span>,
    next: Option<DeviceOperation>,
}

impl<'a> MergedOperations<'a> {
    /// Merges `lanes`, each of which is the index of a process and one of its locations.
    pub fn of(recording: &'a Recording, lanes: &[(usize, LocationId)]) -> Self {
        let lanes = lanes.iter().map(|&(index, location)| {
            let process = &recording.processes[index];
            LaneReader {
                process: index,
                clock: ProcessClock::of(process, recording.clock),
                spans: spans_of(process, location),
                next: None,
            }
        });
        let due = |(index, lane): (_, LaneReader<'a>)| {
            (Reverse((lane.clock.lifetime().0, index)), Some(lane))
        };
        let (due, lanes) = lanes.enumerate().map(due).collect();
        Self {
            recording,
            lanes,
            due,
        }
    }

    pub fn next_operation(&mut self) -> io::Result<Option<DeviceOperation>> {
        while let Some(Reverse((_, index))) = self.due.pop()
            && let Some(lane) = &mut self.lanes[index]
        {
            let work = lane.next;
            lane.next = lane.read(self.recording)?;
            match lane.next {
                Some(next) => self.due.push(Reverse((next.start, index))),
                None => self.lanes[index] = None,
            }
            if work.is_some() {
                return Ok(work);
            }
        }
        Ok(None)
    }
}

impl LaneReader<'_> {
    fn read(&mut self, recording: &Recording) -> io::Result<Option<DeviceOperation>> {
        for span in &mut self.spans {
            let span = span?;
            if let Role::Kernel | Role::Copy | Role::Fill =
                recording.region(span.operation.region).role
            {
                return Ok(Some(DeviceOperation {
                    start: self.clock.nanos(span.start),
                    end: self.clock.nanos(span.end),
                    process: self.process,
                    operation: span.operation,
                }));
            }
        }
        Ok(None)
    }
}
