//! One measurement of every rank's clock against the world's.
//!
//! A parent asks its child for the time, over and over. The child has read its clock somewhere
//! between question and answer. The last message is the result.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::SystemTime;

use zescore_adapter::clock::{self, Alignment, monotonic_nanos};

use super::channel::{MpiChannel, WaitMethod};
use super::estimate::{Estimate, bracket};
use super::tree::Neighbours;
use crate::library::MpiError;

/// A parent's message begins with this, or with the phase if it is a question.
const RESULT: u64 = u64::MAX;

/// No way to wait is fast everywhere. Two ranks that share a processor have to yield it, unless a
/// third would take it and keep it. On busy processors of their own they must not let go.
const WAITS: [WaitMethod; 3] = [
    WaitMethod::Yielding,
    WaitMethod::ShortSleeps,
    WaitMethod::Spinning,
];
/// Parent and child try each of the [`WAITS`] in turn, for this long.
const PHASE_NANOS: u64 = 25_000_000;

/// Round trips end once the error is down to this many nanoseconds, after [`FEWEST_TRIPS`].
const GOOD_ERROR: u64 = 2_500;
const FEWEST_TRIPS: u32 = 50;
/// After this many round trips, the network is taken to do no better.
const MOST_TRIPS: u32 = 1_000;
/// After this time, the hosts are taken to be too busy to do better.
const MOST_NANOS: u64 = 1_000_000_000;

pub struct Exchange {
    pub channel: MpiChannel,
    neighbours: Neighbours,
    /// What rank 0 adds to its monotonic clock to get world time.
    epoch: u64,
    /// All ranks read the same clock.
    pub has_one_clock: bool,
}

impl Exchange {
    /// Finds out who measures whose clock. All ranks must call this.
    pub fn new(channel: MpiChannel) -> Result<Self, MpiError> {
        let mut domain = DefaultHasher::new();
        clock::domain().hash(&mut domain);
        let domains = channel.gather(domain.finish())?;
        let neighbours = Neighbours::of(channel.world.rank, &domains);
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let epoch = (date.as_nanos() as u64).wrapping_sub(monotonic_nanos());
        Ok(Self {
            channel,
            neighbours,
            epoch,
            has_one_clock: domains.iter().all(|&it| it == domains[0]),
        })
    }

    /// Measures this rank's clock against world time. All ranks must call this.
    pub fn measure(&mut self) -> Result<Alignment, MpiError> {
        self.channel.change_tag();
        self.channel.without_yielding(|| {
            // Clocks drift, so no result may wait for a late rank.
            self.channel.barrier()?;
            let own = self.walk_the_tree();
            // A rank that went back to the program would take the processor from those that measure.
            self.channel.barrier().and(own)
        })
    }

    fn walk_the_tree(&self) -> Result<Alignment, MpiError> {
        let own = match self.neighbours.parent {
            Some(parent) => self.answer(parent)?,
            None => self.of_the_root(),
        };
        for &child in &self.neighbours.children {
            self.send_result(child, self.ask(child, own)?)?;
        }
        for &follower in &self.neighbours.followers {
            self.send_result(follower, own)?;
        }
        Ok(own)
    }

    fn of_the_root(&self) -> Alignment {
        let nanos = monotonic_nanos();
        Alignment {
            nanos,
            world: nanos.wrapping_add(self.epoch),
            error: 0,
        }
    }

    fn answer(&self, parent: u32) -> Result<Alignment, MpiError> {
        let mut wait = WaitMethod::LongSleeps;
        loop {
            wait = match self.channel.receive(parent, wait)? {
                [RESULT, nanos, world, error] => {
                    return Ok(Alignment {
                        nanos,
                        world,
                        error,
                    });
                }
                [phase, ..] => wait_of(phase),
            };
            self.channel.send(parent, [monotonic_nanos(), 0, 0, 0])?;
        }
    }

    fn ask(&self, child: u32, own: Alignment) -> Result<Alignment, MpiError> {
        let now = || own.world + monotonic_nanos() - own.nanos;
        let round_trip = |phase| {
            let asked = now();
            self.channel.send(child, [phase, 0, 0, 0])?;
            let [nanos, ..] = self.channel.receive(child, wait_of(phase))?;
            Ok(bracket(nanos, asked, now()))
        };
        let mut estimate = Estimate::new(round_trip(0)?);
        // The first one may have had to make a connection.
        let began = now();
        for trips in 1..MOST_TRIPS {
            let spent = now() - began;
            if spent > MOST_NANOS || trips >= FEWEST_TRIPS && estimate.best.error <= GOOD_ERROR {
                break;
            }
            estimate.add(round_trip(spent / PHASE_NANOS)?);
        }
        Ok(Alignment {
            error: own.error + estimate.best.error,
            ..estimate.best
        })
    }

    fn send_result(&self, rank: u32, result: Alignment) -> Result<(), MpiError> {
        let words = [RESULT, result.nanos, result.world, result.error];
        self.channel.send(rank, words)
    }
}

fn wait_of(phase: u64) -> WaitMethod {
    WAITS[phase as usize % WAITS.len()]
}
