//! A refusal to run that every rank of a job makes, and that the user should read once.

use std::path::Path;

use zescore_experiment::report_once;

use crate::message::say;

/// An error that has been printed already.
#[derive(Debug, thiserror::Error)]
#[error("refused")]
pub struct Reported;

/// Prints `error`, unless another rank that was to use `directory` has just done so.
pub fn refuse(error: &anyhow::Error, directory: &Path) -> Reported {
    report_once(&format!("{error:#}"), directory, |message| say(message));
    Reported
}
