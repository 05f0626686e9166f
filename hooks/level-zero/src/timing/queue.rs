//! Polls the commands that a queue has in flight, and hands those that are done to the core.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{DeviceClock, HostClock};
use zescore_adapter::definitions::RegionId;
use zescore_adapter::event::{Detail, Node, Operation};
use zescore_adapter::record::{self, Fate, QueueRecorder, Submission, Ticket};
use zescore_process::Session;

use super::OwnEvent;
use super::flight::{Flight, Launch, Probe};
use super::hold::Hold;
use super::progress::{Milestone, Progress};
use super::reading::{Outcome, Place};
use super::replay::Run;
use crate::objects::Engine;
use crate::validation;

/// A command queue or an immediate list.
pub struct Queue {
    pub engine: Engine,
    /// Its work is done by the time that a submitting call returns.
    pub(super) synchronous: bool,
    pub progress: Arc<Progress>,
    clock: Arc<DeviceClock>,
    /// `None` once it is closed.
    state: Mutex<Option<State>>,
}

struct State {
    recorder: QueueRecorder,
    host: HostClock,
    in_order: bool,
    flights: VecDeque<Flight>,
    holds: VecDeque<Hold>,
    /// Events of ours that have served here and are reset. The stock is shared with other queues.
    spares: Vec<Arc<OwnEvent>>,
    /// For each unfinished run, how many nodes are in flight, and the run as a whole.
    runs: HashMap<record::Run, (usize, Operation)>,
    /// With this many in flight, the submitting thread collects some itself.
    crowded: usize,
    /// Since the last flight, something was submitted that takes time and is not timed.
    untimed_delay: bool,
    /// The program has destroyed the queue. Our events outlive it, so nothing is lost by that.
    destroyed: bool,
}

impl Queue {
    /// How many commands may be submitted between two looks at the oldest.
    const BATCH: usize = 256;
    const MOST_SPARES: usize = 4096;
    /// So many are timed on a device that has never told the time, in case it still does.
    const BLIND_FLIGHTS: usize = 1024;

    pub fn new(
        engine: Engine,
        recorder: QueueRecorder,
        host: HostClock,
        synchronous: bool,
    ) -> Self {
        let state = State {
            recorder,
            host,
            in_order: engine.in_order,
            flights: VecDeque::new(),
            holds: VecDeque::new(),
            spares: Vec::new(),
            runs: HashMap::new(),
            crowded: Self::BATCH,
            untimed_delay: false,
            destroyed: false,
        };
        Self {
            clock: engine.site.device.clock().clone(),
            engine,
            synchronous,
            progress: Arc::default(),
            state: Mutex::new(Some(state)),
        }
    }

    /// Without one, no timestamp is read: Intel's driver without hardware calls every event
    /// signalled, and then spins for seconds in the query.
    pub(super) fn has_clock(&self) -> bool {
        self.clock.works()
    }

    /// Whether timing more commands would only use up events.
    pub(super) fn is_hopeless(&self) -> bool {
        // The first test keeps the lock off the usual path.
        !self.has_clock() && self.with(|state| self.is_blind(state)).unwrap_or(true)
    }

    fn is_blind(&self, state: &State) -> bool {
        !self.has_clock() && state.flights.len() >= Self::BLIND_FLIGHTS
    }

    pub(super) fn spare_event(&self) -> Option<Arc<OwnEvent>> {
        self.with(|state| state.spares.pop())?
    }

    pub(super) fn launch(&self, submission: Submission, launch: Launch) {
        self.with(|state| {
            self.admit(state, submission, launch, None);
            self.end_submission(state);
        });
    }

    pub(super) fn replay(&self, submission: Submission, run: Run, region: RegionId) {
        self.with(|state| {
            if !run.in_order && run.nodes.len() > 1 {
                state.in_order = false;
                state.recorder.give_up_order();
            }
            let (id, graph, before) = (state.recorder.begin_run(), run.graph, state.flights.len());
            for (index, launch) in (0..).zip(run.nodes) {
                self.admit(state, submission, launch, Some((id, Node { graph, index })));
            }
            let whole = Operation {
                region,
                detail: Detail::Replay(graph),
                origin: submission.origin,
                node: None,
            };
            if state.flights.len() > before {
                state.runs.insert(id, (state.flights.len() - before, whole));
            }
            self.end_submission(state);
        });
    }

