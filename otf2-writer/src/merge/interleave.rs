//! Puts our events between Score-P's on a thread that both know.

use std::cmp::Ordering;
use std::io;
use std::iter::Peekable;

use zescore_analysis::read::Flows;
use zescore_analysis::scorep::UNKNOWN_POSITION;
use zescore_journal::clock::Timestamp;

use super::Theirs;
use super::thread::{Guest, SharedThread};
use crate::events::Events;
use crate::library::{Archive, Error, EventWriter, Kind, Result};

pub fn write(
    archive: &Archive,
    theirs: &Theirs,
    thread: &SharedThread,
    events: &mut Events,
    arrows: &Flows,
) -> Result<()> {
    let (id, declared) = (thread.id, theirs.survey.locations[&thread.id].events);
    let (recording, process, clock) = (events.recording, events.process, events.time);
    std::thread::scope(|scope| {
        let guests = thread.guests(scope, recording, process);
        let retime = |guest: Guest| Guest {
            time: Timestamp(clock.at(guest.time.0)),
            ..guest
        };
        let mut weaver = Weaver {
            guests: guests.map(|guest| guest.map(retime)).peekable(),
            events,
            arrows,
            begin: thread.begin,
            progress: Progress {
                position: 0,
                doubt: theirs.survey.ticks_per_second / 1000,
            },
            now: Timestamp(0),
        };
        archive.locations.write(id, &theirs.offsets[&id], |out| {
            let before = &mut |out: &mut EventWriter, kind, time| weaver.before(out, kind, time);
            theirs.reader.copy_events(id, declared, out, before)?;
            weaver.write_while(out, Timestamp::MAX, |_| true)
        })?;
        Ok(())
    })
}

struct Weaver<'w, 'e, Guests: Iterator> {
    guests: Peekable<Guests>,
    events: &'w mut Events<'e>,
    arrows: &'w Flows<'w>,
    begin: Option<u64>,
    progress: Progress,
    /// The time of the last event that has been written.
    now: Timestamp,
}

impl<Guests: Iterator<Item = io::Result<Guest>>> Weaver<'_, '_, Guests> {
    /// Writes what precedes an event of Score-P's, and gives that event's time.
    fn before(&mut self, out: &mut EventWriter, kind: Kind, time: Timestamp) -> Result<Timestamp> {
        let progress = self.progress;
        // A program may use its device before Score-P has begun, and after it has ended.
        self.now = match kind {
            Kind::ProgramBegin => {
                if self.begin.is_some_and(|begin| begin != time.0) {
                    return Err(Error::Unrelated("its program began at another time".into()));
                }
                let first = self.guests.peek().and_then(|guest| guest.as_ref().ok());
                first.map_or(time, |guest| guest.time.min(time))
            }
            Kind::ProgramEnd => {
                self.write_while(out, Timestamp::MAX, |_| true)?;
                time.max(self.now)
            }
            _ => {
                self.write_while(out, time, |guest| {
                    progress.comes_first(guest.position, guest.time, kind, time)
                })?;
                time
            }
        };
        self.progress.position += u64::from(matches!(kind, Kind::Enter | Kind::Leave));
        Ok(self.now)
    }

    fn write_while(
        &mut self,
        out: &mut EventWriter,
        latest: Timestamp,
        is_due: impl Fn(&Guest) -> bool,
    ) -> Result<()> {
        while let Some(guest) = self
            .guests
            .next_if(|guest| guest.as_ref().map_or(true, &is_due))
        {
            let guest = guest?;
            self.now = guest.time.min(latest).max(self.now);
            (self.events).thread_event(
                out,
                self.arrows,
                guest.location,
                self.now,
                &guest.record,
            )?;
        }
        Ok(())
    }
}

/// How far Score-P's events have been written.
#[derive(Clone, Copy)]
struct Progress {
    /// The enters and leaves among them.
    position: u64,
    /// Times that are this close may be in either order.
    doubt: u64,
}

impl Progress {
    /// Whether an event of ours comes before Score-P's next one.
    fn comes_first(self, position: u64, ours: Timestamp, next: Kind, theirs: Timestamp) -> bool {
        let by_time = match next {
            Kind::Opening | Kind::Enter => ours < theirs,
            _ => ours <= theirs,
        };
        if position == UNKNOWN_POSITION || ours.0.abs_diff(theirs.0) > self.doubt {
            return by_time;
        }
        match position.cmp(&self.position) {
            Ordering::Less => true,
            Ordering::Equal => matches!(next, Kind::Enter | Kind::Leave) || by_time,
            Ordering::Greater => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Score-P's next event is at 100, and follows its fifth enter or leave.
    fn first(position: u64, time: u64, next: Kind) -> bool {
        let progress = Progress {
            position: 5,
            doubt: 10,
        };
        progress.comes_first(position, Timestamp(time), next, Timestamp(100))
    }

    #[test]
    fn the_count_decides_between_close_times() {
        for time in [95, 100, 105] {
            assert!(first(5, time, Kind::Enter) && first(5, time, Kind::Leave));
            assert!(!first(6, time, Kind::Enter) && !first(6, time, Kind::Other));
        }
    }

    #[test]
    fn the_time_decides_where_it_is_clear_or_the_count_is_lost() {
        assert!(first(6, 80, Kind::Enter) && !first(5, 120, Kind::Leave));
        assert!(first(UNKNOWN_POSITION, 99, Kind::Enter));
        assert!(!first(UNKNOWN_POSITION, 101, Kind::Leave));
    }

    #[test]
    fn a_tie_parts_no_enter_from_its_metric_or_its_parameter() {
        assert!(first(5, 100, Kind::Other) && !first(5, 100, Kind::Opening));
    }
}
