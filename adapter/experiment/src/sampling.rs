//! Samples describe a device and not a process, so one process of a run takes them.
//!
//! ```text
//! journal-<run>/<host>.<device>.<round>.sampling    holds the name of its owner
//! ```
//!
//! Only its owner ever removes such a file. One that a dead owner has left therefore stays, and
//! sends everybody on to the next round, where again exactly one can create the file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::experiment::RunId;
use crate::owner::Owner;

/// The right to sample a device, until this is dropped or the process ends in any way.
#[derive(Debug)]
pub struct SamplingClaim {
    path: PathBuf,
    pid: u32,
}

/// `None` while this or another process of the run has the claim on that device of this host.
///
/// If the folder cannot be written, everybody gets a claim, and the driver has to decide.
pub fn claim_sampling(journal_folder: &Path, device_uuid: &str) -> Option<SamplingClaim> {
    let device = format!("{}.{device_uuid}", crate::host::boot()).replace('/', "_");
    let mut round = 0;
    loop {
        let path = journal_folder.join(format!("{device}.{round}.sampling"));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => {
                _ = created.and_then(|mut file| file.write_all(signature().as_bytes()));
                let pid = std::process::id();
                return Some(SamplingClaim { path, pid });
            }
        }
        match fs::read_to_string(&path) {
            // Read again, since the owner may have removed it just before it ended.
            Ok(holder) if has_ended(&holder) => {
                round += u32::from(fs::read_to_string(&path).is_ok_and(|still| still == holder));
            }
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {}
            _ => return None,
        }
    }
}

impl Drop for SamplingClaim {
    fn drop(&mut self) {
        // A forked child has only a copy.
        if self.pid == std::process::id() {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// The process, and a number that changes with an `exec`.
fn signature() -> String {
    static IMAGE: OnceLock<RunId> = OnceLock::new();
    format!("{} {}\n", Owner::me(), IMAGE.get_or_init(RunId::fresh))
}

/// False for a signature that is still being written.
fn has_ended(holder: &str) -> bool {
    let parts = holder.strip_suffix('\n').and_then(|h| h.split_once(' '));
    match parts.and_then(|(owner, _)| Owner::parse(owner)) {
        Some(owner) if owner == Owner::me() => holder != signature(),
        owner => owner.and_then(Owner::is_alive) == Some(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_has_one_claim_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let claim = |device| claim_sampling(folder.path(), device);
        let first = claim("a/b");
        assert!(first.is_some() && claim("a/b").is_none() && claim("c").is_some());
        drop(first);
        assert!(claim("a/b").is_some());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn one_of_many_takes_over_after_a_kill_or_an_exec() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let me = Owner::me().to_string();
        let dead = format!("{}.{}", me.split_once('.').unwrap().0, child.id());

        let folder = tempfile::tempdir().unwrap();
        let claim = || claim_sampling(folder.path(), "gpu");
        for owner in [&dead, &me, &dead] {
            let claims = std::thread::scope(|scope| {
                let threads = [(); 4].map(|()| scope.spawn(claim));
                threads.map(|thread| thread.join().unwrap())
            });
            let [won]: [_; 1] = Vec::from_iter(claims.into_iter().flatten())
                .try_into()
                .unwrap();
            fs::write(&won.path, format!("{owner} 0\n")).unwrap();
            std::mem::forget(won);
        }
    }
}