    fn admit(
        &self,
        state: &mut State,
        submission: Submission,
        launch: Launch,
        part_of: Option<(record::Run, Node)>,
    ) {
        state.recorder.submit();
        let timed = launch
            .timed
            .and_then(|(command, probe)| Some((command.region?, command.detail, probe)));
        let is_timed = matches!(timed, Some((_, _, Ok(_))));
        let delayed = std::mem::replace(&mut state.untimed_delay, !is_timed);
        let Some((region, detail, probe)) = timed else {
            state.recorder.tell(launch.ticket, Fate::Filtered);
            return state.recorder.filter();
        };
        match probe {
            Ok(probe) if self.is_blind(state) => {
                probe.give_up(Loss::NoClock);
                state.lose(launch.ticket, Loss::NoClock);
            }
            Ok(probe) => state.flights.push_back(Flight {
                operation: Operation {
                    region,
                    detail,
                    origin: submission.origin,
                    node: part_of.map(|(_, node)| node),
                },
                probe,
                submitted: submission.time,
                number: self.progress.next_submission(),
                awaited: None,
                // Out of order, any earlier command may be a barrier.
                waits: launch.waits || delayed || !(state.in_order || state.flights.is_empty()),
                run: part_of.map(|(run, _)| run),
                ticket: launch.ticket,
                count: launch.count,
            }),
            Err(loss) => state.lose(launch.ticket, self.cause(loss)),
        }
    }

    /// Without a clock, that is why work is lost, whatever else has happened to it.
    fn cause(&self, loss: Loss) -> Loss {
        if self.has_clock() {
            loss
        } else {
            Loss::NoClock
        }
    }

    pub(super) fn count_submission(&self) {
        self.progress.count_submission();
        if self.synchronous {
            self.progress.latest().reach();
        }
    }

    fn end_submission(&self, state: &mut State) {
        self.count_submission();
        if self.synchronous || state.flights.len() >= state.crowded {
            self.glance(state);
        }
    }

    pub(super) fn note_wait(&self) {
        self.with(|state| state.untimed_delay = true);
    }

    pub(super) fn hold(&self, hold: Hold) {
        self.with(|state| state.holds.push_back(hold));
    }

    /// Collects what has finished, when the program has just learnt that something has.
    pub fn collect(&self) {
        self.with(|state| self.glance(state));
        if Session::is_exiting() {
            // There is no poller any more, and by the very end the driver may be gone.
            self.clock.sample_if_due();
        }
    }

    /// Like [`Self::collect`], after a wait for everything up to `end`.
    ///
    /// The device is idle until that wait returns. So events that nobody else can touch are left
    /// to be read later, while it works again.
    pub fn collect_up_to(&self, end: &Milestone) {
        let is_polled = Session::is_polling() && !validation::forbids_threads();
        if !is_polled || self.with(|state| state.put_off(end)) != Some(true) {
            self.collect();
        }
        end.reach();
    }

    fn glance(&self, state: &mut State) {
        self.harvest(state, if state.in_order { 1 } else { 16 });
    }

    /// Collects all that has finished. Says whether there is more to wait for.
    pub fn search(&self) -> bool {
        // Even in order, a borrowed event may have been reset, and so look pending for good.
        let search = |state: &mut State| {
            self.harvest(state, if state.in_order { 64 } else { usize::MAX });
            !state.flights.is_empty() && self.has_clock()
        };
        self.with(search).unwrap_or(false)
    }

    /// Goes through the flights from the oldest on, until `patience` of them were still pending.
    fn harvest(&self, state: &mut State, patience: usize) {
        if !self.has_clock() {
            return;
        }
        let mut pending = 0;
        while pending < patience
            && let Some(flight) = state.flights.get_mut(pending)
        {
            match flight.poll(&state.host) {
                None => pending += 1,
                Some(outcome) => {
                    if pending == 0 && outcome.is_ok() {
                        // A run has more nodes to come.
                        self.progress
                            .note_passed(flight.number - u64::from(flight.run.is_some()));
                    }
                    state.land(pending, outcome);
                }
            }
        }
        while state.holds.front().is_some_and(Hold::is_over) {
            state.holds.pop_front();
        }
        state.crowded = state.flights.len() + Self::BATCH;
    }

