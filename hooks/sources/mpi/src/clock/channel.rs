//! A communicator of our own, on which waiting leaves the processor to others.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use crate::abi::MpiHandle;
use crate::library::{DeleteAttribute, MpiError, MpiLibrary, WorldRank, check};

pub type Words = [u64; 4];

/// How to wait. MPI's own way is to spin, which on a full host keeps the awaited rank from running.
#[derive(Clone, Copy)]
pub enum WaitMethod {
    Spinning,
    Yielding,
    ShortSleeps,
    LongSleeps,
}

/// `MPI_COMM_WORLD`, or our duplicate of it. Its calls are sound since it exists only while MPI runs.
pub struct MpiChannel {
    mpi: MpiLibrary,
    communicator: MpiHandle,
    tag: c_int,
    pub world: WorldRank,
}

impl MpiChannel {
    /// Few programs use this tag, and every MPI has it.
    const FIRST_TAG: c_int = 32_749;
    /// A message that has not come after this time has failed. A measurement of all takes less.
    const PATIENCE: Duration = Duration::from_secs(30);
    const WORD: c_int = size_of::<u64>() as c_int;
    const WORDS: c_int = size_of::<Words>() as c_int;

    pub fn of_world(mpi: MpiLibrary, world: WorldRank) -> Self {
        Self {
            mpi,
            communicator: mpi.constants.comm_world,
            tag: Self::FIRST_TAG,
            world,
        }
    }

    /// Duplicates the communicator. All ranks must call this.
    pub fn duplicate(self) -> Result<Self, MpiError> {
        let (mpi, mut communicator) = (self.mpi, MpiHandle::default());
        // SAFETY: MPI is running, since it has given us a rank.
        unsafe {
            check((mpi.comm_dup)(self.communicator, &mut communicator))?;
            (mpi.comm_set_errhandler)(communicator, mpi.constants.errors_return);
        }
        Ok(Self {
            communicator,
            ..self
        })
    }

    /// Passes over the messages that a failed measurement has left. All ranks must call this.
    pub fn change_tag(&mut self) {
        self.tag += 1;
    }

    /// Frees the communicator. All ranks must call this.
    pub fn close(mut self) {
        // SAFETY: the communicator is ours.
        unsafe { (self.mpi.comm_free)(&mut self.communicator) };
    }

    /// Has `MPI_Finalize`, in any binding, call `callback` while MPI still works. It comes after
    /// all such callbacks of the program's, because they are called in reverse order.
    pub fn at_finalize(&self, callback: DeleteAttribute) -> Result<(), MpiError> {
        unsafe extern "C" fn copy_nothing(
            _: MpiHandle,
            _: c_int,
            _: usize,
            _: usize,
            _: usize,
            copied: *mut c_int,
        ) -> c_int {
            // SAFETY: MPI passes a place for the flag.
            unsafe { copied.write(0) };
            0
        }
        let (mpi, mut key) = (&self.mpi, 0);
        // SAFETY: both functions live as long as the process. The attribute keeps its key alive.
        unsafe {
            check((mpi.comm_create_keyval)(
                copy_nothing,
                callback,
                &mut key,
                0,
            ))?;
            check((mpi.comm_set_attr)(mpi.constants.comm_self, key, 0))?;
            check((mpi.comm_free_keyval)(&mut key))
        }
    }

    /// Does `work` with no yielding but what [`WaitMethod`] says.
    pub fn without_yielding<R>(&self, work: impl FnOnce() -> R) -> R {
        let Some(set_yielding) = self.mpi.set_yielding else {
            return work();
        };
        // SAFETY: it only sets a flag.
        let set = |yielding| unsafe { set_yielding(yielding) };
        let before = set(false);
        let result = work();
        set(before);
        result
    }

    /// Gives each rank's word, in rank order. All ranks must call this.
    pub fn gather(&self, own: u64) -> Result<Vec<u64>, MpiError> {
        let mut all = vec![0; self.world.size as usize];
        let (to, byte) = (all.as_mut_ptr(), self.mpi.constants.byte);
        // SAFETY: there is room for a word of each rank.
        check(unsafe {
            (self.mpi.allgather)(
                &own,
                Self::WORD,
                byte,
                to,
                Self::WORD,
                byte,
                self.communicator,
            )
        })?;
        Ok(all)
    }

    pub fn barrier(&self) -> Result<(), MpiError> {
        let mut request = MpiHandle::default();
        // SAFETY: `request` is valid for writing.
        check(unsafe { (self.mpi.ibarrier)(self.communicator, &mut request) })?;
        let ignore = self.mpi.constants.status_ignore;
        // SAFETY: the request is pending, and `done` is valid for writing.
        let test = |done: &mut c_int| unsafe { (self.mpi.test)(&mut request, done, ignore) };
        poll(WaitMethod::LongSleeps, Duration::MAX, test)
    }

    pub fn send(&self, to: u32, words: Words) -> Result<(), MpiError> {
        let (to, byte) = (to.cast_signed(), self.mpi.constants.byte);
        // SAFETY: the buffer has that size.
        check(unsafe {
            (self.mpi.send)(
                words.as_ptr(),
                Self::WORDS,
                byte,
                to,
                self.tag,
                self.communicator,
            )
        })
    }

    /// Waits for a message, but for no longer than `limit`, and leaves it where it is.
    pub fn probe(&self, from: u32, wait: WaitMethod, limit: Duration) -> Result<(), MpiError> {
        let (from, ignore) = (from.cast_signed(), self.mpi.constants.status_ignore);
        // SAFETY: `found` is valid for writing.
        poll(wait, limit, |found| unsafe {
            (self.mpi.iprobe)(from, self.tag, self.communicator, found, ignore)
        })
    }

    pub fn receive(&self, from: u32, wait: WaitMethod) -> Result<Words, MpiError> {
        self.probe(from, wait, Self::PATIENCE)?;
        let (mut words, constants) = (Words::default(), &self.mpi.constants);
        // SAFETY: the buffer has that size.
        check(unsafe {
            (self.mpi.recv)(
                words.as_mut_ptr(),
                Self::WORDS,
                constants.byte,
                from.cast_signed(),
                self.tag,
                self.communicator,
                constants.status_ignore,
            )
        })?;
        Ok(words)
    }
}

/// Repeats an MPI call until it sets its flag. Fails if that takes longer than `limit`.
fn poll(
    wait: WaitMethod,
    limit: Duration,
    mut call: impl FnMut(&mut c_int) -> c_int,
) -> Result<(), MpiError> {
    const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
    const LONGEST_SLEEP: Duration = Duration::from_millis(1);
    let (began, mut flag) = (Instant::now(), 0);
    loop {
        check(call(&mut flag))?;
        match wait {
            _ if flag != 0 => return Ok(()),
            _ if began.elapsed() >= limit => return Err(MpiError),
            WaitMethod::Spinning => {}
            WaitMethod::ShortSleeps => sleep_briefly(),
            WaitMethod::Yielding => std::thread::yield_now(),
            WaitMethod::LongSleeps => {
                std::thread::sleep((began.elapsed() / 4).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
            }
        }
    }
}

/// Sleeps for a few microseconds, to which the kernel would by default add fifty.
fn sleep_briefly() {
    // SAFETY: these take no pointers, and concern only this thread.
    unsafe {
        let slack = libc::prctl(libc::PR_GET_TIMERSLACK) as libc::c_ulong;
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
        std::thread::sleep(Duration::from_micros(10));
        libc::prctl(libc::PR_SET_TIMERSLACK, slack);
    }
}
