//! Journals that are kept on their node while they are written.
//!
//! Such a journal has a pointer in the experiment, `<name>.zsl`, which says where it is and who
//! writes it. If it is never fetched, that shows. `nodes/<host>` names the pointers of one host, so
//! that its task of `zescore finalize` need not read them all. Format version 1 has no such index.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::statvfs::statvfs;

use super::{Experiment, JOURNAL_EXTENSION, append};
use crate::listing::files_in;
use crate::owner::Owner;

const POINTER_EXTENSION: &str = "zsl";
const INDEX: &str = "nodes";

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
        self.fetch(pointers)
    }

    /// [Gathers](Self::gather) the journals of this host, in a time that does not grow with the job.
    pub fn gather_of_this_host(&self) -> io::Result<()> {
        if !self.journals.join(INDEX).exists() {
            return self.gather(None);
        }
        let names = fs::read(self.index_of_this_host()).unwrap_or_default();
        let names = names.split(|&byte| byte == 0).filter(|it| !it.is_empty());
        self.fetch(
            names
                .map(|it| self.pointer_to(OsStr::from_bytes(it).as_ref()))
                .collect(),
        )
    }

    fn index_of_this_host(&self) -> PathBuf {
        let host = crate::host::name().replace('/', "_");
        self.journals.join(INDEX).join(host)
    }

    /// Makes the folder of the index. If that stays empty, it says that there are no pointers.
    pub(super) fn begin_pointer_index(&self) {
        _ = fs::create_dir(self.journals.join(INDEX));
    }

    pub(super) fn remove_pointer_index(&self) {
        _ = fs::remove_dir(self.journals.join(INDEX));
    }

    fn fetch(&self, pointers: Vec<PathBuf>) -> io::Result<()> {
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

    /// Enters this process's `journal` on its node into the index. Gives the path and the content
    /// of the pointer to it.
    pub fn announce_pointer(&self, journal: &Path) -> (PathBuf, Vec<u8>) {
        let name = journal.file_name().unwrap_or_default().as_bytes();
        self.begin_pointer_index();
        _ = append(&self.index_of_this_host(), &[name, b"\0"].concat());
        let head = format!("{}\n{}\n", Owner::me(), crate::host::name());
        let text = [head.as_bytes(), journal.as_os_str().as_bytes()].concat();
        (self.pointer_to(journal), text)
    }

    /// Copies a journal in under the file name of `path`. No reader sees a part of it.
    pub fn import_journal(&self, mut journal: &File, path: &Path) -> io::Result<()> {
        // Other ranks may still need the disk for their own output.
        const RESERVE: u64 = 128 << 10;
        let disk = statvfs(&self.journals)?;
        let free = disk.blocks_available().saturating_mul(disk.fragment_size());
        if disk.blocks() > 0 && free < journal.metadata()?.len() + RESERVE {
            return Err(Errno::ENOSPC.into());
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::tests::dead_owner;
    use crate::run_id::RunId;

    #[test]
    fn a_host_reads_only_its_own_pointers_unless_there_is_no_index() {
        let scratch = tempfile::tempdir().unwrap();
        let experiment =
            Experiment::claim(&scratch.path().join("out"), &RunId::fresh(), true).unwrap();
        let leave_behind = |name: &str| {
            let journal = scratch.path().join(name);
            fs::write(&journal, "records").unwrap();
            let text = format!("{}\nsome-host\n{}", dead_owner(), journal.display());
            fs::write(experiment.announce_pointer(&journal).0, text).unwrap();
        };
        leave_behind("other.1.0.zsj");
        let index = experiment.index_of_this_host();
        fs::rename(&index, index.with_file_name("another host")).unwrap();
        leave_behind("own.2.0.zsj");
        let gathered = || {
            experiment.gather_of_this_host().unwrap();
            experiment.journals().unwrap()
        };
        assert_eq!(gathered(), [experiment.journals.join("own.2.0.zsj")]);
        fs::remove_dir_all(experiment.journals.join(INDEX)).unwrap();
        assert_eq!(gathered().len(), 2);
    }
}
