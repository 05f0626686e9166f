//! What a process knows of its MPI, from `MPI_Init` on.

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::communication::{Communication, RequestId};
use zescore_runtime::{PerProcess, Session};

use crate::abi::MpiHandle;
use crate::communicators::{Communicator, Communicators};
use crate::library::MpiLibrary;
use crate::requests::Requests;

pub struct World {
    pub session: &'static Session,
    pub mpi: MpiLibrary,
    pub communicators: Communicators,
    pub requests: Requests,
    /// The communicator of each message that a probe has matched, until it is received.
    pub matched: Mutex<HashMap<MpiHandle, Communicator>>,
}

static WORLD: PerProcess<World> = PerProcess::new();

impl World {
    /// Begins to follow the handles, if `MPI_Init` has succeeded.
    pub fn begin(session: &'static Session, mpi: MpiLibrary) -> Option<&'static Self> {
        let rank = mpi.world()?;
        Some(WORLD.get_or_init(|| Self {
            session,
            mpi,
            communicators: Communicators::new(session, mpi, rank),
            requests: Requests::default(),
            matched: Mutex::default(),
        }))
    }

    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        WORLD.get()
    }

    #[inline(always)]
    pub fn record(&self, record: Communication) {
        self.session.on_thread(
            #[inline(always)]
            |thread| _ = thread.communicate(record),
        );
    }

    /// Gives an id to an operation that starts now, unless recording is off.
    #[inline(always)]
    pub fn request_id(&self) -> Option<RequestId> {
        let is_recording = self.session.measurement.is_recording();
        is_recording.then(|| self.requests.fresh_id())
    }

    /// Notes that a test or a probe has found something, so that its region is recorded.
    #[inline(always)]
    pub fn found(&self) {
        self.session.on_thread(|thread| thread.confirm());
    }
}
