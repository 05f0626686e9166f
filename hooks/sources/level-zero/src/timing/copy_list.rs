//! Regular lists of ours that hold one [`CopyOut`] each, to go between the program's submissions.

use std::sync::Arc;

use level_zero_sys::ze_command_list_handle_t;

use super::claim::Claim;
use super::copy_out::{CopyOut, CopyRun, CopySources};
use super::reader::EventReader;
use super::timed_event::TimedEvent;
use crate::driver;
use crate::objects::{Engine, Milestone, OwnList};

/// What a list is to copy.
#[derive(Clone, Default)]
pub struct CopyListContents {
    pub events: Vec<Arc<TimedEvent>>,
    pub nested: Vec<Arc<CopyOut>>,
    /// The list also resets those of `events` that are ours.
    pub resets_ours: bool,
}

struct CopyList {
    list: OwnList,
    contents: CopyListContents,
    copy_out: Arc<CopyOut>,
    last_run: Milestone,
}

/// The lists of one queue. Mostly the same few serve again and again.
#[derive(Default)]
pub struct CopyLists(Vec<CopyList>);

impl CopyLists {
    /// A list takes about 1 MiB of device memory.
    const MOST: usize = 1024;
    const MOST_IDLE: usize = 16;

    /// Gives a list that must then be part of the submission `at`, and its run.
    pub fn start(
        &mut self,
        (engine, at): (&Engine, &Milestone),
        reader: &EventReader,
        contents: &CopyListContents,
    ) -> Option<(ze_command_list_handle_t, Arc<CopyRun>)> {
        // Lists finish in the order of their submission, so the idle ones come first.
        let is_idle = |list: &&CopyList| list.is_idle(reader);
        let idle = self.0.iter().take_while(is_idle).count();
        let fitting = self.0[..idle]
            .iter()
            .position(|it| it.contents == *contents);
        let mut list = match fitting {
            Some(index) => self.0.remove(index),
            None => {
                self.0.drain(..idle.saturating_sub(Self::MOST_IDLE));
                if self.0.len() >= Self::MOST {
                    return None;
                }
                let _claim = Claim::try_new(&contents.events)?;
                CopyList::new(engine, at, contents).ok()?
            }
        };
        list.last_run = at.clone();
        let (handle, run) = (list.list.handle, list.copy_out.start(at, None));
        self.0.push(list);
        TimedEvent::note_copy(&contents.events, &run);
        for event in contents.to_reset() {
            event.with_history(|history| history.reset_on_device(at));
        }
        Some((handle, run))
    }
}

impl CopyList {
    fn new(engine: &Engine, at: &Milestone, contents: &CopyListContents) -> driver::Result<Self> {
        let list = engine.device_context.resources.list(engine.ordinal)?;
        let events: Vec<_> = contents.events.iter().map(|event| event.handle).collect();
        let resets: Vec<_> = contents.to_reset().map(|event| event.handle).collect();
        let sources = CopySources {
            events: &events,
            nested: &contents.nested,
            resets: &resets,
        };
        let copy_out = CopyOut::append(list.handle, &engine.device_context, &sources)?;
        driver::close_list(list.handle)?;
        Ok(Self {
            list,
            contents: contents.clone(),
            copy_out,
            last_run: at.clone(),
        })
    }

    fn is_idle(&self, reader: &EventReader) -> bool {
        self.last_run.is_finished() && self.copy_out.unread_run(reader).is_none()
    }
}

impl CopyListContents {
    fn to_reset(&self) -> impl Iterator<Item = &Arc<TimedEvent>> {
        let is_reset = |event: &&Arc<TimedEvent>| self.resets_ours && event.is_recorded;
        self.events.iter().filter(is_reset)
    }
}

impl PartialEq for CopyListContents {
    fn eq(&self, other: &Self) -> bool {
        fn are_same<T>(these: &[Arc<T>], those: &[Arc<T>]) -> bool {
            (these.iter().map(Arc::as_ptr)).eq(those.iter().map(Arc::as_ptr))
        }
        self.resets_ours == other.resets_ours
            && are_same(&self.events, &other.events)
            && are_same(&self.nested, &other.nested)
    }
}
