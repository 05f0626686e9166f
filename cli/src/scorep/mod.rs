//! Score-P's experiment directory: finding it, telling that it is the right one, and merging it.

mod subprocess;

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use zescore_analysis::read::Recording;
use zescore_analysis::scorep::{ScorepProcess, directory_identity};
use zescore_cube_writer::ScorepIds;
use zescore_otf2_writer::{ScorepArchive, WrittenAhead};

pub use subprocess::in_subprocess;

const ANCHOR: &str = "traces.otf2";

/// An experiment directory that Score-P has written.
pub struct ScorepExperiment {
    directory: PathBuf,
    has_trace: bool,
    /// The name of the profile's file, if there is a profile.
    profile: Option<String>,
}

/// What became of Score-P's results. It is kept in the summary.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeStatus {
    Merged {
        directory: String,
        /// The identity that the directory had during the run.
        identity: Option<String>,
        /// The checksum of the anchor file and the profile, by which a copy of the directory is
        /// known.
        checksum: u32,
    },
    NotMerged {
        cause: String,
    },
}

impl fmt::Display for MergeStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Merged { directory, .. } => write!(f, "merged with Score-P's {directory}"),
            Self::NotMerged { cause } => write!(f, "not merged with Score-P's results: {cause}"),
        }
    }
}

impl ScorepExperiment {
    pub fn open(directory: &Path) -> Result<Self> {
        fs::read_dir(directory).with_context(|| format!("cannot read {directory:?}"))?;
        let settings = fs::read_to_string(directory.join("scorep.cfg")).unwrap_or_default();
        let setting = |line| str::strip_prefix(line, "SCOREP_PROFILING_BASE_NAME=");
        let base = settings.lines().find_map(setting);
        let base = base.map(|name| name.trim_matches(['\'', '"']));
        let base = base.filter(|name| !name.is_empty() && !name.contains('/'));
        let profile = format!("{}.cubex", base.unwrap_or("profile"));
        let experiment = Self {
            directory: directory.to_owned(),
            has_trace: directory.join(ANCHOR).exists(),
            profile: directory.join(&profile).exists().then_some(profile),
        };
        ensure!(
            experiment.has_trace || !directory.join("traces").exists(),
            "{directory:?} has events but no {ANCHOR}: Score-P has not finished, or it is damaged"
        );
        ensure!(
            experiment.has_trace || experiment.profile.is_some(),
            "{directory:?} holds neither a trace nor a profile"
        );
        Ok(experiment)
    }

    /// Merges `recording` with the Score-P that ran in its processes, if any did.
    pub fn merge_own(
        recording: &Recording,
        folder: &Path,
        ahead: &mut Option<WrittenAhead>,
    ) -> Option<Result<(Vec<String>, MergeStatus)>> {
        let processes: Vec<_> = recording.processes.iter().map(ScorepProcess::of).collect();
        let known = processes.iter().flatten();
        let first = known.max_by_key(|process| process.identity.is_some())?;
        let mut merge = || {
            let count = identities(&processes).len();
            ensure!(
                count <= 1,
                "the run has {count} experiments of Score-P's; `zescore merge` takes one of them"
            );
            let directory = first.find_directory();
            let directory = directory.context("its directory has not been written, or is gone")?;
            let merged = Self::open(&directory)?.merge(recording, &processes, folder, ahead);
            merged.with_context(|| format!("in {directory:?}"))
        };
        Some(merge())
    }

