//! The program's communicators, each with a key that all its members find without a message.
//!
//! A communicator that is made collectively from a parent is told by that parent, by the number of
//! such calls on it, and by its first member. Any other is told by its members, and by how many
//! with those members came before it.

use std::ffi::c_int;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use zescore_adapter::communication::Message;
use zescore_adapter::definitions::{self, CommunicatorId};
use zescore_runtime::Session;

use crate::abi::MpiHandle;
use crate::action::Creation;
use crate::library::{MpiLibrary, WorldRank};

#[derive(Clone, Copy)]
pub struct Communicator {
    pub id: CommunicatorId,
    /// The process's rank in its own group, and the size of that.
    pub rank: u32,
    pub size: u32,
    /// The size of the other group, if it is an intercommunicator.
    pub remote_size: Option<u32>,
    /// Whether the other group comes first among the ranks that count through both.
    is_second: bool,
}

impl Communicator {
    /// A communicator that we have not seen being made.
    const UNKNOWN: Self = Self::of(0, u32::MAX);

    const fn of(rank: u32, size: u32) -> Self {
        Self {
            id: CommunicatorId::UNKNOWN,
            rank,
            size,
            remote_size: None,
            is_second: false,
        }
    }

    /// The number of ranks that the process can name.
    pub fn peers(&self) -> u32 {
        self.remote_size.unwrap_or(self.size)
    }

    /// The process's own rank among those that count through both groups.
    pub fn own_rank(&self) -> u32 {
        self.rank + if self.is_second { self.peers() } else { 0 }
    }

    /// Gives a rank that the program has named as it counts through both groups. `MPI_PROC_NULL` and
    /// an invalid one give `None`.
    #[inline]
    pub fn peer(&self, rank: c_int) -> Option<u32> {
        let rank = u32::try_from(rank).ok().filter(|&it| it < self.peers())?;
        let is_behind_us = self.remote_size.is_some() && !self.is_second;
        Some(rank + if is_behind_us { self.size } else { 0 })
    }

    #[inline]
    pub fn message(&self, peer: c_int, tag: c_int, bytes: u64) -> Option<Message> {
        Some(Message {
            communicator: self.id,
            peer: self.peer(peer)?,
            tag: tag.try_into().ok()?,
            bytes,
            request: None,
        })
    }
}

struct Known {
    communicator: Communicator,
    /// The key is `None` if a member belongs to another job.
    key: Option<u64>,
    /// So many calls have made communicators collectively from this one.
    derivations: u64,
}

