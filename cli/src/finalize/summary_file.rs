//! `summary.json`: the summary, and what it takes to tell whether the results are up to date.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use zescore_analysis::read::Recording;
use zescore_analysis::summary::Summary;
use zescore_experiment::Experiment;

use super::users_files;
use crate::scorep::MergeStatus;

#[derive(Serialize, Deserialize)]
pub struct SummaryFile {
    /// The tables that `zescore report` shows.
    #[serde(flatten)]
    pub report: Summary,
    /// The names of the results that were written with this summary.
    pub files: Vec<String>,
    /// The size of each of `files`, so that a file which has been cut is noticed.
    #[serde(default)]
    pub sizes: Vec<u64>,
    /// Why there is no trace, though one was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace_failure: Option<String>,
    /// The journals that the results were made from.
    pub journals: JournalSizes,
    /// What became of Score-P's results, if a Score-P ran in the program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scorep: Option<MergeStatus>,
}

/// The number and the total size of an experiment's journals.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalSizes {
    count: usize,
    bytes: u64,
}

impl JournalSizes {
    pub fn of(experiment: &Experiment) -> Result<Self> {
        let measure = || {
            let paths = experiment.journals()?;
            let lengths = paths.iter().map(|path| Ok(path.metadata()?.len()));
            std::io::Result::Ok(Self {
                count: paths.len() + experiment.unmeasured().len(),
                bytes: lengths.sum::<std::io::Result<_>>()?,
            })
        };
        measure().with_context(|| format!("cannot read {:?}", experiment.journal_folder()))
    }
}

/// Gives the size of each of `files` in `directory`. That of a folder is the sum of its files'.
pub(super) fn sizes(directory: &Path, files: &[String]) -> Vec<u64> {
    fn size(path: PathBuf) -> u64 {
        match fs::read_dir(&path) {
            Ok(entries) => entries
                .flatten()
                .filter_map(|it| it.metadata().ok())
                .map(|it| it.len())
                .sum(),
            Err(_) => path.metadata().map_or(0, |it| it.len()),
        }
    }
    files
        .iter()
        .map(|name| size(directory.join(name)))
        .collect()
}

impl SummaryFile {
    pub const FILE: &str = "summary.json";

    /// The names of the results, and last that of the summary itself.
    pub(super) fn all_files(&self) -> Vec<String> {
        [&self.files[..], &[Self::FILE.to_owned()]].concat()
    }

    /// Reads the summary of `directory`, unless finalizing it would add anything.
    pub fn if_finished(directory: &Path) -> Result<Option<Self>> {
        let Some(summary) = Self::read(directory)? else {
            return Ok(None);
        };
        // Results stand by themselves once their journals have been deleted.
        let Ok(experiment) = Experiment::open(directory) else {
            return Ok(Some(summary));
        };
        Ok(summary.is_current(&experiment)?.then_some(summary))
    }

    /// Reads the summary as [`Self::if_finished`] does, but gives none if a result has been cut, or
    /// if a merge or a trace that has failed is worth another try.
    pub(super) fn if_final(directory: &Path) -> Result<Option<Self>> {
        let Some(summary) = Self::if_finished(directory)? else {
            return Ok(None);
        };
        let journals = Experiment::open(directory)
            .ok()
            .and_then(|it| JournalSizes::of(&it).ok());
        let has_journals = journals.is_some_and(|it| it.count >= summary.journals.count);
        if let Some(file) = summary.cut_file(directory) {
            ensure!(
                has_journals,
                "{:?} has been cut, and the journals from which it could be written again are gone",
                directory.join(file)
            );
            return Ok(None);
        }
        let has_failed = summary.trace_failure.is_some()
            || matches!(summary.scorep, Some(MergeStatus::NotMerged { .. }));
        Ok((!has_failed || journals != Some(summary.journals)).then_some(summary))
    }

    /// Finds a result that is still there, and has become shorter.
    fn cut_file(&self, directory: &Path) -> Option<&String> {
        let mut files = self
            .files
            .iter()
            .zip(sizes(directory, &self.files))
            .zip(&self.sizes);
        files.find_map(|((name, now), &then)| {
            (now < then && directory.join(name).exists()).then_some(name)
        })
    }

    /// Reads the summary of `directory`, or gives `None` if it is missing or damaged.
    pub fn read(directory: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = directory.join(Self::FILE);
        let text = fs::read(&path).unwrap_or_default();
        if let Ok(Versioned { version }) = serde_json::from_slice(&text) {
            ensure!(
                version <= Summary::VERSION || users_files::is_foreign(&path),
                "{path:?} has format version {version}, and this zescore reads {}",
                Summary::VERSION
            );
        }
        let mut file = serde_json::from_slice::<Self>(&text).ok();
        file.iter_mut()
            .for_each(|it| it.report.derive_kernel_columns());
        Ok(file)
    }

    fn is_current(&self, experiment: &Experiment) -> Result<bool> {
        let (now, then) = (JournalSizes::of(experiment)?, self.journals);
        if now.count < then.count {
            return Ok(true);
        }
        let is_there = |name| experiment.directory().join(name).exists();
        if now.count > then.count || now.bytes > then.bytes || !self.files.iter().all(is_there) {
            return Ok(false);
        }
        // The journal of a running process changes without growing, if it holds no trace.
        let may_have_changed = now == then && !self.report.complete;
        Ok(!may_have_changed || Summary::of(&Recording::open(experiment)?) == self.report)
    }
}
