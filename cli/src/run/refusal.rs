//! A refusal that every rank of a job has to make, before there is a directory to meet in.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use zescore_experiment::job::Job;

use crate::message::say;

/// So long does the rank that has spoken keep the others quiet.
const HUSH: Duration = Duration::from_secs(2);

/// An error that the user has been told of.
#[derive(Debug, thiserror::Error)]
#[error("refused")]
pub struct Reported;

/// Says `error`, unless another rank has just done so: that one keeps a file beside `directory`.
///
/// The others outlast it, because the job's launcher kills all ranks once one has failed.
pub fn refuse(error: &anyhow::Error, directory: &Path) -> Reported {
    let message = format!("{error:#}");
    let Some(job) = Job::from_env().filter(Job::has_other_ranks) else {
        say(message);
        return Reported;
    };
    let hash = crc32fast::hash(message.as_bytes());
    let sign = directory.with_file_name(format!(".zescore-refused-{}-{hash:x}", job.key));
    match File::create_new(&sign).map_err(|error| error.kind()) {
        Ok(_) => {
            say(message);
            sleep(HUSH);
            _ = fs::remove_file(sign);
        }
        Err(ErrorKind::AlreadyExists) => {
            sleep(2 * HUSH);
            // Then it is from a rank that was killed, in an earlier job with this key.
            let age = sign.metadata().and_then(|sign| sign.modified());
            let is_old = |time: std::time::SystemTime| time.elapsed().is_ok_and(|t| t >= 2 * HUSH);
            if age.is_ok_and(is_old) && fs::remove_file(sign).is_ok() {
                say(message);
            }
        }
        Err(_) => say(message),
    }
    Reported
}
