//! Has the device copy timestamps that it is about to overwrite.
//!
//! The host cannot read them first, since that would mean waiting for unfinished work.
//!
//! ```text
//! barrier    query, copies ─► slots    (barrier, resets)    barrier ─► `done`
//! ```

use std::sync::{Arc, Weak};

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;

use super::history::Copied;
use super::reader::EventReader;
use super::ticks::EventContent;
use crate::driver::{self, Result};
use crate::objects::{DeviceContext, Milestone, Milestones, OwnEvent, OwnKind, Slots};

/// The commands in a list that make the copy. They may run many times.
pub struct CopyOut {
    slots: Slots,
    count: usize,
    done: OwnEvent,
    runs: Mutex<Runs>,
}

#[derive(Default)]
struct Runs {
    has_begun: bool,
    latest: Weak<CopyRun>,
    /// The runs that were given up, and may yet write to the slots.
    given_up: Milestones,
}

/// What a [`CopyOut`] copies, in the order of its slots.
#[derive(Default)]
pub struct CopySources<'a> {
    pub events: &'a [ze_event_handle_t],
    /// Other copy-outs, which are about to run again.
    pub nested: &'a [Arc<CopyOut>],
    /// The events of ours that are to be reset afterwards.
    pub resets: &'a [ze_event_handle_t],
}

/// One run of a [`CopyOut`].
pub struct CopyRun {
    at: Milestone,
    state: Mutex<State>,
}

enum State {
    Pending {
        copy_out: Arc<CopyOut>,
        /// The run that resets `done`. Until then `done` shows the run before this one.
        reset_by: Option<Arc<CopyRun>>,
    },
    /// Another run has copied the slots, to its own from this index on.
    Moved(Arc<CopyRun>, usize),
    Read(Vec<EventContent>),
    Failed(Loss),
}

/// One event's place in a run.
pub struct CopySlot(pub Arc<CopyRun>, pub usize);

impl Copied for CopySlot {
    fn at(&self) -> &Milestone {
        &self.0.at
    }
}

impl CopyOut {
    pub fn append(
        list: ze_command_list_handle_t,
        device_context: &DeviceContext,
        from: &CopySources,
    ) -> Result<Arc<Self>> {
        let count = from.events.len() + from.nested.iter().map(|it| it.count).sum::<usize>();
        let copy_out = Self {
            slots: device_context.resources.slots(count)?,
            count,
            done: device_context.resources.event(OwnKind::default())?,
            runs: Mutex::default(),
        };
        let appended = copy_out.append_commands(list, from);
        appended.inspect_err(|_| copy_out.abandon(&Milestone::never()))?;
        Ok(Arc::new(copy_out))
    }

    fn append_commands(&self, list: ze_command_list_handle_t, from: &CopySources) -> Result {
        let barrier = |signal| driver::append_barrier(list, signal, &[]);
        barrier(ze_event_handle_t::NULL)?;
        if !from.events.is_empty() {
            // SAFETY: there is a slot for each event, and slots that may still be written are abandoned.
            unsafe { driver::append_query(list, from.events, self.slots.address(0)) }?;
        }
        for (index, nested) in Self::places(from.events.len(), from.nested) {
            let (to, bytes) = (self.slots.address(index), nested.count * Slots::BYTES_EACH);
            // SAFETY: our slots have room for those of `nested`, and the list that runs keeps both.
            unsafe { driver::append_copy(list, to, nested.slots.address(0), bytes) }?;
        }
        let nested = from.nested.iter().map(|nested| nested.done.handle);
        let mut resets = nested.chain(from.resets.iter().copied()).peekable();
        if resets.peek().is_some() {
            barrier(ze_event_handle_t::NULL)?;
            resets.try_for_each(|event| driver::append_reset(list, event))?;
        }
        barrier(self.done.handle)
    }

    /// Gives each of `nested` with the index of its first slot, behind so many `events`.
    pub fn places(
        events: usize,
        nested: &[Arc<Self>],
    ) -> impl Iterator<Item = (usize, &Arc<Self>)> {
        nested.iter().scan(events, |next, nested| {
            let index = std::mem::replace(next, *next + nested.count);
            Some((index, nested))
        })
    }

