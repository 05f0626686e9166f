//! Chooses the event that times a command, and sees to it that the program notices nothing.
//!
//! | The program passes | In-order list | Out-of-order list |
//! |---|---|---|
//! | no event | ours | ours |
//! | an event that we can read | stand-in, signal | borrowed; if it is contested, stand-in, relay |
//! | any other event | stand-in, signal | stand-in, relay |
//!
//! A *stand-in* is an event of ours in place of the program's, which one more command then
//! signals. In order that costs little, and the program can do with its event what it likes. Out
//! of order it takes a *relay*, which holds up later commands, so there we borrow where we can.

use std::sync::Arc;

use level_zero_sys::ze_event_handle_t;
use zescore_adapter::accounting::Loss;
use zescore_adapter::record::Submission;

use super::gauge::Undo;
use super::queue::{Hold, Launch, Probe};
use super::reading::{Place, Reading};
use super::recording::{Command, Meter, NextCommand, Node, Step};
use super::{Gauge, OwnEvent, Queue, SharedRecording, Target, When};
use crate::driver;
use crate::objects::{Claim, Event};

/// An append between its prologue and its epilogue.
pub struct Append {
    target: Target,
    /// `None` if its class is switched off.
    command: Option<Command>,
    waits: bool,
    mutable: Option<NextCommand>,
    method: Method,
    /// The program's event, unless we time the command with that.
    signal: Option<Arc<Event>>,
    undo: Undo,
}

enum Method {
    Own(Arc<OwnEvent>),
    /// On an immediate list. The reading begins before the call, since another thread may be
    /// waiting to reset the event.
    Reading(Arc<Reading>),
    /// In a recording.
    Borrowed(Arc<Event>),
    None(Loss),
}

enum Choice {
    Own,
    Borrow,
    Leave,
}

impl Append {
    /// May put an event of ours into `signal`.
    pub fn begin(
        target: Target,
        command: Option<Command>,
        signal: &mut ze_event_handle_t,
        waits: bool,
    ) -> Self {
        let mut append = Self {
            mutable: match &target.when {
                When::Now(_) => None,
                When::Later(recording) => recording.lock().next_command,
            },
            signal: (!signal.is_null()).then(|| target.tool.event(*signal)),
            target,
            command,
            waits,
            method: Method::None(Loss::Untimed),
            undo: Undo::default(),
        };
        let choice = append.choose();
        if let Choice::Own = choice
            && let Ok(own) = append.target.own_event()
        {
            *signal = own.handle;
            append.method = Method::Own(Arc::new(own));
        } else if let Some(event) = append.signal.take() {
            match choice {
                Choice::Borrow => append.borrow(event),
                // Nothing may come between a mutable command and the request for its id.
                _ if append.mutable.is_some() => {}
                _ => append.target.signal(&event, None),
            }
        }
        append
    }

    fn choose(&self) -> Choice {
        let engine = &self.target.list.engine;
        let hopeless = matches!(&self.target.when, When::Now(queue) if queue.is_hopeless());
        if self.command.is_none() || hopeless {
            return Choice::Leave;
        }
        let Some(event) = &self.signal else {
            return Choice::Own;
        };
        let readable = event.kind.readable;
        // An update would replace the stand-in, and leave the old event to be signalled.
        let updatable = self
            .mutable
            .is_some_and(|mutable| mutable.signal_is_mutable);
        if event.kind.counter_based && !engine.in_order {
            // The driver refuses this, and the program has to hear so.
            Choice::Leave
        } else if updatable || event.allows_no_stand_in() {
            if readable {
                Choice::Borrow
            } else {
                Choice::Leave
            }
        } else if engine.in_order || !readable || self.target.is_contested(event) {
            Choice::Own
        } else {
            Choice::Borrow
        }
    }

    fn borrow(&mut self, event: Arc<Event>) {
        self.method = match &self.target.when {
            When::Now(queue) => {
                self.target.rescue(&event);
                event.submitted(queue, None);
                let reading = event
                    .gauge
                    .measure(self.target.tool.clock(), &mut self.undo);
                reading.map_or_else(Method::None, Method::Reading)
            }
            When::Later(recording) => {
                if self.mutable.is_none() && recording.lock().borrowed.contains(&event.handle) {
                    self.target.rescue(&event);
                }
                Method::Borrowed(event)
            }
        };
    }

    /// For an append that the driver has refused.
    pub fn cancel(self) {
        self.undo.roll_back();
    }

    /// For an append that the driver has taken. `submission` is there if it runs at once.
    pub fn commit(self, submission: Option<Submission>) {
        if let (Method::Own(stand_in), Some(event)) = (&self.method, &self.signal) {
            self.forward(stand_in, event);
        }
        match (&self.target.when, submission) {
            (When::Now(queue), Some(submission)) => self.launch(queue, submission),
            (When::Later(recording), _) => self.record(recording),
            (When::Now(_), None) => {}
        }
    }

    /// Appends the signal of the program's event that the stand-in has displaced.
    fn forward(&self, stand_in: &Arc<OwnEvent>, event: &Arc<Event>) {
        self.target.signal(event, Some(stand_in));
        let list = &self.target.list;
        if list.engine.in_order {
            let _ = driver::append_signal(list.handle, event.handle);
            return;
        }
        if list.engine.is_copy_only() {
            // It runs one command at a time anyway.
            let _ = driver::append_barrier(list.handle, event.handle, &[]);
            return;
        }
        // Of all commands that wait and signal, a timestamp write is the lightest that is no
        // barrier. What it writes also tells us when the stand-in is no longer waited for.
        let relay = list.engine.site.stock.slots(1).and_then(|slot| {
            driver::append_timestamp(list.handle, slot.address(0), event.handle, stand_in.handle)
                .map(|()| slot)
        });
        if relay.is_err() {
            let _ = driver::append_barrier(list.handle, event.handle, &[]);
        }
        match (&self.target.when, relay) {
            (When::Now(queue), Ok(slot)) => queue.hold(Hold::Relay(stand_in.clone(), slot)),
            (When::Later(recording), Ok(slot)) => recording.lock().relays.push(Arc::new(slot)),
            (_, Err(_)) => {}
        }
    }

    fn launch(&self, queue: &Queue, submission: Submission) {
        let probe = match &self.method {
            Method::Own(event) => Ok(Probe::Place(Place::Own(event.clone()))),
            Method::Reading(reading) => Ok(Probe::Reading(reading.clone())),
            Method::None(loss) => Err(*loss),
            Method::Borrowed(_) => Err(Loss::Untimed),
        };
        let launch = Launch {
            timed: self.command.map(|command| (command, probe)),
            waits: self.waits,
        };
        queue.launch(submission, launch);
    }

    fn record(&self, shared: &SharedRecording) {
        let mut recording = shared.lock();
        let meter = match &self.method {
            Method::Own(event) => Meter::Own(Gauge::new(Place::Own(event.clone()))),
            Method::Borrowed(event) => {
                event.recorded(shared, None);
                recording.borrowed.insert(event.handle);
                Meter::Borrowed(Claim::borrow(event.clone()))
            }
            Method::None(loss) => Meter::None(*loss),
            Method::Reading(_) => Meter::None(Loss::Untimed),
        };
        recording.next_command = None;
        recording.in_order &= self.target.list.engine.in_order;
        let waits = std::mem::take(&mut recording.has_waited) || self.waits;
        recording.steps.push(Step::Node(Node {
            timed: self.command.map(|command| (command, meter)),
            waits,
            id: self.mutable.map(|mutable| mutable.id),
        }));
    }
}