    /// Opens the trace that a Score-P has written. It has to be read [in a subprocess](in_subprocess).
    pub fn trace_of(process: &ScorepProcess) -> Option<ScorepArchive> {
        ScorepArchive::open(&process.find_directory()?.join(ANCHOR)).ok()
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Gives for each process the Score-P that ran in it, if that wrote this directory.
    pub fn processes_in(
        &self,
        recording: &Recording,
        earlier: Option<&MergeStatus>,
    ) -> Result<Vec<Option<ScorepProcess>>> {
        if let Some(cause) = recording.unreadable.first() {
            bail!("{cause}");
        }
        let mut processes: Vec<_> = recording.processes.iter().map(ScorepProcess::of).collect();
        ensure!(
            processes.iter().any(Option::is_some),
            "they are not from the same run: no process that zescore measured had Score-P in it"
        );
        let (noted, own) = (identities(&processes), directory_identity(&self.directory)?);
        let identity = match earlier {
            _ if noted.contains(&own) => Some(own),
            Some(MergeStatus::Merged {
                identity, checksum, ..
            }) if *checksum == self.checksum()? => identity.clone(),
            // Merging the traces shows whether they belong together.
            _ if noted.len() == 1 && self.has_trace && recording.settings.tracing => {
                return Ok(processes);
            }
            _ => bail!("they are not from the same run"),
        };
        if noted.len() > 1 {
            for process in &mut processes {
                process.take_if(|process| process.identity != identity);
            }
        }
        Ok(processes)
    }

    /// Writes the merged results into `folder`, and names their files.
    pub fn merge(
        &self,
        recording: &Recording,
        processes: &[Option<ScorepProcess>],
        folder: &Path,
        ahead: &mut Option<WrittenAhead>,
    ) -> Result<(Vec<String>, MergeStatus)> {
        let settings = &recording.settings;
        ensure!(
            self.has_trace || !settings.tracing,
            "Score-P's trace is missing"
        );
        ensure!(
            self.profile.is_some() || !settings.profiling,
            "Score-P's profile is missing"
        );
        let files = self.write(Some((recording, processes)), folder, ahead)?;
        let status = MergeStatus::Merged {
            directory: self.directory.display().to_string(),
            identity: identities(processes).pop_first(),
            checksum: self.checksum()?,
        };
        Ok((files, status))
    }

    /// Writes Score-P's results into `folder` as [`Self::merge`] would, but with nothing of ours.
    pub fn pass_through(&self, folder: &Path) -> Result<Vec<String>> {
        self.write(None, folder, &mut None)
    }

    fn write(
        &self,
        ours: Option<(&Recording, &[Option<ScorepProcess>])>,
        folder: &Path,
        ahead: &mut Option<WrittenAhead>,
    ) -> Result<Vec<String>> {
        let mut files = Vec::new();
        if self.has_trace {
            log::info!("merging the trace");
            let ours = ours.filter(|(recording, _)| recording.settings.tracing);
            let anchor = self.directory.join(ANCHOR);
            // Only the subprocess loses `ahead`, so a trace of our own can still use it.
            in_subprocess(|| {
                Ok(zescore_otf2_writer::merge(
                    &anchor,
                    ours,
                    folder,
                    ahead.take(),
                )?)
            })
            .context(ANCHOR)?;
            files.extend(zescore_otf2_writer::FILES.map(String::from));
        }
        if let Some(name) = &self.profile {
            log::info!("merging the profile");
            let (recording, processes) = ours.unzip();
            let links: Vec<_> = processes.into_iter().flatten().map(link).collect();
            let (theirs, out) = (self.directory.join(name), folder.join(name));
            zescore_cube_writer::merge(&theirs, recording, &links, &out).context(name.clone())?;
            files.push(name.clone());
        }
        Ok(files)
    }

    /// Sums up the anchor file and the profile. An anchor file holds a random id, so no two runs
    /// have the same.
    fn checksum(&self) -> io::Result<u32> {
        let mut sum = crc32fast::Hasher::new();
        let names = [self.has_trace.then_some(ANCHOR), self.profile.as_deref()];
        for name in names.into_iter().flatten() {
            let mut file = BufReader::new(File::open(self.directory.join(name))?);
            while let bytes @ [_, ..] = file.fill_buf()? {
                sum.update(bytes);
                let length = bytes.len();
                file.consume(length);
            }
        }
        Ok(sum.finalize())
    }
}

fn identities(processes: &[Option<ScorepProcess>]) -> BTreeSet<String> {
    let processes = processes.iter().flatten();
    processes.filter_map(|c| c.identity.clone()).collect()
}

fn link(process: &Option<ScorepProcess>) -> ScorepIds {
    process
        .as_ref()
        .map_or_else(ScorepIds::default, |process| ScorepIds {
            rank: Some(process.rank),
            threads: process.threads.clone(),
        })
}
