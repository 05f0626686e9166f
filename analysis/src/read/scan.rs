//! The first pass over a journal, which keeps all that comes before the first damage.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use zescore_journal::call_tree::CallTree;
use zescore_journal::clock::{Alignment, Anchor, Timestamp};
use zescore_journal::definitions::{Annotation, Definition, ProcessIdentity};
use zescore_journal::file::{
    Checkpoint, CheckpointExtension, FrameContent, JournalReader, damaged,
};
use zescore_journal::settings::Settings;

use super::contents::JournalContents;
use super::interner::Interners;

/// What the first pass has found in one journal.
#[derive(Serialize, Deserialize)]
pub(crate) struct JournalScan {
    pub identity: ProcessIdentity,
    pub contents: JournalContents,
    /// What is wrong with the journal, if it is not complete.
    pub flaw: Option<String>,
    /// The length of the journal's whole frames.
    pub intact_bytes: u64,
}

impl JournalScan {
    /// Scans a journal. It fails only if not even the process is known.
    pub fn of(path: &Path, interners: &Interners) -> io::Result<Self> {
        let mut reader = JournalReader::open(path)?;
        let identity = match reader.next_item()? {
            Some(FrameContent::Definitions(mut first)) => first.pop(),
            _ => None,
        };
        let Some(Definition::Process(identity)) = identity else {
            return Err(damaged("it names no process"));
        };

        let max_depth = Settings::of(identity.settings.clone()).max_depth;
        let mut contents = JournalContents::new(identity.start.ticks, max_depth);
        let damage = contents.read(&mut reader, interners).err();
        if contents.locations.is_empty() {
            return Err(damage.unwrap_or_else(|| damaged("it is cut off")));
        }
        let failure = contents.extensions().find_map(|extension| match extension {
            CheckpointExtension::Failure(cause) => Some(cause.clone()),
            _ => None,
        });
        let flaw = match (&contents.checkpoint, damage) {
            _ if failure.is_some() => failure,
            (Some(Checkpoint { journal_length, .. }), _) if *journal_length == u64::MAX => {
                Some("its journal could not be written in full".to_owned())
            }
            (_, Some(damage)) => Some(format!("its journal is damaged: {damage}")),
            (Some(last), _) if last.last && last.journal_length > reader.position() => {
                Some("its journal is damaged: it is cut off".to_owned())
            }
            (Some(last), _) if last.last => None,
            _ => Some("it was killed, left without calling exit, or is still running".to_owned()),
        };
        Ok(Self {
            identity,
            contents,
            flaw,
            intact_bytes: reader.position(),
        })
    }

    /// Gives back what memory it can, since the scans of so many `journals` are all kept at once.
    pub fn shrink(&mut self, journals: usize) {
        /// Frames grow with the time of a run, so beyond 64 MiB of them they are searched again.
        const MOST_FRAMES: usize = 8 << 20;
        /// Unpaired submissions grow too, so beyond 16 MiB of them they are searched again.
        const MOST_UNPAIRED_BYTES: usize = 16 << 20;
        // A process may have 512 graphs that ran only once, which in a large job outweigh all else.
        let keeps_unrepeated_graphs = journals <= 64 || self.annotation(Annotation::JOB).is_none();

        let contents = &mut self.contents;
        let stored = contents.checkpoint.as_mut().map(|last| &mut last.profile);
        for profile in stored.into_iter().chain([&mut contents.profile]) {
            profile.trees.iter_mut().for_each(CallTree::shrink);
            let graphs = &mut profile.graphs;
            graphs.retain(|_, graph| keeps_unrepeated_graphs || graph.runs.visits > 1);
        }
        (contents.unpaired).take_if(|unpaired| unpaired.bytes() > MOST_UNPAIRED_BYTES / journals);
        let frames: usize = contents.streams.iter().map(|s| s.frame_count).sum();
        for stream in &mut contents.streams {
            if frames > MOST_FRAMES / journals {
                stream.frames.clear();
            }
            stream.frames.shrink_to_fit();
        }
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        let found = self.contents.annotations.iter().find(|a| a.name == name);
        found.map(|annotation| annotation.value.as_str())
    }

    /// The readings of the process's timer between which all its records lie.
    pub fn extent(&self) -> (Timestamp, Timestamp) {
        let ends = self.contents.streams.iter().map(|stream| stream.last);
        let start = self.identity.start.ticks;
        (
            start,
            ends.fold(self.last_anchor().ticks.max(start), Timestamp::max),
        )
    }

    /// The first and the last reading of the wall clock.
    pub fn dates(&self) -> [Alignment; 2] {
        let first = Alignment {
            nanos: self.identity.start.nanos,
            world: self.identity.start_date,
            error: 0,
        };
        let last = self
            .contents
            .extensions()
            .find_map(|extension| match extension {
                CheckpointExtension::Date(date) => Some(*date),
                _ => None,
            });
        [first, last.unwrap_or(first)]
    }

    /// The last time at which both of the process's clocks were read.
    pub fn last_anchor(&self) -> Anchor {
        let checkpoint = self.contents.checkpoint.as_ref();
        checkpoint.map_or(self.identity.calibration, |checkpoint| checkpoint.time)
    }
}
