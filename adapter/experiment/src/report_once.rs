//! An error that all ranks of a job have, before there is an experiment directory to meet in.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::job::Job;
use crate::lock::{self, Lock};

/// The rank that has printed the message keeps its lock this long, for the others to find.
const HOLD: Duration = Duration::from_secs(2);

/// Calls `print` with `message`, unless another rank of the job has just done so. That rank keeps a
/// lock file beside `directory`.
///
/// The other ranks return only when that file is gone, because the job's launcher kills all ranks
/// once one has failed.
pub fn report_once(message: &str, directory: &Path, print: impl FnOnce(&str)) {
    let Some(job) = Job::from_env().filter(Job::has_other_ranks) else {
        return print(message);
    };
    let hash = crc32fast::hash(message.as_bytes());
    let path = directory.with_file_name(format!(".zescore-refused-{}-{hash:x}", job.key));
    match Lock::file(&path) {
        Ok(Some(_lock)) => {
            print(message);
            std::thread::sleep(HOLD);
        }
        Ok(None) => {
            // A stale file is from a rank that was killed, in an earlier job with this key.
            let was_stale = lock::wait_or_break(&path, None, 2 * HOLD, |it| fs::remove_file(it));
            if was_stale.unwrap_or(true) {
                print(message);
            }
        }
        Err(_) => print(message),
    }
}
