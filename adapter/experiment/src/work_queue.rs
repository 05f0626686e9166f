//! Lets the finalizer that has the lock share its work with those that wait for it.
//!
//! ```text
//! .finalizing/<owner>/helpers/<owner>/   exists while a helper works
//! .finalizing/<owner>/shares/<n>         describes a share; the process that removes it has taken it
//! ```
//!
//! A share is only offered. Whoever offers it has to see afterwards whether it was done, so a
//! helper may be killed at any moment.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::heartbeat::{Heartbeat, TIMEOUT};
use crate::listing::names_if_any;
use crate::lock::{self, Lock};
use crate::owner::Owner;

const HELPERS: &str = "helpers";
const SHARES: &str = "shares";

/// The shares of work in the folder of a [`FinalizerLock`](crate::FinalizerLock).
pub struct WorkQueue(PathBuf);

impl WorkQueue {
    /// No more shares than this should be offered, since taking one lists them all.
    pub const MOST_SHARES: usize = 1024;

    /// Makes an empty queue. Until it is closed, tasks that come leave the results to the holder of
    /// `folder`.
    pub fn create(folder: &Path) -> io::Result<Self> {
        fs::create_dir(folder.join(HELPERS)).map(|()| Self(folder.to_owned()))
    }

    pub fn close(self) -> io::Result<()> {
        let helpers = self.0.join(HELPERS);
        fs::rename(&helpers, helpers.with_extension("closed"))
    }

    pub(crate) fn find(folder: &Path) -> Option<Self> {
        folder
            .join(HELPERS)
            .exists()
            .then(|| Self(folder.to_owned()))
    }

    /// Offers all shares at once.
    pub fn offer(&self, shares: impl Iterator<Item = Vec<u8>>) -> io::Result<()> {
        let unfinished = self.0.join(SHARES).with_extension("part");
        fs::create_dir(&unfinished)?;
        for (number, share) in shares.enumerate() {
            fs::write(unfinished.join(number.to_string()), share)?;
        }
        fs::rename(unfinished, self.0.join(SHARES))
    }

    /// Calls `work`, which is to [take](Self::take) shares, unless none is left.
    pub fn work_on(&self, work: impl FnOnce()) -> io::Result<()> {
        if !names_if_any(&self.0.join(SHARES))?.is_empty()
            && let Some(presence) =
                Lock::folder(&self.0.join(HELPERS).join(Owner::me().to_string()))?
        {
            let _heartbeat = Heartbeat::start(presence.path())?;
            work();
        }
        Ok(())
    }

    /// Takes a share that nobody else has taken.
    pub fn take(&self) -> Option<Vec<u8>> {
        let folder = self.0.join(SHARES);
        loop {
            let names = names_if_any(&folder).ok()?;
            let path = folder.join(&names[(lock::random() as usize).checked_rem(names.len())?]);
            match fs::read(&path).and_then(|share| fs::remove_file(&path).map(|()| share)) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                taken => return taken.ok(),
            }
        }
    }

    /// Waits for the helpers that are still at work. It gives up once one on another host has
    /// timed out, since many more may have been killed with it.
    pub fn wait_for_helpers(&self) -> io::Result<()> {
        let helpers = self.0.join(HELPERS);
        for name in names_if_any(&helpers)? {
            let (folder, owner) = (helpers.join(&name), name.to_str().and_then(Owner::parse));
            if folder.exists()
                && lock::wait_or_break(&folder, owner, TIMEOUT, |it| fs::remove_dir(it))?
                && owner.and_then(Owner::is_alive).is_none()
            {
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::tests::{dead_owner, race};

    #[test]
    fn each_share_is_taken_once_and_a_killed_helper_is_not_waited_for() {
        let scratch = tempfile::tempdir().unwrap();
        let queue = WorkQueue::create(scratch.path()).unwrap();
        queue.offer((0..200).map(|number| vec![number])).unwrap();
        let folder = scratch.path().to_owned();
        let taken: [Vec<_>; 4] = race(move |_| {
            let queue = WorkQueue::find(&folder).unwrap();
            std::iter::from_fn(|| queue.take()).flatten().collect()
        });
        let mut taken = taken.concat();
        taken.sort_unstable();
        assert_eq!(taken, Vec::from_iter(0..200));

        let helpers = scratch.path().join(HELPERS);
        fs::create_dir(helpers.join(dead_owner().to_string())).unwrap();
        queue.wait_for_helpers().unwrap();
        assert!(names_if_any(&helpers).unwrap().is_empty());
    }
}
