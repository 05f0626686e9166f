//! Where the timestamps of one submitted command will be found.

use std::sync::Arc;

use zescore_adapter::accounting::Loss;

use super::copy_out::CopyRun;
use super::history::QueryReason;
use super::reader::EventReader;
use super::ticks::{EventContent, Outcome, Timing};
use super::timed_event::PendingTimes;
use crate::driver;
use crate::objects::Milestone;

pub enum TimestampProbe {
    Event(PendingTimes),
    /// The command's event can be read once the second is signalled.
    Marked(PendingTimes, PendingTimes),
    /// The command ran between two barriers.
    Between(Box<Barriers>),
    /// This times no command, and ends when the copy has been read.
    Copy(Arc<CopyRun>),
    /// This times no command, and ends when its submission is known to have finished.
    Submission,
}

pub struct Barriers {
    pub before: PendingTimes,
    pub behind: PendingTimes,
    /// On an out-of-order list, a barrier takes its start time before earlier commands have ended.
    pub in_order: bool,
    /// This has the command's exact times, unless the other process has overwritten them first.
    pub copy: Option<Arc<CopyRun>>,
}

impl TimestampProbe {
    /// Gives `None` while the command, which belongs to the submission `at`, may be unfinished.
    pub fn poll(
        &self,
        at: &Milestone,
        reader: &EventReader,
        reason_to_query: QueryReason,
    ) -> Option<Outcome> {
        match self {
            Self::Event(reading) => reading.poll(reader, reason_to_query),
            Self::Marked(reading, marker) => {
                let is_prompt = marker
                    .poll(reader, reason_to_query)?
                    .is_ok_and(|it| it.is_prompt);
                let outcome = reading.poll(reader, QueryReason::Poll)?;
                // A query of timestamps does not make the driver forget a converted event's list.
                let event = &reading.event;
                event.unless_queried(reader, at, || _ = driver::query_status(event.handle));
                Some(outcome.map(|timing| Timing {
                    is_prompt,
                    ..timing
                }))
            }
            Self::Between(barriers) => barriers.poll(reader, reason_to_query),
            Self::Copy(run) => run.poll(reader).then_some(Err(Loss::Untimed)),
            Self::Submission => at.is_finished().then_some(Err(Loss::Untimed)),
        }
    }

    /// Ends the probe of a command that may still run. Makes no driver call.
    pub fn give_up(&self, loss: Loss) -> Outcome {
        match self {
            Self::Event(reading) | Self::Marked(reading, _) => {
                return reading.outcome().unwrap_or(Err(loss));
            }
            Self::Copy(run) => run.give_up(true),
            Self::Between(_) | Self::Submission => {}
        }
        Err(loss)
    }

    /// Ends the probe of a command that the driver has refused.
    pub fn cancel(&self) {
        match self {
            Self::Event(reading) => reading.cancel(),
            Self::Between(barriers) => {
                barriers.before.cancel();
                barriers.behind.cancel();
            }
            Self::Copy(run) => run.give_up(false),
            // Only an immediate list has a marker, and only once the driver has taken the command.
            Self::Marked(..) | Self::Submission => {}
        }
    }
}

impl Barriers {
    fn poll(&self, reader: &EventReader, reason_to_query: QueryReason) -> Option<Outcome> {
        let before = self.before.poll(reader, reason_to_query)?;
        let behind = self.behind.poll(reader, reason_to_query)?;
        let copy = match &self.copy {
            Some(copy) => copy.content(0, reader)?,
            None => EventContent::NoTimes,
        };
        Some(before.and_then(|before| {
            let behind = behind?;
            let (first, (start, last)) = (before.ticks.1, behind.ticks);
            let ticks = match copy {
                EventContent::Times(exact)
                    if [first.0, exact.0.0, exact.1.0, last.0].is_sorted() =>
                {
                    exact
                }
                _ => {
                    reader.note_enclosing_times();
                    (first, if self.in_order { start } else { last })
                }
            };
            Ok(Timing { ticks, ..behind })
        }))
    }
}
