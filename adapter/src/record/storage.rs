//! Where a process's journal is stored, and what is done when it cannot be written there.

use std::fs;
use std::io;
use std::mem::replace;
use std::path::{Path, PathBuf};

use zescore_experiment::job::Job;
use zescore_experiment::{Experiment, JOURNAL_EXTENSION};
use zescore_journal::file::{GuardedFile, JournalWriter};

use crate::definitions::ProcessIdentity;

const INCOMPLETE: &str = "the results will be incomplete";

pub(super) struct JournalStorage {
    experiment: Experiment,
    /// The file in the experiment that points to the journal, if the journal is on the node.
    pointer: Option<GuardedFile>,
    has_warned: bool,
}

impl JournalStorage {
    /// Starts the journal. Also gives a notice if it is not where the user has asked for it.
    pub fn open(
        experiment: &Experiment,
        identity: &ProcessIdentity,
        capacity: usize,
    ) -> io::Result<(JournalWriter, Self, Option<String>)> {
        let name = format!("{}.{}", identity.host.replace('/', "_"), identity.pid);
        let storage = |pointer| Self {
            experiment: experiment.clone(),
            pointer,
            has_warned: false,
        };
        let mut notice = None;
        if let Some(folder) = experiment.local_folder() {
            // The copy in the experiment must not replace the journal of an earlier process with the same id.
            let name = format!("{name}.{:x}", identity.start_date);
            match open_local(experiment, folder, &name, capacity) {
                Ok((journal, pointer)) => return Ok((journal, storage(Some(pointer)), None)),
                Err(error) => {
                    notice = Some(format!(
                        "journals went straight to the experiment, as {folder:?} is unusable: {error}"
                    ));
                }
            }
        }
        let journal = JournalWriter::create(
            paths(experiment.journal_folder(), &name),
            GuardedFile::USUAL,
            capacity,
        )?;
        Ok((journal, storage(None), notice))
    }

    /// The folder into which a journal on the node is going to be copied.
    pub fn destination(&self) -> Option<&Path> {
        self.pointer
            .as_ref()
            .map(|_| self.experiment.journal_folder())
    }

    /// Says why the experiment lacks records, if it does. One process of the run tells the user, once.
    pub fn failure(&mut self, journal: &mut JournalWriter, is_last: bool) -> Option<String> {
        if let Some(error) = journal.error() {
            let path = journal.file.path();
            self.warn_once(&format!("cannot write {path:?}: {error}; {INCOMPLETE}"));
            return Some(format!("its journal could not be written in full: {error}"));
        }
        let is_removed = match &mut self.pointer {
            // This is checked only once, since a local journal is meant to spare the shared file system.
            Some(pointer) => is_last && pointer.is_removed(),
            None => journal.file.is_removed(),
        };
        // Without the directory, ranks cannot agree on who is the first to say so.
        if is_removed
            && !replace(&mut self.has_warned, true)
            && Job::from_env().is_none_or(|job| job.rank == 0)
        {
            log::error!(
                "{:?} has been removed; processes that still run write it again when they end; {INCOMPLETE}",
                self.experiment.directory()
            );
        }
        is_removed.then(|| "the directory was removed during the run".to_owned())
    }

    /// Copies the ended journal into the experiment, unless it is there.
    pub fn deliver(&mut self, journal: &mut JournalWriter) {
        if self.pointer.is_none() && !journal.file.is_removed() {
            return;
        }
        let pointer = self.pointer.as_mut().and_then(GuardedFile::present_path);
        let found = pointer.and_then(|pointer| Experiment::open(pointer.ancestors().nth(2)?).ok());
        let mut experiment = found.unwrap_or_else(|| self.experiment.clone().follow());
        let path = journal.file.path().to_owned();
        let copied = experiment.repeat_if_moved(|it| {
            it.restore()?;
            it.import_journal(journal.file.rewound()?, &path)
        });
        match copied {
            Ok(()) if self.pointer.is_some() => experiment.remove_local_journal(&path),
            Ok(()) => {}
            Err(error) => self.warn_once(&format!(
                "cannot copy {path:?} into {:?}: {error}",
                experiment.directory()
            )),
        }
    }

    /// Prints `message`, unless a process of the run has already warned of a failure to write.
    pub fn warn_once(&mut self, message: &str) {
        if !replace(&mut self.has_warned, true)
            && self
                .experiment
                .is_first_to_report(Experiment::WRITE_FAILURE)
        {
            log::error!("{message}");
        }
    }
}

fn open_local(
    experiment: &Experiment,
    folder: &Path,
    name: &str,
    capacity: usize,
) -> io::Result<(JournalWriter, GuardedFile)> {
    fs::create_dir_all(folder)?;
    // Others share that folder, and a journal holds the command line.
    let journal = JournalWriter::create(paths(folder, name), GuardedFile::PRIVATE, capacity)?;
    let path = journal.file.path();
    let (pointer_path, text) = experiment.announce_pointer(path);
    let point = |mut pointer: GuardedFile| pointer.write_at(&text, 0).map(|()| pointer);
    let pointer = GuardedFile::create(pointer_path, GuardedFile::USUAL).and_then(point);
    let pointer = pointer.inspect_err(|_| experiment.remove_local_journal(path))?;
    Ok((journal, pointer))
}

/// Journals are numbered, since a process id comes back, and stays the same over an `exec`.
fn paths(folder: &Path, name: &str) -> impl Fn(u32) -> PathBuf {
    move |number| folder.join(format!("{name}.{number}.{JOURNAL_EXTENSION}"))
}
