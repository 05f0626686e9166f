//! What a rank does before and after `MPI_Init`, and in `MPI_Finalize`.

use std::ffi::c_int;
use std::path::PathBuf;

use parking_lot::Mutex;
use zescore_adapter::clock::{Alignment, monotonic_nanos};
use zescore_experiment::ParticipationCheck;
use zescore_experiment::job::Job;
use zescore_runtime::{Session, nestable_shield};

use super::channel::{MpiChannel, WaitMethod};
use super::exchange::Exchange;
use crate::library::{MpiError, MpiLibrary, WorldRank};

/// A rank that has registered with the others, and so has to obey their common decision.
pub struct Starting {
    session: &'static Session,
    mpi: MpiLibrary,
    participation: ParticipationCheck,
}

/// A rank that the others expect at the second measurement.
struct Joined {
    session: &'static Session,
    exchange: Exchange,
    /// The folder of the [`ParticipationCheck`], if this rank is to remove it.
    folder_to_remove: Option<PathBuf>,
    first: Option<Alignment>,
}

static JOINED: Mutex<Option<Joined>> = Mutex::new(None);

impl Starting {
    /// Registers the rank before it starts `mpi`, which is `None` if its ABI is unknown. Gives `None`
    /// if the rank takes no part.
    pub fn announce(mpi: Option<MpiLibrary>) -> Option<Self> {
        let job = Job::from_env()?;
        let session = Session::get()?;
        let Some(mpi) = mpi else {
            fall_back(session, "this MPI has neither Open MPI's ABI nor MPICH's");
            return None;
        };
        let participation = ParticipationCheck::register(session.journal_folder()?, &job)
            .inspect_err(|error| {
                fall_back(
                    session,
                    &format!("this rank could not register with the others: {error}"),
                )
            })
            .ok()?;
        Some(Self {
            session,
            mpi,
            participation,
        })
    }

    /// Aligns the clocks after `MPI_Init` has returned, if all ranks take part.
    pub fn join(self) {
        let session = self.session;
        match self
            .mpi
            .world()
            .map(|it| MpiChannel::of_world(self.mpi, it))
        {
            Some(world) if self.all_take_part(&world) => report(session, self.measure(world)),
            world => {
                self.participation.leave();
                if world.is_some() {
                    fall_back(
                        session,
                        "not every MPI rank is measured into this directory",
                    );
                }
            }
        }
    }

    /// Gives the same answer on all ranks. A yes goes from rank 0 down a binomial tree of messages.
    fn all_take_part(&self, channel: &MpiChannel) -> bool {
        let WorldRank { rank, size } = channel.world;
        let (parent, wait) = (rank & rank.wrapping_sub(1), WaitMethod::LongSleeps);
        let listen = |limit| channel.probe(parent, wait, limit).is_ok();
        let is_agreed = match rank {
            0 => self.participation.decide(size),
            _ => {
                self.participation.await_decision(size, listen)
                    && channel.receive(parent, wait).is_ok()
            }
        };
        if is_agreed {
            let children = (0..rank.trailing_zeros())
                .rev()
                .map(|bit| rank + (1 << bit));
            // An error on this communicator ends the job.
            children
                .filter(|&it| it < size)
                .for_each(|it| _ = channel.send(it, [0; 4]));
        }
        is_agreed
    }

    fn measure(self, world: MpiChannel) -> Result<Alignment, MpiError> {
        let is_root = world.world.rank == 0;
        let mut exchange = Exchange::new(world.duplicate()?)?;
        // All ranks have got here, and none gets past the measurement before rank 0 does.
        if is_root {
            self.participation.remove_decision();
        }
        let alignment = exchange.measure();
        let folder = self.participation.leave();
        let first = alignment.as_ref().ok().copied();
        exchange.channel.at_finalize(finalizing)?;
        *JOINED.lock() = Some(Joined {
            session: self.session,
            folder_to_remove: (is_root || exchange.has_one_clock).then_some(folder),
            first,
            exchange,
        });
        alignment
    }
}

impl Joined {
    fn measure(mut self) -> Result<Alignment, MpiError> {
        // One clock cannot drift, so `MPI_Finalize` need not wait for other ranks then.
        let alignment = match self.exchange.has_one_clock {
            true => self.first.map(at_present).ok_or(MpiError),
            false => self.exchange.measure(),
        };
        self.exchange.channel.close();
        _ = self.folder_to_remove.map(std::fs::remove_dir);
        alignment
    }
}

fn at_present(earlier: Alignment) -> Alignment {
    let nanos = monotonic_nanos();
    let world = earlier.world + nanos - earlier.nanos;
    Alignment {
        nanos,
        world,
        ..earlier
    }
}

extern "C" fn finalizing() -> c_int {
    let take = || JOINED.lock().take();
    // Even if a signal handler has interrupted our own code, the other ranks wait for this one.
    nestable_shield(|| take().map(|joined| report(joined.session, joined.measure())));
    0
}

fn report(session: &Session, result: Result<Alignment, MpiError>) {
    match result {
        Ok(alignment) => {
            log::debug!("clock aligned: {alignment:?}");
            session.measurement.align(alignment);
        }
        Err(MpiError) => session
            .measurement
            .notice("an MPI call failed while clocks were compared"),
    }
}

fn fall_back(session: &Session, reason: &str) {
    let message = format!("different hosts would be aligned by wall time, because {reason}");
    session.measurement.notice(&message);
}
