//! Where a process's journal lies, and what is done when that place fails it.

use std::fs;
use std::io;
use std::path::Path;

use crate::definitions::Identity;
use crate::experiment::Experiment;
use crate::journal::Writer;

pub(super) struct Home {
    experiment: Experiment,
    /// The journal is on the node, not in the experiment.
    is_local: bool,
    has_complained: bool,
}

impl Home {
    /// Starts the journal. There is a notice if it is not where it was asked for.
    pub fn open(
        experiment: &Experiment,
        identity: &Identity,
        capacity: usize,
    ) -> io::Result<(Writer, Self, Option<String>)> {
        let name = format!("{}.{}", identity.host.replace('/', "_"), identity.pid);
        let home = |is_local| Self {
            experiment: experiment.clone(),
            is_local,
            has_complained: false,
        };
        let mut notice = None;
        if let Some(folder) = experiment.local_folder() {
            // It must not replace the journal of an earlier process with the same id.
            let name = format!("{name}.{:x}", identity.start_date);
            match open_local(experiment, folder, &name, capacity) {
                Ok(journal) => return Ok((journal, home(true), None)),
                Err(error) => {
                    notice = Some(format!(
                        "journals went straight to the experiment, as {folder:?} is unusable: {error}"
                    ));
                }
            }
        }
        let journal = Writer::create(experiment.journal_folder(), &name, capacity)?;
        Ok((journal, home(false), notice))
    }

    /// Why the experiment lacks records, if it does. One process of the run tells the user, once.
    pub fn failure(&mut self, journal: &mut Writer) -> Option<String> {
        let is_removed = !self.is_local && journal.file.is_removed();
        let (failure, outlook) = match journal.error() {
            Some(error) => (
                format!("its journal could not be written in full: {error}"),
                format!("cannot write {:?}: {error}", journal.file.path()),
            ),
            None if is_removed => (
                "the directory was removed during the run".to_owned(),
                format!(
                    "{:?} has been removed; processes that still run write it again when they end",
                    self.experiment.directory()
                ),
            ),
            None => return None,
        };
        self.complain(&format!("{outlook}; the results will be incomplete"));
        Some(failure)
    }

    /// Copies the ended journal into the experiment, unless it is there.
    pub fn deliver(&mut self, journal: &mut Writer) {
        if !self.is_local && !journal.file.is_removed() {
            return;
        }
        let (experiment, path) = (
            self.experiment.clone().follow(),
            journal.file.path().to_owned(),
        );
        let copied = experiment
            .restore()
            .and_then(|()| experiment.take_in(journal.file.rewound()?, &path));
        match copied {
            Ok(()) if self.is_local => experiment.drop_local(&path),
            Ok(()) => {}
            Err(error) => self.complain(&format!(
                "cannot copy {path:?} into {:?}: {error}",
                experiment.directory()
            )),
        }
    }

    fn complain(&mut self, message: &str) {
        if !std::mem::replace(&mut self.has_complained, true)
            && self.experiment.is_first_with("write-failure")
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
) -> io::Result<Writer> {
    fs::create_dir_all(folder)?;
    let journal = Writer::create(folder, name, capacity)?;
    let path = journal.file.path();
    experiment
        .point_to(path)
        .inspect_err(|_| experiment.drop_local(path))?;
    Ok(journal)
}
