//! What a rank does before and after `MPI_Init`, and in `MPI_Finalize`.

use std::ffi::c_int;
use std::path::PathBuf;

use parking_lot::Mutex;
use zescore_adapter::clock::Alignment;
use zescore_experiment::job::Job;
use zescore_runtime::symbols::Address;
use zescore_runtime::{Session, library_at, nestable_shield};

use crate::channel::Channel;
use crate::exchange::Exchange;
use crate::library::{Failed, Library, Place};
use crate::roll_call::RollCall;

/// A rank that has answered the roll call, and so has to obey its verdict.
pub struct Starting {
    session: &'static Session,
    mpi: Library,
    roll_call: RollCall,
}

/// A rank that the others expect at the second measurement.
struct Joined {
    session: &'static Session,
    exchange: Exchange,
    /// The folder of the roll call, if this rank is to remove it.
    litter: Option<PathBuf>,
}

static JOINED: Mutex<Option<Joined>> = Mutex::new(None);

impl Starting {
    /// Comes before the call of `init`. `None` if the rank takes no part.
    pub fn announce(init: Address) -> Option<Self> {
        if belongs_to_scorep(init) {
            return None;
        }
        let mpi = Library::at(Library::behind(init)?);
        if mpi.is_some_and(|mpi| mpi.is_initialized()) {
            return None;
        }
        let job = Job::from_env()?;
        let session = Session::get()?;
        let Some(mpi) = mpi else {
            fall_back(session, "this MPI has neither Open MPI's ABI nor MPICH's");
            return None;
        };
        let roll_call = RollCall::answer(session.journal_folder()?, &job)
            .inspect_err(|error| fall_back(session, &format!("the roll call failed: {error}")))
            .ok()?;
        Some(Self {
            session,
            mpi,
            roll_call,
        })
    }

    /// Comes after that call.
    pub fn join(self) {
        let session = self.session;
        match self.mpi.place() {
            Some(place) if self.roll_call.all_are_present(place) => {
                report(session, self.measure(place));
            }
            place => {
                self.roll_call.leave();
                if place.is_some() {
                    fall_back(
                        session,
                        "not every MPI rank is measured into this directory",
                    );
                }
            }
        }
    }

    fn measure(self, place: Place) -> Result<Alignment, Failed> {
        let exchange = Exchange::new(Channel::open(self.mpi, place)?)?;
        // All ranks have got here, and none gets past the measurement before rank 0 does.
        if place.rank == 0 {
            self.roll_call.remove_verdict();
        }
        let alignment = exchange.measure()?;
        let folder = self.roll_call.leave();
        exchange.channel.at_finalize(finalizing)?;
        *JOINED.lock() = Some(Joined {
            session: self.session,
            exchange,
            litter: (place.rank == 0).then_some(folder),
        });
        Ok(alignment)
    }
}

impl Joined {
    fn measure(self) -> Result<Alignment, Failed> {
        let alignment = self.exchange.measure()?;
        self.exchange.channel.close();
        _ = self.litter.map(std::fs::remove_dir);
        Ok(alignment)
    }
}

extern "C" fn finalizing() -> c_int {
    let take = || JOINED.lock().take();
    // Even if a signal handler has interrupted our own code, the other ranks wait for this one.
    nestable_shield(|| take().map(|joined| report(joined.session, joined.measure())));
    0
}

/// Score-P measures offsets itself, and they correct our events too.
fn belongs_to_scorep(function: Address) -> bool {
    let library = library_at(function);
    let name = library.as_ref().and_then(|path| path.file_name());
    name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"libscorep"))
}

fn report(session: &Session, result: Result<Alignment, Failed>) {
    match result {
        Ok(alignment) => {
            log::debug!("clock aligned: {alignment:?}");
            session.measurement.align(alignment);
        }
        Err(Failed) => session
            .measurement
            .notice("an MPI call failed while clocks were compared"),
    }
}

fn fall_back(session: &Session, reason: &str) {
    let message = format!("different hosts would be aligned by wall time, because {reason}");
    session.measurement.notice(&message);
}
