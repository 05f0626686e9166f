//! Chooses the event that times a command, and sees to it that the program notices nothing.
//!
//! | The program passes | In-order list | Out-of-order list |
//! |---|---|---|
//! | no event | ours | ours |
//! | an event that we can read | stand-in, signal | borrowed; if it is contested, stand-in, relay |
//! | any other event | stand-in, signal | stand-in, relay |
//! | an event that has a [`Home`] | that | that |
//!
//! A *stand-in* is an event of ours in place of the program's, which one more command then
//! signals. In order that costs little, and the program can do with its event what it likes. Out
//! of order it takes a *relay*, which holds up later commands, so there we borrow where we can.

use std::sync::Arc;

use level_zero_sys::ze_event_handle_t;
use zescore_adapter::accounting::Loss;
use zescore_adapter::record::{Submission, Ticket};

use super::bracket::Bracket;
use super::flight::{Launch, Probe};
use super::gauge::Undo;
use super::hold::Hold;
use super::reading::{Earlier, Place, Reading};
use super::recording::{Command, Meter, NextCommand, Node, Step};
use super::{Gauge, OwnEvent, Queue, SharedRecording, Target, When};
use crate::counters::Gap;
use crate::objects::{Claim, Event, Home, Timestamps};
use crate::{driver, validation};

/// An append between its prologue and its epilogue.
pub struct Append {
    target: Target,
    /// `None` if it is not to be timed.
    command: Option<Command>,
    ticket: Option<Ticket>,
    waits: bool,
    mutable: Option<NextCommand>,
    method: Method,
    /// Of a stand-in or a borrowed event, on an immediate list. It begins before the call, since
    /// another thread may be waiting to reset the event.
    reading: Result<Arc<Reading>, Loss>,
    undo: Undo,
    bracket: Option<Box<Bracket>>,
}

enum Method {
    /// In the place of no event or, on an in-order immediate list, of one that nobody queries.
    Own(Arc<OwnEvent>, Option<Arc<Event>>),
    StandIn(Arc<Gauge>, Arc<Event>),
    Borrowed(Arc<Event>),
    None,
}

impl Append {
    /// May put an event of ours into `signal`.
    pub fn begin(
        target: Target,
        command: Option<Command>,
        ticket: Option<Ticket>,
        signal: &mut ze_event_handle_t,
    ) -> Self {
        let (mutable, is_paused) = match &target.when {
            When::Now(_) => (None, !target.tool.measurement().is_recording()),
            When::Later(recording) => (recording.lock().next_command, false),
        };
        // An update may put another kernel in the place of a filtered one.
        let is_wanted =
            |command: &Command| !is_paused && (command.region.is_some() || mutable.is_some());
        let command = command.filter(is_wanted);
        let mut append = Self {
            ticket,
            bracket: Bracket::plan(&target, command, mutable.is_some()),
            mutable,
            waits: !target.waits.is_empty(),
            target,
            command,
            method: Method::None,
            reading: Err(Loss::Untimed),
            undo: Undo::default(),
        };
        let event = (!signal.is_null()).then(|| append.target.tool.event(*signal));
        append.method = append.choose(event.as_ref()).unwrap_or(Method::None);
        // Nothing may come between a mutable command and the request for its id.
        let (target, may_append) = (&append.target, append.mutable.is_none());
        let (gauge, event) = match (&append.method, event) {
            (Method::StandIn(gauge, event), _) => (gauge, event),
            (Method::Borrowed(event), _) => (&event.gauge, event),
            (Method::Own(own, _), _) => {
                *signal = own.handle;
                return append;
            }
            (Method::None, event) => {
                event
                    .iter()
                    .filter(|_| may_append)
                    .for_each(|event| target.signal(event, None));
                return append;
            }
        };
        *signal = gauge.event();
        if may_append {
            target.make_way(gauge, event);
        }
        if validation::checks_events() && gauge.is_lasting() {
            target.announce_reuse(gauge);
        }
        target.beware_of_capture(gauge);
        if let When::Now(queue) = &target.when {
            if let Method::Borrowed(_) = append.method {
                event.submitted(queue, None);
            }
            append.reading =
                gauge.measure(queue, None, true, target.tool.clock(), &mut append.undo);
        }
        append
    }

    /// Appends the begin of a query, if there is to be one. To be called last in the prologue.
    #[inline]
    pub fn open_bracket(&mut self) {
        let Some(bracket) = &mut self.bracket else {
            return;
        };
        // In a capture, the program's event may be the end of a fork, which nothing may follow.
        let is_captured = matches!(&self.target.when, When::Later(r) if r.lock().is_capturing());
        match self.method {
            Method::None => bracket.query = Err(Gap::NoRoom),
            Method::Borrowed(_) if is_captured => bracket.query = Err(Gap::NoRoom),
            _ => bracket.open(&self.target),
        }
    }