pub struct Communicators {
    session: &'static Session,
    mpi: MpiLibrary,
    world: Communicator,
    /// `MPI_COMM_SELF` is defined only once it is used, since each rank has one of its own.
    has_self: OnceLock<()>,
    by_handle: RwLock<HashMap<MpiHandle, Known>>,
    /// For the hash of each list of members, how many communicators were assembled from it.
    assembled: Mutex<HashMap<u64, u64>>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Communicators {
    pub fn new(session: &'static Session, mpi: MpiLibrary, world: WorldRank) -> Self {
        let mut all = Self {
            session,
            mpi,
            world: Communicator::of(world.rank, world.size),
            has_self: OnceLock::new(),
            by_handle: RwLock::default(),
            assembled: Mutex::default(),
        };
        let handle = mpi.constants.comm_world;
        all.world = all.define(handle, all.world, Some(0), ("MPI_COMM_WORLD", None));
        all
    }

    #[inline]
    pub fn get(&self, handle: MpiHandle) -> Communicator {
        match handle == self.mpi.constants.comm_world {
            true => self.world,
            false => self.find(handle).unwrap_or(Communicator::UNKNOWN),
        }
    }

    /// Gives a communicator with its true sizes, even an unknown one. It has to be valid.
    pub fn with_sizes(&self, handle: MpiHandle) -> Communicator {
        match self.get(handle) {
            known if known.size != Communicator::UNKNOWN.size => known,
            _ => self.query(handle),
        }
    }

    fn find(&self, handle: MpiHandle) -> Option<Communicator> {
        if handle == self.mpi.constants.comm_self {
            let (alone, key) = (Communicator::of(0, 1), Some(hash(self.world.rank)));
            (self.has_self)
                .get_or_init(|| _ = self.define(handle, alone, key, ("MPI_COMM_SELF", None)));
        }
        Some(self.by_handle.read().get(&handle)?.communicator)
    }

    /// Notes a call that has succeeded in making the communicator `new`, which may be null here.
    pub fn create(&self, creation: Creation, parent: MpiHandle, new: MpiHandle) {
        let of_parent = (creation != Creation::Assemble).then(|| self.get(parent));
        let origin = of_parent.and_then(|_| self.derive_from(parent));
        if new == self.mpi.constants.comm_null {
            return;
        }
        let (communicator, key) = match (creation, of_parent) {
            // MPI must not be asked about a duplicate whose request is still pending.
            (Creation::Duplicate(_), Some(original)) => (original, origin),
            _ => self.examine(new, creation, origin),
        };
        let parent = of_parent.map(|it| it.id);
        self.define(new, communicator, key, ("", parent));
    }

    pub fn free(&self, handle: MpiHandle) {
        self.by_handle.write().remove(&handle);
    }

    /// Counts a call that makes communicators from `parent`, and gives what tells it from all others.
    fn derive_from(&self, parent: MpiHandle) -> Option<u64> {
        let by_handle = &mut self.by_handle.write();
        let parent = by_handle.get_mut(&parent)?;
        parent.derivations += 1;
        Some(hash((parent.key?, parent.derivations)))
    }

    /// Gives a new communicator's sizes and its key.
    fn examine(
        &self,
        handle: MpiHandle,
        creation: Creation,
        origin: Option<u64>,
    ) -> (Communicator, Option<u64>) {
        let mut communicator = self.query(handle);
        let most = if creation == Creation::Assemble {
            u32::MAX
        } else {
            1
        };
        let members = |size: u32, group_of| self.world_ranks(group_of, handle, size.min(most));
        let local = members(communicator.size, self.mpi.comm_group);
        let remote = communicator
            .remote_size
            .map(|size| members(size, self.mpi.comm_remote_group));
        communicator.is_second = remote.as_ref().is_some_and(|remote| *remote < local);
        let mut groups: Vec<_> = remote.into_iter().chain([local]).collect();
        groups.sort();
        let is_of_this_job = groups.iter().flatten().all(|&rank| rank >= 0);
        let origin = match creation {
            Creation::Assemble => {
                let assembled = &mut self.assembled.lock();
                let count = assembled.entry(hash(&groups)).or_default();
                *count += 1;
                Some(*count)
            }
            _ => origin,
        };
        (
            communicator,
            origin
                .filter(|_| is_of_this_job)
                .map(|it| hash((it, groups))),
        )
    }

    fn query(&self, handle: MpiHandle) -> Communicator {
        let ask = |function: unsafe extern "C" fn(MpiHandle, *mut c_int) -> c_int| {
            let mut answer = 0;
            // SAFETY: the communicator is valid, and so is `answer` for writing.
            unsafe { function(handle, &mut answer) };
            answer.cast_unsigned()
        };
        Communicator {
            remote_size: (ask(self.mpi.comm_test_inter) != 0)
                .then(|| ask(self.mpi.comm_remote_size)),
            ..Communicator::of(ask(self.mpi.comm_rank), ask(self.mpi.comm_size))
        }
    }

    /// Gives the ranks in `MPI_COMM_WORLD` of the first `count` members of a communicator's group.
    /// That of a process of another job is negative.
    fn world_ranks(
        &self,
        group_of: unsafe extern "C" fn(MpiHandle, *mut MpiHandle) -> c_int,
        handle: MpiHandle,
        count: u32,
    ) -> Vec<c_int> {
        let (mpi, count) = (&self.mpi, count.cast_signed());
        let ranks: Vec<c_int> = (0..count).collect();
        let mut translated = vec![-1; ranks.len()];
        let (mut group, mut world) = Default::default();
        // SAFETY: the communicators are valid, the arrays have that length, and the groups are ours.
        unsafe {
            group_of(handle, &mut group);
            (mpi.comm_group)(mpi.constants.comm_world, &mut world);
            (mpi.group_translate_ranks)(
                group,
                count,
                ranks.as_ptr(),
                world,
                translated.as_mut_ptr(),
            );
            (mpi.group_free)(&mut group);
            (mpi.group_free)(&mut world);
        }
        translated
    }

    fn define(
        &self,
        handle: MpiHandle,
        mut communicator: Communicator,
        key: Option<u64>,
        (name, parent): (&str, Option<CommunicatorId>),
    ) -> Communicator {
        // Without a trace a journal must not grow. The trace of other ranks needs this one too.
        let config = &self.session.config;
        let is_needed = config.tracing || config.trace_ranks.is_some() || !name.is_empty();
        communicator.id = key
            .filter(|_| is_needed)
            .map_or(CommunicatorId::UNKNOWN, |key| {
                self.session
                    .measurement
                    .communicator(definitions::Communicator {
                        key,
                        name: name.to_owned(),
                        parent: parent.filter(|&it| it != CommunicatorId::UNKNOWN),
                        rank: communicator.own_rank(),
                    })
            });
        let known = Known {
            communicator,
            key,
            derivations: 0,
        };
        self.by_handle.write().insert(handle, known);
        communicator
    }
}
