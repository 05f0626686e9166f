//! The kernels, copies and fills of many queues, merged by their start.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use zescore_journal::definitions::{LocationId, Role};
use zescore_journal::event::{Operation, Span};

use super::clock::{Axis, Nanos};
use crate::read::{BatchedRecords, Recording, spans_of};

#[derive(Clone, Copy)]
pub struct Work {
    pub start: Nanos,
    pub end: Nanos,
    /// An index into the recording's processes.
    pub process: usize,
    pub operation: Operation,
}

/// Leaves out barriers and the like, during which a device waits.
pub struct WorkInOrder<'a> {
    recording: &'a Recording,
    /// A lane holds memory only from its process's start to its own end.
    lanes: Vec<Option<Lane<'a>>>,
    /// For each lane that has not ended, a time before which it has nothing.
    due: BinaryHeap<Reverse<(Nanos, usize)>>,
}

struct Lane<'a> {
    process: usize,
    axis: Axis<'a>,
    spans: BatchedRecords<'a, Span>,
    next: Option<Work>,
}

impl<'a> WorkInOrder<'a> {
    /// `lanes` are the index of a process and one of its locations.
    pub fn of(recording: &'a Recording, lanes: &[(usize, LocationId)]) -> Self {
        let lanes = lanes.iter().map(|&(index, location)| {
            let process = &recording.processes[index];
            Lane {
                process: index,
                axis: Axis::of(process, recording.clock),
                spans: spans_of(process, location),
                next: None,
            }
        });
        let due = |(index, lane): (_, Lane<'a>)| (Reverse((lane.axis.life().0, index)), Some(lane));
        let (due, lanes) = lanes.enumerate().map(due).collect();
        Self {
            recording,
            lanes,
            due,
        }
    }

    pub fn next_work(&mut self) -> io::Result<Option<Work>> {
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

impl Lane<'_> {
    fn read(&mut self, recording: &Recording) -> io::Result<Option<Work>> {
        for span in &mut self.spans {
            let span = span?;
            if let Role::Kernel | Role::Copy | Role::Fill =
                recording.region(span.operation.region).role
            {
                return Ok(Some(Work {
                    start: self.axis.nanos(span.start),
                    end: self.axis.nanos(span.end),
                    process: self.process,
                    operation: span.operation,
                }));
            }
        }
        Ok(None)
    }
}
