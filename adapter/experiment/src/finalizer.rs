//! Lets one finalizer at a time write an experiment's results.
//!
//! The lock belongs to whoever has the only folder in `.finalizing`. That folder is named after its
//! owner, who touches it every second. A stale one is renamed and not removed, so that an owner who
//! was only suspended finds all its files gone at once, and publishes none.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use crate::listing::names_if_any;
use crate::lock::{self, Lock};
use crate::owner::Owner;
use crate::run_id::RunId;

pub(crate) const FINALIZING: &str = ".finalizing";
/// The start of the name that a stale folder is given.
const STALE_PREFIX: &str = ".finalizing-";
const HEARTBEAT: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);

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
        Self::acquire_as(&Owner::me().to_string(), directory)
    }

    fn acquire_as(owner: &str, directory: &Path) -> io::Result<Self> {
        let parent = RemoveIfEmpty(directory.join(FINALIZING));
        let folder = parent.0.join(owner);
        // A killed process may have had this id before.
        _ = fs::remove_dir_all(&folder);
        let lock = loop {
            Self::wait_until_free(directory)?;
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
            lock::back_off(Duration::from_millis(20));
        };
        let acquired = Self {
            _heartbeat: Heartbeat::start(File::open(lock.path())?)?,
            _parent: parent,
            lock,
        };
        for name in names_if_any(directory)? {
            if name.as_encoded_bytes().starts_with(STALE_PREFIX.as_bytes()) {
                _ = fs::remove_dir_all(directory.join(name));
            }
        }
        Ok(acquired)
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
        let parent = directory.join(FINALIZING);
        while let Some(name) = names_if_any(&parent)?.pop() {
            let owner = name.to_str().and_then(Owner::parse);
            lock::wait_or_break(&parent.join(name), owner, TIMEOUT, |stale| {
                let unique = format!("{STALE_PREFIX}{}.{}", Owner::me(), RunId::fresh());
                fs::rename(stale, directory.join(unique))
            })?;
        }
        Ok(())
    }
}

/// A folder that is removed when this is dropped, unless another process has something in it.
struct RemoveIfEmpty(PathBuf);

impl Drop for RemoveIfEmpty {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}

/// A thread that keeps touching a folder, until this is dropped.
struct Heartbeat(Option<(Sender<()>, JoinHandle<()>)>);

impl Heartbeat {
    fn start(folder: File) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                _ = folder.set_modified(SystemTime::now());
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::lock::tests::{dead_owner, race};

    #[test]
    fn finalizers_work_one_at_a_time_and_leave_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path().to_owned();
        race::<4, _>(move |index| {
            for _ in 0..20 {
                let _lock = FinalizerLock::acquire_as(&index.to_string(), &directory).unwrap();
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
