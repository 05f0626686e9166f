//! Journals that are kept on their node while they are written.
//!
//! Such a journal has a pointer in the experiment, `<name>.zsl`, which says where it is and who
//! writes it. If it is never fetched, that shows.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Experiment, JOURNAL_EXTENSION};
use crate::listing::files_in;
use crate::owner::Owner;

const POINTER_EXTENSION: &str = "zsl";

impl Experiment {
    /// The variable that names a folder on each node for the journals, until their processes end.
    pub const LOCAL_VARIABLE: &str = "ZESCORE_JOURNAL_DIRECTORY";
    /// The start of the name of the folder that each `zescore run` makes for itself on its node.
    pub const LOCAL_PREFIX: &str = "zescore-journals-";

    /// Has new journals kept in the folder that [`Self::LOCAL_VARIABLE`] names, if it is set.
    pub fn with_local_from_env(mut self) -> Self {
        let folder = std::env::var_os(Self::LOCAL_VARIABLE);
        self.local = folder.and_then(|folder| std::path::absolute(folder).ok());
        self
    }

    pub fn local_folder(&self) -> Option<&Path> {
        self.local.as_deref()
    }

    /// Fetches the journals that killed processes have left on this node. With a `folder`, it
    /// looks only there, and does not have to list the experiment.
    pub fn gather(&self, folder: Option<&Path>) -> io::Result<()> {
        let mut pointers = Vec::new();
        for journal in folder
            .and_then(|f| files_in(f, JOURNAL_EXTENSION).ok())
            .unwrap_or_default()
        {
            match self.pointer_to(&journal) {
                pointer if pointer.exists() => pointers.push(pointer),
                // The experiment is gone. If it has only moved, it still points at this journal.
                _ => self
                    .restore()
                    .and_then(|()| self.import_journal(&File::open(&journal)?, &journal))?,
            }
        }
        if folder.is_none() {
            pointers = files_in(&self.journals, POINTER_EXTENSION)?;
        }
        for pointer in pointers.into_iter().filter_map(LocalJournal::read) {
            let alive = pointer.owner.is_alive();
            if alive != Some(true)
                && let Ok(journal) = File::open(&pointer.journal)
            {
                self.import_journal(&journal, &pointer.journal)?;
                if alive == Some(false) {
                    self.remove_local_journal(&pointer.journal);
                    // A launcher that was killed has left its folder behind.
                    let made = pointer
                        .journal
                        .parent()
                        .filter(|folder| is_of_a_launcher(folder));
                    _ = made.map(fs::remove_dir);
                }
            }
        }
        Ok(())
    }

    /// The journals that are on their nodes and nowhere else.
    pub fn ungathered(&self) -> Vec<LocalJournal> {
        let mut pointers = files_in(&self.journals, POINTER_EXTENSION).unwrap_or_default();
        pointers.retain(|pointer| !pointer.with_extension(JOURNAL_EXTENSION).exists());
        pointers
            .into_iter()
            .filter_map(LocalJournal::read)
            .collect()
    }

    /// The path and the content of the pointer to this process's `journal` on its node.
    pub fn pointer(&self, journal: &Path) -> (PathBuf, Vec<u8>) {
        let head = format!("{}\n{}\n", Owner::me(), crate::host::name());
        let text = [head.as_bytes(), journal.as_os_str().as_bytes()].concat();
        (self.pointer_to(journal), text)
    }

    /// Copies a journal in under the file name of `path`. No reader sees a part of it.
    pub fn import_journal(&self, mut journal: &File, path: &Path) -> io::Result<()> {
        let whole = self.journals.join(path.file_name().unwrap_or_default());
        let part = whole.with_extension(format!("{}.part", Owner::me()));
        File::create(&part)
            .and_then(|mut copy| io::copy(&mut journal, &mut copy).and_then(|_| copy.sync_all()))
            .and_then(|()| fs::rename(&part, whole))
            .inspect_err(|_| _ = fs::remove_file(&part))
    }

    /// Removes `journal` from its node, and the pointer to it from the experiment.
    pub fn remove_local_journal(&self, journal: &Path) {
        _ = fs::remove_file(self.pointer_to(journal));
        _ = fs::remove_file(journal);
    }

    fn pointer_to(&self, journal: &Path) -> PathBuf {
        let name = journal.file_name().unwrap_or_default();
        self.journals.join(name).with_extension(POINTER_EXTENSION)
    }
}

fn is_of_a_launcher(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    name.as_bytes()
        .starts_with(Experiment::LOCAL_PREFIX.as_bytes())
}

/// A journal on a node, as its pointer in the experiment describes it.
pub struct LocalJournal {
    owner: Owner,
    pub host: String,
    pub journal: PathBuf,
}

impl LocalJournal {
    fn read(path: PathBuf) -> Option<Self> {
        let text = fs::read(&path).ok()?;
        let mut lines = text.splitn(3, |&byte| byte == b'\n');
        let pointer = Self {
            owner: Owner::parse(str::from_utf8(lines.next()?).ok()?)?,
            host: String::from_utf8_lossy(lines.next()?).into_owned(),
            journal: OsStr::from_bytes(lines.next()?).into(),
        };
        // A file of another name is not the journal, and is not ours to move.
        let expected = path.with_extension(JOURNAL_EXTENSION);
        (pointer.journal.file_name() == expected.file_name()).then_some(pointer)
    }
}
