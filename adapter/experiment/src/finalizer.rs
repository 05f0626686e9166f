//! Lets one finalizer at a time write an experiment's results.
//!
//! The lock belongs to whoever has the only folder in `.finalizing`. That folder is named after its
//! owner, who touches it every second. A stale one is renamed and not removed, so that an owner who
//! was only suspended finds all its files gone at once, and publishes none.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::heartbeat::{Heartbeat, TIMEOUT};
use crate::listing::names_if_any;
use crate::lock::{self, Lock};
use crate::owner::Owner;
use crate::run_id::RunId;
use crate::work_queue::WorkQueue;

pub(crate) const FINALIZING: &str = ".finalizing";
/// The start of the name that a stale folder is given.
const STALE_PREFIX: &str = ".finalizing-";
/// A request to write the results later. The next finalizer fulfils it, and removes it as stale.
pub(crate) const POSTPONED: &str = ".finalizing-later";

/// The right to write the results into a directory, until this is dropped.
pub struct FinalizerLock {
    // The fields are dropped in this order, so the heartbeat lasts while a large folder is removed.
    lock: Lock,
    _parent: RemoveIfEmpty,
    _heartbeat: Heartbeat,
}

impl FinalizerLock {
    /// Waits for other finalizers of `directory`, and removes what killed ones have left.
    pub fn acquire(directory: &Path) -> io::Result<Self> {
        let lock = Self::acquire_as(&Owner::me().to_string(), directory, &mut |_| false)?;
        Ok(lock.expect("a finalizer that helps nobody waits until it has the lock"))
    }

    /// [Acquires](Self::acquire) the lock, unless its holder has a [`WorkQueue`]. Then this calls
    /// `help` until that holder is done, and gives `None`. If the holder is killed, one of its
    /// helpers gets the lock.
    pub fn acquire_or_help(
        directory: &Path,
        mut help: impl FnMut(&WorkQueue),
    ) -> io::Result<Option<Self>> {
        let visit = &mut |folder: &Path| WorkQueue::find(folder).inspect(&mut help).is_some();
        Self::acquire_as(&Owner::me().to_string(), directory, visit)
    }

    fn acquire_as(owner: &str, directory: &Path, visit: &mut Visit) -> io::Result<Option<Self>> {
        let parent = RemoveIfEmpty(directory.join(FINALIZING));
        let folder = parent.0.join(owner);
        // A killed process may have had this id before.
        _ = fs::remove_dir_all(&folder);
        let mut pause = Duration::from_millis(20);
        let lock = loop {
            if wait_for_holders(directory, visit)? {
                return Ok(None);
            }
            match fs::create_dir(&parent.0) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            match Lock::folder(&folder) {
                Ok(Some(lock)) if names_if_any(&parent.0)? == [owner] => break lock,
                // `NotFound` means that a finalizer which has just ended has removed the parent.
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                lost => drop(lost),
            }
            // All tasks of a job may be trying at once.
            lock::back_off(pause);
            pause = TIMEOUT.min(2 * pause);
        };
        let acquired = Self {
            _heartbeat: Heartbeat::start(lock.path())?,
            _parent: parent,
            lock,
        };
        for name in names_if_any(directory)? {
            if name.as_encoded_bytes().starts_with(STALE_PREFIX.as_bytes()) {
                _ = fs::remove_dir_all(directory.join(name));
            }
        }
        Ok(Some(acquired))
    }

    /// A folder for the holder's own files. It is removed together with the lock.
    pub fn folder(&self) -> &Path {
        self.lock.path()
    }

    /// Whether a finalizer has the lock of `directory`, or was killed while it had it.
    pub fn is_held(directory: &Path) -> bool {
        directory.join(FINALIZING).exists()
    }

    /// Waits until no finalizer has the lock of `directory`.
    pub fn wait_until_free(directory: &Path) -> io::Result<()> {
        wait_for_holders(directory, &mut |_| false).map(drop)
    }
}

/// This is called again and again with the folder of a holder that is being waited for. It says
/// whether that holder does the waiting one's work too.
type Visit<'a> = dyn FnMut(&Path) -> bool + 'a;

/// Waits until no finalizer has the lock. Says whether the last one has done the work of this one.
fn wait_for_holders(directory: &Path, visit: &mut Visit) -> io::Result<bool> {
    let (parent, mut is_done) = (directory.join(FINALIZING), false);
    while let Some(name) = names_if_any(&parent)?.pop() {
        let (folder, owner) = (parent.join(&name), name.to_str().and_then(Owner::parse));
        let remove = |stale: &Path| {
            let unique = format!("{STALE_PREFIX}{}.{}", Owner::me(), RunId::fresh());
            fs::rename(stale, directory.join(unique))
        };
        let meanwhile = || is_done |= visit(&folder);
        if lock::wait_or_break_while(&folder, owner, TIMEOUT, remove, meanwhile)? {
            is_done = false;
        }
    }
    Ok(is_done)
}

/// A folder that is removed when this is dropped, unless another process has something in it.
struct RemoveIfEmpty(PathBuf);

impl Drop for RemoveIfEmpty {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::heartbeat::HEARTBEAT;
    use crate::lock::tests::{dead_owner, race};

    #[test]
    fn finalizers_work_one_at_a_time_and_leave_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path().to_owned();
        race::<4, _>(move |index| {
            for _ in 0..20 {
                let _lock =
                    FinalizerLock::acquire_as(&index.to_string(), &directory, &mut |_| false)
                        .unwrap();
                fs::create_dir(directory.join("busy")).unwrap();
                std::thread::yield_now();
                fs::remove_dir(directory.join("busy")).unwrap();
            }
        });
        assert!(names_if_any(scratch.path()).unwrap().is_empty());
    }

    #[test]
    fn the_files_of_a_killed_finalizer_are_removed() {
        let scratch = tempfile::tempdir().unwrap();
        let theirs = format!("{FINALIZING}/{}/traces", dead_owner());
        fs::create_dir_all(scratch.path().join(theirs)).unwrap();
        let directory = scratch.path().to_owned();
        let [lock] = race(move |_| FinalizerLock::acquire(&directory).unwrap());
        assert!(FinalizerLock::is_held(scratch.path()));
        drop(lock);
        assert!(names_if_any(scratch.path()).unwrap().is_empty());
    }

    #[test]
    fn the_holder_keeps_touching_its_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let lock = FinalizerLock::acquire(scratch.path()).unwrap();
        let modified = || lock.folder().metadata().unwrap().modified().unwrap();
        let (first, began) = (modified(), Instant::now());
        while modified() == first {
            assert!(began.elapsed() < 120 * HEARTBEAT);
            std::thread::sleep(HEARTBEAT / 10);
        }
    }
}