    /// One round of the poller's. Says whether the queue needs further ones.
    pub fn poll(&self) -> bool {
        if !validation::forbids_threads() {
            self.search();
        }
        if self.with(|state| state.is_idle()) == Some(false) {
            // Without the lock, for a query can take long.
            self.clock.sample_if_due();
        }
        let mut state = self.state.lock();
        if let Some(state) = &mut *state {
            state.advance();
            let regions = state.flights.iter().map(|flight| flight.operation.region);
            state.recorder.note_in_flight(regions);
        }
        if let Some(state) = state.take_if(|state| state.destroyed && state.is_idle()) {
            state.recorder.close();
        }
        state.is_some()
    }

    /// Passes on all that has been collected.
    pub fn drain(&self) {
        self.with(|state| state.recorder.drain());
    }

    pub fn mark_destroyed(&self) {
        self.with(|state| {
            state.destroyed = true;
            state.spares.clear();
        });
        self.progress.latest().reach();
        self.collect();
    }

    /// Closes a destroyed queue ahead of the poller if it can, so that its locations are free.
    pub fn retire(&self) -> bool {
        let mut state = self.state.lock();
        let over = |state: &mut State| {
            state.destroyed && state.flights.is_empty() && state.holds.is_empty()
        };
        if let Some(state) = state.take_if(over) {
            self.clock.sample_if_due();
            state.recorder.close();
        }
        state.is_none()
    }

    /// Counts all that is in flight as lost, and passes on the rest. Makes no driver call.
    pub fn settle(&self, loss: Loss) {
        let loss = self.cause(loss);
        self.with(|state| {
            while let Some(flight) = state.flights.front() {
                let outcome = flight.give_up(loss);
                state.land(0, outcome);
            }
            state.holds.drain(..).for_each(Hold::abandon);
            state.recorder.drain();
        });
    }

    fn with<R>(&self, action: impl FnOnce(&mut State) -> R) -> Option<R> {
        self.state.lock().as_mut().map(action)
    }
}

impl State {
    /// Notes that the flights up to `end` are over, and says whether none has to be read now.
    fn put_off(&mut self, end: &Milestone) -> bool {
        let now = self.host.now();
        let newest = self.flights.iter_mut().rev();
        for flight in newest.take_while(|flight| flight.awaited.is_none()) {
            if !matches!(flight.probe, Probe::Place(Place::Own(_))) {
                return false;
            }
            flight.awaited = end.includes(flight.number).then_some(now);
        }
        self.holds.is_empty()
    }

    fn land(&mut self, index: usize, outcome: Outcome) {
        if self.recorder.is_full() {
            self.advance();
        }
        let Some(flight) = self.flights.remove(index) else {
            return;
        };
        match outcome {
            Ok(timing) => {
                let finished = flight.finished(timing);
                match &flight.count {
                    None => self.recorder.finish(finished),
                    Some(count) => self.recorder.finish_counted(finished, &count.values()),
                }
            }
            Err(loss) => self.lose(flight.ticket, loss),
        }
        if let (Ok(_), Some(ticket)) = (outcome, flight.ticket) {
            self.recorder.follow(ticket);
        }
        if let (Ok(_), Probe::Place(Place::Own(event))) = (outcome, flight.probe)
            && !self.destroyed
            && self.spares.len() < Queue::MOST_SPARES
            && event.reset().is_ok()
        {
            self.spares.push(event);
        }
        if let Some(run) = flight.run
            && let Some((left, whole)) = self.runs.get_mut(&run)
        {
            *left -= 1;
            if *left == 0 {
                self.recorder.end_run(run, *whole);
                self.runs.remove(&run);
            }
        }
    }

    fn lose(&mut self, ticket: Option<Ticket>, loss: Loss) {
        self.recorder.tell(ticket, Fate::Lost(loss));
        self.recorder.lose(loss);
    }

    fn advance(&mut self) {
        let oldest = self.flights.front().map(|flight| flight.submitted);
        self.recorder
            .advance(oldest.unwrap_or_else(|| self.host.now()));
    }

    fn is_idle(&self) -> bool {
        self.flights.is_empty() && self.holds.is_empty() && self.recorder.is_idle()
    }
}
