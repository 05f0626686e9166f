//! A call in which the program asks about an event, from its prologue until its epilogue.

use std::sync::Arc;

use level_zero_sys::ze_event_handle_t;

use super::event::Event;
use super::reader::EventReader;
use super::timed_event::TimedEvent;
use crate::driver;
use crate::objects::Milestone;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// `zeEventHostSynchronize` also prints what the event's kernel has printed.
    Wait,
    Status,
    Timestamps,
    /// `zeEventQueryTimestampsExp` never waits.
    CachedTimestamps,
}

pub struct HostQuery {
    event: Arc<Event>,
    question: Question,
    /// The event that the driver is to be asked about.
    pub handle: ze_event_handle_t,
    /// The signal that must have run if the call succeeds.
    signal: Option<Milestone>,
    /// The events that the poller has to leave alone meanwhile: the program's, and its substitutes.
    in_use: [Option<Arc<TimedEvent>>; 3],
}

impl HostQuery {
    pub fn begin(event: Arc<Event>, question: Question) -> Self {
        let signal = event.awaited_signal();
        let (for_waits, of_command) = event
            .substitute()
            .map(|it| (it.for_waits, it.of_command))
            .unzip();
        let in_use = [event.timestamps().cloned(), for_waits, of_command];
        in_use.iter().flatten().for_each(|it| it.begin_query());
        let answerer = match question {
            Question::Wait | Question::Status => event.substitute_for_waits(),
            Question::Timestamps | Question::CachedTimestamps => event.substitute_for_queries(),
        };
        if question == Question::Timestamps && answerer.is_some() {
            // The driver has such a query wait for a counter-based event, but not for our substitute.
            let _ = driver::timestamps(event.handle);
        }
        Self {
            handle: answerer.map_or(event.handle, |answerer| answerer.handle),
            event,
            question,
            signal,
            in_use,
        }
    }

    /// Gives the submission that is now known to have signalled the event.
    pub fn end(self, reader: &EventReader, has_succeeded: bool) -> Option<Milestone> {
        // Some queries of timestamps succeed whether the event is signalled or not.
        let is_signalled =
            has_succeeded && matches!(self.question, Question::Wait | Question::Status);
        if is_signalled {
            self.event.note_awaited();
            let now = reader.clock.now();
            self.signal.iter().for_each(|at| at.note_awaited(now));
        }
        if let [.., Some(substitute)] = &self.in_use
            && is_signalled
            && self.question == Question::Wait
            && substitute.handle != self.handle
        {
            // The driver has tied the kernel's output to the substitute.
            let _ = driver::wait_for_event(substitute.handle, 0);
        }
        let in_use = self.in_use.iter().flatten();
        in_use.for_each(|event| event.end_query(reader, is_signalled));
        self.signal
    }
}