    /// The submission of the last run, if that run has not been read.
    pub fn unread_run(&self, reader: &EventReader) -> Option<Milestone> {
        let run = self.runs.lock().latest.upgrade()?;
        (!run.poll(reader)).then(|| run.at.clone())
    }

    /// Notes a run that is about to be submitted. If `saved`, an earlier run of the same submission
    /// copies the slots to its own from that index on, and resets `done`.
    pub fn start(
        self: &Arc<Self>,
        at: &Milestone,
        saved: Option<(&Arc<CopyRun>, usize)>,
    ) -> Arc<CopyRun> {
        let mut runs = self.runs.lock();
        if let Some(earlier) = runs.latest.upgrade()
            && let state @ State::Pending { .. } = &mut *earlier.state.lock()
        {
            *state = match saved {
                Some((run, index)) => State::Moved(run.clone(), index),
                None => {
                    runs.given_up.add(&earlier.at);
                    State::Failed(Loss::SignalledTwice)
                }
            };
        }
        let is_ready = runs.given_up.are_finished();
        // On an immediate list the first run is under way already, and may have signalled `done`.
        let needs_reset = std::mem::replace(&mut runs.has_begun, true) && saved.is_none();
        let state = match is_ready && (!needs_reset || self.done.reset().is_ok()) {
            true => State::Pending {
                copy_out: self.clone(),
                reset_by: saved.map(|(run, _)| run.clone()),
            },
            false => {
                runs.given_up.add(at);
                State::Failed(Loss::SignalledTwice)
            }
        };
        let run = Arc::new(CopyRun {
            at: at.clone(),
            state: Mutex::new(state),
        });
        runs.latest = Arc::downgrade(&run);
        run
    }

    fn abandon(&self, writer: &Milestone) {
        self.slots.abandon([writer]);
        self.done.abandon([writer]);
    }
}

impl Drop for CopyOut {
    fn drop(&mut self) {
        let given_up = std::mem::take(&mut self.runs.get_mut().given_up);
        given_up.iter().for_each(|run| self.abandon(run));
    }
}

impl CopyRun {
    /// Reads the slots if the device has filled them, and says whether the run is over.
    pub fn poll(&self, reader: &EventReader) -> bool {
        let mut state = self.state.lock();
        let (copy_out, reset_by) = match &*state {
            State::Pending { copy_out, reset_by } => (copy_out, reset_by),
            State::Moved(run, _) => return run.poll(reader),
            State::Read(_) | State::Failed(_) => return true,
        };
        if let Some(run) = reset_by {
            match run.content(0, reader) {
                None => return false,
                Some(EventContent::Error(loss)) => {
                    copy_out.abandon(&self.at);
                    *state = State::Failed(loss);
                    return true;
                }
                Some(_) => {}
            }
        }
        let is_finished = self.at.is_finished();
        *state = match reader.read(&self.at, || copy_out.done.timestamps()) {
            Some(done) if done.is_signalled() => {
                // The copy-out begins with a barrier.
                self.at.note_started();
                let read = |index| EventContent::of(copy_out.slots.read(index).map(Some));
                State::Read((0..copy_out.count).map(read).collect())
            }
            Some(EventContent::Error(Loss::DeviceLost)) => State::Failed(Loss::DeviceLost),
            // The driver skips runs of a list that is submitted while it is running.
            Some(EventContent::NotSignalled) if is_finished => State::Failed(Loss::SignalledTwice),
            _ => return false,
        };
        true
    }

    pub fn content(&self, index: usize, reader: &EventReader) -> Option<EventContent> {
        self.poll(reader);
        match &*self.state.lock() {
            State::Pending { .. } => None,
            State::Moved(run, first) => run.content(first + index, reader),
            State::Read(contents) => Some(contents[index]),
            State::Failed(loss) => Some(EventContent::Error(*loss)),
        }
    }

    /// Ends a run that the driver has refused, or that `may_still_run` with nobody to read it.
    pub fn give_up(&self, may_still_run: bool) {
        let state = &mut *self.state.lock();
        if let State::Pending { copy_out, .. } = state {
            if may_still_run {
                copy_out.abandon(&self.at);
            }
            *state = State::Failed(Loss::Unfinished);
        }
    }
}
