//! Lets one finalizer work at a time, on file systems whose locks cannot be trusted.
//!
//! It is the turn of whoever has the only folder in `.finalizing`. That folder is named after its
//! owner, who touches it every second. One whose owner has died or fallen silent is taken away.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use zescore_experiment::Owner;
use zescore_journal::clock::monotonic_nanos;

const TURNS: &str = ".finalizing";
/// Starts the name of a folder that has been taken away.
const LITTER: &str = ".finalizing-";
const HEARTBEAT: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

pub struct Turn {
    folder: PathBuf,
    heart: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Turn {
    /// Waits for other finalizers of `directory`, and removes what killed ones have left.
    pub fn take(directory: &Path) -> io::Result<Self> {
        let (turns, me) = (directory.join(TURNS), Owner::me().to_string());
        let folder = turns.join(&me);
        // A killed process had this id before.
        _ = fs::remove_dir_all(&folder);
        loop {
            wait_for_others(directory)?;
            match fs::create_dir(&turns) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            match fs::create_dir(&folder) {
                Ok(()) if names_in(&turns)? == [&*me] => break,
                Ok(()) => _ = fs::remove_dir(&folder),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
            doze(Duration::from_millis(20));
        }
        let mut turn = Self {
            folder,
            heart: None,
        };
        turn.heart = Some(beat(File::open(&turn.folder)?)?);
        for name in names_in(directory)? {
            if name.as_encoded_bytes().starts_with(LITTER.as_bytes()) {
                _ = fs::remove_dir_all(directory.join(name));
            }
        }
        Ok(turn)
    }

    /// It is removed, with all in it, at the end of the turn.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.folder);
        _ = self.folder.parent().map(fs::remove_dir);
        if let Some((stop, thread)) = self.heart.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

pub fn is_under_way(directory: &Path) -> bool {
    directory.join(TURNS).exists()
}

/// Returns when nobody has the turn.
pub fn wait_for_others(directory: &Path) -> io::Result<()> {
    let turns = directory.join(TURNS);
    // Hosts disagree on the time, so silence is timed by our own clock.
    let mut heard = (None, Instant::now());
    let mut pause = Duration::from_millis(10);
    while let Some(name) = names_in(&turns)?.pop() {
        let folder = turns.join(&name);
        // Opened, since a file system may answer a mere `stat` from its cache.
        let touched = File::open(&folder).and_then(|f| f.metadata()?.modified());
        let sign = Some((name.clone(), touched.ok()));
        if sign != heard.0 {
            heard = (sign, Instant::now());
        }
        let owner = name.to_str().and_then(Owner::parse);
        if owner.and_then(Owner::is_alive) == Some(false) || heard.1.elapsed() > LONGEST_SILENCE {
            let litter = format!("{LITTER}{}.{}", Owner::me(), monotonic_nanos());
            match fs::rename(&folder, directory.join(litter)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => continue,
            }
        }
        doze(pause);
        pause = (pause * 2).min(HEARTBEAT);
    }
    Ok(())
}

fn beat(folder: File) -> io::Result<(Sender<()>, JoinHandle<()>)> {
    let (stop, stopped) = mpsc::channel();
    let thread = std::thread::Builder::new().spawn(move || {
        while stopped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            _ = folder.set_modified(SystemTime::now());
        }
    })?;
    Ok((stop, thread))
}

/// Sleeps for a random part of `longest`, so that rivals fall out of step.
fn doze(longest: Duration) {
    std::thread::sleep(longest.mul_f64(fastrand::f64()));
}

fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = || {
        fs::read_dir(folder)?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<io::Result<_>>()
    };
    match names() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        names => names,
    }
}
