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

/// Our duplicate of `MPI_COMM_WORLD`. Its calls are sound since it exists only while MPI runs.
pub struct MpiChannel {
    mpi: MpiLibrary,
    communicator: MpiHandle,
    pub world: WorldRank,
}

impl MpiChannel {
    const TAG: c_int = 0;
    const WORD: c_int = size_of::<u64>() as c_int;
    const WORDS: c_int = size_of::<Words>() as c_int;

    /// Duplicates the communicator. All ranks must call this.
    pub fn open(mpi: MpiLibrary, world: WorldRank) -> Result<Self, MpiError> {
        let mut communicator = MpiHandle::default();
        // SAFETY: MPI is running, since it has given us a rank.
        unsafe {
            check((mpi.comm_dup)(mpi.constants.comm_world, &mut communicator))?;
            (mpi.comm_set_errhandler)(communicator, mpi.constants.errors_return);
        }
        Ok(Self {
            mpi,
            communicator,
            world,
        })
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
        self.complete(request, WaitMethod::LongSleeps)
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
                Self::TAG,
                self.communicator,
            )
        })
    }

    pub fn receive(&self, from: u32, wait: WaitMethod) -> Result<Words, MpiError> {
        let (mut words, mut request) = (Words::default(), MpiHandle::default());
        let (buffer, from) = (words.as_mut_ptr(), from.cast_signed());
        let (byte, ours) = (self.mpi.constants.byte, self.communicator);
        // SAFETY: the buffer has that size, and lives until the request has ended.
        check(unsafe {
            (self.mpi.irecv)(
                buffer,
                Self::WORDS,
                byte,
                from,
                Self::TAG,
                ours,
                &mut request,
            )
        })?;
        self.complete(request, wait)?;
        Ok(words)
    }

    fn complete(&self, mut request: MpiHandle, wait: WaitMethod) -> Result<(), MpiError> {
        const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
        const LONGEST_SLEEP: Duration = Duration::from_millis(1);
        let began = Instant::now();
        loop {
            let mut done = 0;
            // SAFETY: the request is pending, and `done` is valid for writing.
            check(unsafe {
                (self.mpi.test)(&mut request, &mut done, self.mpi.constants.status_ignore)
            })?;
            match wait {
                _ if done != 0 => return Ok(()),
                WaitMethod::Spinning => {}
                WaitMethod::ShortSleeps => sleep_briefly(),
                WaitMethod::Yielding => std::thread::yield_now(),
                WaitMethod::LongSleeps => {
                    std::thread::sleep((began.elapsed() / 4).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
                }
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
