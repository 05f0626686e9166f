//! Shows other hosts that the holder of a lock is alive.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// A lock that has not been touched for this long is stale.
pub const TIMEOUT: Duration = Duration::from_secs(10);

/// A thread that keeps touching a folder, until this is dropped.
pub struct Heartbeat(Option<(Sender<()>, JoinHandle<()>)>);

impl Heartbeat {
    pub fn start(folder: &Path) -> io::Result<Self> {
        let folder = File::open(folder)?;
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
