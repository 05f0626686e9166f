//! Samples describe a device and not a process, so one process of a run takes them.
//!
//! ```text
//! journal-<run>/<host>.<device>.<number>.sampling    holds the name of its owner
//! ```

use std::path::Path;

use crate::host;
use crate::lock::Lock;

/// The right to sample a device, until this is dropped or the process ends in any way.
#[derive(Debug)]
pub struct SamplingClaim {
    _lock: Option<Lock>,
}

/// Gives `None` while this or another process of the run has the claim on that device of this host.
///
/// If the folder cannot be written, every process gets a claim, and the driver has to decide.
pub fn claim_sampling(journal_folder: &Path, device_uuid: &str) -> Option<SamplingClaim> {
    let device = format!("{}.{device_uuid}", host::boot()).replace('/', "_");
    let path = |number| journal_folder.join(format!("{device}.{number}.sampling"));
    let lock = Lock::first_free(path).transpose()?;
    Some(SamplingClaim { _lock: lock.ok() })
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
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn without_a_folder_every_process_may_sample() {
        let folder = tempfile::tempdir().unwrap();
        let claims = [(); 2].map(|()| claim_sampling(&folder.path().join("missing"), "gpu"));
        assert!(claims.iter().all(Option::is_some));
    }
}