    fn choose(&self, event: Option<&Arc<Event>>) -> Option<Method> {
        let (target, engine) = (&self.target, &self.target.list.engine);
        let hopeless = matches!(&target.when, When::Now(queue) if queue.is_hopeless());
        let is_timed = self.command.is_some() && !hopeless;
        let Some(event) = event else {
            return Some(Method::Own(
                is_timed.then(|| target.private_event())??,
                None,
            ));
        };
        let borrowed = (is_timed && event.kind.readable).then(|| Method::Borrowed(event.clone()));
        if event.kind.counter_based && !engine.in_order {
            // The driver refuses this, and the program has to hear so.
            return None;
        }
        let home = target.home(event, self.mutable.is_some());
        // An update would replace a stand-in, and leave the old event to be signalled.
        if self.mutable.is_some_and(|next| next.signal_is_mutable) {
            return borrowed;
        }
        let stand_in = match home {
            Some(Home::Itself) => return borrowed,
            // The program's queries look there, whether we time the command or not.
            Some(Home::StandIn(lasting)) => {
                let ours = lasting.place.own_events();
                ours.for_each(|ours| ours.serve(target.shelf()));
                lasting
            }
            None if !is_timed => return None,
            None if engine.in_order
                && matches!(target.when, When::Now(_))
                && event.kind.timestamps != Timestamps::Asked =>
            {
                return Some(Method::Own(target.private_event()?, Some(event.clone())));
            }
            None if engine.in_order
                || borrowed.is_none()
                || self.bracket.as_ref().is_some_and(|b| b.query.is_ok())
                || target.is_contested(event) =>
            {
                target.stand_in_for(event)?
            }
            None => return borrowed,
        };
        Some(Method::StandIn(stand_in, event.clone()))
    }

    /// For an append that the driver has refused.
    pub fn cancel(self) {
        self.undo.roll_back();
        if let Some(bracket) = self.bracket {
            bracket.cancel(&self.target);
        }
    }

    /// For an append that the driver has taken. `submission` is there if it runs at once.
    pub fn commit(mut self, submission: Option<Submission>) {
        self.target.waits.clear();
        if let Some(bracket) = &mut self.bracket {
            bracket.close(&self.target);
        }
        match &self.method {
            Method::StandIn(stand_in, event) => self.forward(stand_in, event),
            Method::Own(_, Some(event)) => {
                self.target.signal(event, None);
                let _ = driver::append_signal(self.target.list.handle, event.handle);
            }
            _ => {}
        }
        match (&self.target.when, submission) {
            (When::Now(queue), Some(submission)) => self.launch(queue, submission),
            (When::Later(recording), _) => self.record(recording),
            (When::Now(_), None) => {}
        }
    }

    /// Appends the signal of the program's event that the stand-in has displaced.
    fn forward(&self, stand_in: &Arc<Gauge>, event: &Arc<Event>) {
        self.target.signal(event, Some(stand_in));
        let list = &self.target.list;
        if list.engine.in_order {
            let _ = driver::append_signal(list.handle, event.handle);
            return;
        }
        // A stand-in that is used more than once may be signalled from before, or be reset for the
        // next run, so it is not safe to wait for. A copy engine runs one command at a time anyway.
        let is_safe = stand_in.place.is_reset_by_us() && !list.engine.is_copy_only();
        let (When::Now(queue), true) = (&self.target.when, is_safe) else {
            let _ = driver::append_barrier(list.handle, event.handle, &[]);
            return;
        };
        // Of all commands that wait and signal, a timestamp write is the lightest that is no
        // barrier. What it writes also tells us when the stand-in is no longer waited for.
        let relay = list.engine.site.stock.slots(1).and_then(|slot| {
            driver::append_timestamp(list.handle, slot.address(0), event.handle, stand_in.event())
                .map(|()| slot)
        });
        match relay {
            Ok(slot) => queue.hold(Hold::Relay(stand_in.clone(), slot)),
            Err(_) => _ = driver::append_barrier(list.handle, event.handle, &[]),
        }
    }

    /// Whether it is timed with an event that another process may reset or signal.
    fn borrows_shared_event(&self) -> bool {
        matches!(&self.method, Method::Borrowed(event) if event.kind.shared)
    }

    fn launch(&self, queue: &Arc<Queue>, submission: Submission) {
        if let (true, Ok(reading)) = (self.borrows_shared_event(), &self.reading)
            && let Some(marker) = self.target.append_marker()
        {
            let place = Place::Own(marker.clone());
            reading.set_marker(Reading::new(place, Earlier::Nothing, None));
            queue.hold(Hold::Marker(marker, Vec::new()));
            self.target.tool.courier.watch(queue, reading);
        }
        let probe = match &self.method {
            Method::Own(event, _) => Ok(Probe::Place(Place::Own(event.clone()))),
            _ => self.reading.clone().map(Probe::Reading),
        };
        let launch = Launch {
            timed: self.command.map(|command| (command, probe)),
            waits: self.waits,
            ticket: self.ticket,
            count: self.bracket.as_ref().map(|bracket| bracket.start()),
        };
        queue.launch(submission, launch);
    }

    fn record(&self, shared: &SharedRecording) {
        // In a capture, the command may be the end of a fork, and then nothing may follow it.
        let is_marked = self.borrows_shared_event() && !shared.lock().is_capturing();
        let marker = is_marked.then(|| self.target.append_marker()).flatten();
        let mut recording = shared.lock();
        let meter = match &self.method {
            Method::Own(event, _) => Meter::Own(Gauge::new(Place::Own(event.clone()))),
            Method::StandIn(gauge, _) => Meter::Own(gauge.clone()),
            Method::Borrowed(event) => {
                event.recorded(shared, None);
                recording.signals.insert(event.handle, None);
                Meter::Borrowed(Claim::borrow(event.clone()))
            }
            Method::None => Meter::None(Loss::Untimed),
        };
        recording.next_command = None;
        recording.in_order &= self.target.list.engine.in_order;
        let waits = std::mem::take(&mut recording.has_waited) || self.waits;
        recording.steps.push(Step::Node(Node {
            timed: self.command.map(|command| (command, meter)),
            waits,
            id: self.mutable.map(|mutable| mutable.id),
            marker: marker.map(|marker| Gauge::new(Place::Own(marker))),
            bracket: self.bracket.clone(),
        }));
    }
}
