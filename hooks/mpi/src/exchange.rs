//! One measurement of every rank's clock against the world's.
//!
//! A parent asks its child for the time, over and over. The child has read its clock somewhere
//! between question and answer, so the fastest round trip tells most. The last message is the result.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::SystemTime;

use zescore_adapter::clock::{self, Alignment, monotonic_nanos};

use crate::channel::{Channel, Wait, Words};
use crate::library::Failed;
use crate::tree::Node;

const QUESTION: Words = [0; 4];
const RESULT: u64 = 1;

/// Round trips go on until the result is this good, in nanoseconds,
const GOOD_ERROR: u64 = 2_000;
const FEWEST_TRIPS: u32 = 50;
/// or the network can do no better,
const MOST_TRIPS: u32 = 1_000;
/// or the hosts are too busy.
const MOST_NANOS: u64 = 1_000_000_000;

pub struct Exchange {
    pub channel: Channel,
    node: Node,
    /// On rank 0, what makes its clock the world's.
    epoch: u64,
}

impl Exchange {
    /// Collective.
    pub fn new(channel: Channel) -> Result<Self, Failed> {
        let mut domain = DefaultHasher::new();
        clock::domain().hash(&mut domain);
        let node = Node::of(channel.place.rank, &channel.gather(domain.finish())?);
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let epoch = (date.as_nanos() as u64).wrapping_sub(monotonic_nanos());
        Ok(Self {
            channel,
            node,
            epoch,
        })
    }

    /// Collective.
    pub fn measure(&self) -> Result<Alignment, Failed> {
        // Clocks drift, so no result may wait for a late rank.
        self.channel.barrier()?;
        let own = match self.node.parent {
            Some(parent) => self.answer(parent)?,
            None => self.of_the_root(),
        };
        for &child in &self.node.children {
            self.tell(child, self.ask(child, own)?)?;
        }
        for &follower in &self.node.followers {
            self.tell(follower, own)?;
        }
        // A rank that went back to the program would take the processor from those that measure.
        self.channel.barrier()?;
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

    fn answer(&self, parent: u32) -> Result<Alignment, Failed> {
        let mut wait = Wait::Asleep;
        loop {
            if let [RESULT, nanos, world, error] = self.channel.receive(parent, wait)? {
                return Ok(Alignment {
                    nanos,
                    world,
                    error,
                });
            }
            self.channel.send(parent, [monotonic_nanos(), 0, 0, 0])?;
            wait = Wait::Alert;
        }
    }

    fn ask(&self, child: u32, own: Alignment) -> Result<Alignment, Failed> {
        let mut best = self.round_trip(child, own)?;
        // The first one may have had to make a connection.
        let began = monotonic_nanos();
        for trips in 1..MOST_TRIPS {
            best = std::cmp::min_by_key(best, self.round_trip(child, own)?, |trip| trip.error);
            let is_good = trips >= FEWEST_TRIPS && best.error - own.error <= GOOD_ERROR;
            if is_good || monotonic_nanos() - began > MOST_NANOS {
                break;
            }
        }
        Ok(best)
    }

    fn round_trip(&self, child: u32, own: Alignment) -> Result<Alignment, Failed> {
        let asked = monotonic_nanos();
        self.channel.send(child, QUESTION)?;
        let [nanos, ..] = self.channel.receive(child, Wait::Alert)?;
        let half = (monotonic_nanos() - asked).div_ceil(2);
        Ok(Alignment {
            nanos,
            world: own
                .world
                .wrapping_add((asked + half).wrapping_sub(own.nanos)),
            error: own.error + half,
        })
    }

    fn tell(&self, rank: u32, result: Alignment) -> Result<(), Failed> {
        let words = [RESULT, result.nanos, result.world, result.error];
        self.channel.send(rank, words)
    }
}
