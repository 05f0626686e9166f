//! Where the timestamps of one submitted command will be found.

use std::sync::Arc;

use zescore_adapter::accounting::Loss;

use super::copy_out::CopyRun;
use super::history::{Occasion, SharedOutcome};
use super::progress::Milestone;
use super::reader::Reader;
use super::reused_event::ReusedEvent;
use super::ticks::{Content, Outcome, Timing};
use crate::objects::OwnEvent;

pub enum Probe {
    /// No other command signals this event of ours.
    Own(Arc<OwnEvent>),
    Reused(Arc<ReusedEvent>, SharedOutcome),
    /// The command ran between two barriers.
    Between(Box<Barriers>),
    /// This times no command, and ends when the copy has been read.
    Copy(Arc<CopyRun>),
    /// This times no command, and ends when its submission is known to have finished.
    Submission,
}

pub struct Barriers {
    pub before: Probe,
    pub behind: Probe,
    /// On an out-of-order list, a barrier takes its start time before earlier commands have ended.
    pub in_order: bool,
}

impl Probe {
    /// Notes that the submission `at` signals an event of ours.
    pub fn of_signal(event: &Arc<ReusedEvent>, at: &Milestone) -> Self {
        let outcome = event.with_history(|history| history.signal(at, false));
        Self::Reused(event.clone(), outcome)
    }

    /// Gives `None` while the command, which belongs to the submission `at`, may be unfinished.
    pub fn poll(&self, at: &Milestone, reader: &Reader, occasion: Occasion) -> Option<Outcome> {
        match self {
            Self::Own(event) => read_own(event, at, reader),
            Self::Reused(event, outcome) => {
                if outcome.get().is_none() {
                    event.update(reader, occasion, |_| ());
                }
                outcome.get().copied()
            }
            Self::Between(barriers) => {
                let behind = barriers.behind.poll(at, reader, occasion)?;
                let before = barriers.before.poll(at, reader, occasion)?;
                Some(before.and_then(|before| Ok(between(before, behind?, barriers.in_order))))
            }
            Self::Copy(run) => run.poll(reader).then_some(Err(Loss::Untimed)),
            Self::Submission => at.is_finished().then_some(Err(Loss::Untimed)),
        }
    }

    /// Ends the probe of a command that may still run. Makes no driver call.
    pub fn give_up(&self, loss: Loss) -> Outcome {
        match self {
            Self::Own(event) => event.abandon(),
            Self::Reused(_, outcome) => return *outcome.get_or_init(|| Err(loss)),
            Self::Between(barriers) => {
                _ = barriers.before.give_up(loss);
                _ = barriers.behind.give_up(loss);
            }
            Self::Copy(run) => run.give_up(true),
            Self::Submission => {}
        }
        Err(loss)
    }

    /// Ends the probe of a command that the driver has refused.
    pub fn cancel(&self) {
        match self {
            Self::Reused(event, outcome) => event.with_history(|history| history.cancel(outcome)),
            Self::Between(barriers) => {
                barriers.before.cancel();
                barriers.behind.cancel();
            }
            Self::Copy(run) => run.give_up(false),
            Self::Own(_) | Self::Submission => {}
        }
    }
}

fn read_own(event: &OwnEvent, at: &Milestone, reader: &Reader) -> Option<Outcome> {
    let is_finished = at.is_finished();
    let content = reader.read(at, || event.timestamps())?;
    if content.is_signalled() {
        at.note_signalled();
    }
    match content {
        Content::Times(ticks) => Some(Ok(Timing::new(ticks, reader.clock.now(), true))),
        Content::NoTimes => Some(Err(Loss::Untimed)),
        Content::NotSignalled => is_finished.then_some(Err(Loss::Untimed)),
        Content::Error(loss) => {
            event.abandon();
            Some(Err(loss))
        }
    }
}

fn between(before: Timing, behind: Timing, in_order: bool) -> Timing {
    let (start, end) = behind.ticks;
    let ticks = (before.ticks.1, if in_order { start } else { end });
    Timing { ticks, ..behind }
}
