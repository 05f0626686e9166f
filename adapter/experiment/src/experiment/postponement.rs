//! Keeps processes that end one after another from each writing all results again.
//!
//! Each of them is the last that runs. If another is known to follow, the results are written only
//! by the first few, and then whenever their number has doubled.

use std::fs;
use std::path::Path;

use super::{Experiment, TOPIC_EXTENSION, append, ceded};
use crate::finalizer::POSTPONED;

const ALWAYS_WRITTEN: u64 = 8;

impl Experiment {
    /// Whether a process can leave the results to one that is known to end later.
    pub fn may_postpone_results(&self) -> bool {
        // Each process that asks adds a byte, since counting the journals would take longer each time.
        let tally = self.journals.join("turns").with_extension(TOPIC_EXTENSION);
        let turn = append(&tally, b".").and_then(|file| file.metadata());
        turn.is_ok_and(|it| it.len() > ALWAYS_WRITTEN && !it.len().is_power_of_two())
    }

    /// Gives the message that the results are left to `whom`, unless another process has printed it.
    pub fn postponement_notice(&self, whom: &str) -> Option<String> {
        let directory = self.directory.display();
        self.is_first_to_report("postponement").then(|| {
            format!(
                "the results are brought up to date when {whom} ends; if that is not measured or is \
                 killed, run `zescore finalize {directory}`"
            )
        })
    }

    /// Removes the summary, which may call the results complete, because a process has begun after
    /// it was written. A file of the user's under that name stays.
    pub fn withdraw_summary(&self) {
        let path = self.directory.join("summary.json");
        if fs::read_to_string(&path).is_ok_and(|it| it.contains("\n  \"journals\": {")) {
            _ = fs::remove_file(path);
        }
    }

    /// Asks the run's first process to write the results when it ends. The request lasts until
    /// a finalizer takes the lock.
    pub fn leave_results_to_first_process(&self) {
        _ = fs::create_dir(self.directory.join(POSTPONED));
    }

    pub fn are_results_left_to_first_process(&self) -> bool {
        self.directory.join(POSTPONED).exists()
    }

    /// Gives the experiment in `directory` if its results have been left to this process, and no rank
    /// runs that will write them. Where there is no such request, this is safe in a signal handler.
    pub fn take_over_results(directory: &Path) -> Option<Self> {
        let requests = [directory, &ceded(directory)].map(|it| it.join(POSTPONED));
        let request = requests.iter().find(|it| it.exists())?;
        let experiment = Self::open(request.parent()?).ok()?;
        (!experiment.has_running_ranks() && fs::remove_dir(request).is_ok()).then_some(experiment)
    }
}
