//! The commands in flight on immediate lists that use ordinary host memory.
//!
//! Intel's driver pins that memory for each such command, in a table with one lock for the whole
//! process. Older releases clear the table after a successful query of an event, and hold the lock
//! while they wait for the commands to end.

use crate::driver::driver;
use crate::error::Result;
use crate::ffi::Address;
use crate::ffi::process::PerProcess;
use crate::latch::Latch;
use crate::lock::Lock;
use crate::memory::MEMORY;
use crate::notice::{self, BlockCause};
use crate::topology::Engine;
use std::sync::Arc;
use std::time::Duration;

/// Whether one of these addresses is ordinary host memory, on a release whose queries wait for
/// that.
pub fn applies(mut addresses: impl Iterator<Item = Address>) -> bool {
    driver().settings.release.query_waits_for_copies()
        && addresses.any(|address| MEMORY.find(address).is_none())
}

pub static HOST_COPIES: PerProcess<HostCopies> = PerProcess::new(HostCopies::default);

#[derive(Default)]
pub struct HostCopies(Lock<Vec<HostCopy>>);

struct HostCopy {
    engine: Engine,
    done: Arc<Latch>,
    /// A query waits for this command, and so holds the table's lock until it is over.
    awaited: bool,
}

impl HostCopies {
    pub fn add(&self, engine: Engine, done: Arc<Latch>) {
        let mut copies = self.0.lock();
        copies.retain(|copy| !copy.done.is_open());
        copies.push(HostCopy {
            engine,
            done,
            awaited: false,
        });
    }

    /// Blocks for as long as a query holds the table's lock.
    pub fn pass_lock(&self) -> Result {
        wait(BlockCause::Lock, self.pending(|copy| copy.awaited))
    }

    /// Blocks until the commands that the chosen engines have been given so far are over.
    pub fn release(&self, chosen: impl Fn(Engine) -> bool) -> Result {
        self.pass_lock()?;
        let pending = self.pending(|copy| {
            copy.awaited |= chosen(copy.engine);
            chosen(copy.engine)
        });
        wait(BlockCause::Copy, pending)
    }

    fn pending(&self, mut wanted: impl FnMut(&mut HostCopy) -> bool) -> Vec<Arc<Latch>> {
        let mut copies = self.0.lock();
        copies.retain(|copy| !copy.done.is_open());
        copies
            .iter_mut()
            .filter_map(|copy| wanted(copy).then(|| copy.done.clone()))
            .collect()
    }
}

fn wait(cause: BlockCause, latches: Vec<Arc<Latch>>) -> Result {
    if !latches.is_empty() {
        notice::blocked(cause);
    }
    latches
        .iter()
        .try_for_each(|latch| latch.wait(Duration::MAX).map(drop))
}
