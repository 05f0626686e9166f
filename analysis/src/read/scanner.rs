//! Scans an experiment's journals, or takes their scans from the digests that ranks have made.
//!
//! A digest has all of a journal but its records. It lives from a rank's end until the results are
//! written, and serves only the version of zescore that has made it.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zescore_experiment::job::Job;
use zescore_journal::definitions::{Annotation, Definition, Region};
use zescore_journal::file::{Checkpoint, FrameContent, JournalReader};
use zescore_journal::settings::Settings;

use super::interner::Interners;
use super::scan::JournalScan;
use crate::parallel::par_map;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {path:?}: {cause}")]
pub struct ReadError {
    pub(super) path: PathBuf,
    pub(super) cause: io::Error,
}

/// Scans the journals of one [`Recording`](super::Recording), on any number of threads.
pub struct Scanner {
    interners: Interners,
    journals: usize,
}

/// A journal's scan, or why its content is unusable.
pub struct ScannedJournal {
    pub(super) path: PathBuf,
    pub(super) scan: io::Result<JournalScan>,
    /// The file's state just before the scan.
    state: FileState,
}

/// A file's length, and the seconds and nanoseconds of its last change.
type FileState = (u64, i64, i64);

#[derive(Serialize, Deserialize)]
struct Digest<'a, Scan> {
    name: OsString,
    state: FileState,
    /// Most ranks have the same regions, which are then decoded only once.
    regions: &'a [u8],
    checkpoint: &'a [u8],
    scan: Scan,
}

impl Scanner {
    pub fn new(journals: usize) -> Self {
        let interners = Interners::default();
        Self {
            interners,
            journals,
        }
    }

    /// Scans journals in parallel. It fails for one that cannot be read, but not for one whose
    /// content is unusable.
    pub fn scan(&self, journals: Vec<PathBuf>) -> Result<Vec<ScannedJournal>, ReadError> {
        let scan = |path: PathBuf| {
            let state = state_of(&path).unwrap_or_default();
            match JournalScan::of(&path, &self.interners) {
                Err(cause)
                    if !matches!(
                        cause.kind(),
                        ErrorKind::InvalidData | ErrorKind::Unsupported
                    ) =>
                {
                    Err(ReadError { path, cause })
                }
                scan => Ok(self.keep(path, scan, state)),
            }
        };
        par_map("reading journals", journals.into_iter(), scan)
    }

    /// Takes a scan from its [digest](ScannedJournal::digest), unless the journal in `folder` has
    /// changed since.
    pub fn restore(&self, folder: &Path, digest: &[u8]) -> Option<ScannedJournal> {
        let digest: Digest<JournalScan> = postcard::from_bytes(digest).ok()?;
        let (path, mut scan) = (folder.join(digest.name), digest.scan);
        state_of(&path).filter(|&now| now == digest.state)?;

        let (contents, interners) = (&mut scan.contents, &self.interners);
        contents.checkpoint = Checkpoint::decode(digest.checkpoint);
        contents.regions = self.regions(digest.regions)?;
        (interners.texts).intern_all(contents.texts.iter_mut().chain(&mut contents.filter));
        interners.metrics.intern_all(&mut contents.metrics);
        interners.counters.intern_all(&mut contents.counters);
        Some(self.keep(path, Ok(scan), digest.state))
    }

    fn regions(&self, encoded: &[u8]) -> Option<Vec<Arc<Region>>> {
        /// Ranks that all differ would otherwise have all their lists kept.
        const MOST_LISTS: usize = 16;
        let lists = &self.interners.region_lists;
        if let Some(known) = lists.lock().get(encoded) {
            return Some(known.clone());
        }
        let mut regions: Vec<_> = postcard::from_bytes(encoded).ok()?;
        self.interners.regions.intern_all(&mut regions);
        let lists = &mut *lists.lock();
        if lists.len() == MOST_LISTS {
            lists.clear();
        }
        lists.insert(encoded.to_vec(), regions.clone());
        Some(regions)
    }

    fn keep(
        &self,
        path: PathBuf,
        mut scan: io::Result<JournalScan>,
        state: FileState,
    ) -> ScannedJournal {
        scan.iter_mut().for_each(|it| it.shrink(self.journals));
        ScannedJournal { path, scan, state }
    }
}

impl ScannedJournal {
    /// Encodes the scan of a usable journal.
    pub fn digest(&self) -> Option<Vec<u8>> {
        let (scan, mut checkpoint) = (self.scan.as_ref().ok()?, Vec::new());
        (scan.contents.checkpoint.iter()).for_each(|it| it.encode(&mut checkpoint));
        let digest = Digest {
            name: self.path.file_name()?.to_owned(),
            state: self.state,
            regions: &postcard::to_stdvec(&scan.contents.regions).ok()?,
            checkpoint: &checkpoint,
            scan,
        };
        postcard::to_stdvec(&digest).ok()
    }
}

fn state_of(file: &Path) -> Option<FileState> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.mtime(), metadata.mtime_nsec()))
}

/// Gives the rank of a traced process, for which it reads only the start of its journal.
pub fn traced_rank(journal: &Path) -> Option<u32> {
    let mut reader = JournalReader::open(journal).ok()?;
    while let FrameContent::Definitions(definitions) = reader.next_item().ok()?? {
        for definition in definitions {
            match definition {
                Definition::Process(it) if !Settings::of(it.settings.clone()).tracing => {
                    return None;
                }
                Definition::Annotation(it) if it.name == Annotation::JOB => {
                    return Some(Job::parse(&it.value)?.rank);
                }
                _ => {}
            }
        }
    }
    None
}
