//! Turns a recording into one run's worth of readings.
//!
//! Every run writes to the same events. If the run before has been read, the host resets those
//! that are ours. If not, an interlude goes between the two runs and does it on the device. If that
//! run is on another queue, the interlude begins with a turnstile.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;
use level_zero_sys::ze_command_list_handle_t;
use zescore_adapter::accounting::Loss;
use zescore_adapter::definitions::GraphId;
use zescore_adapter::record::{Submission, Ticket};

use super::courier::Errand;
use super::escort::Escort;
use super::flight::{Launch, Probe};
use super::gauge::Undo;
use super::interlude::Demand;
use super::reading::{Place, Reading};
use super::recording::{Meter, Node, Step};
use super::snapshot::Snapshot;
use super::tenure::Predecessor;
use super::turnstile::{Obstacle, Turn};
use super::{Gauge, Queue, Recording};
use crate::counters::{self, Gap, Query};
use crate::objects::Event;
use crate::tool::Tool;

const MISLED: &str = "a timestamp query in a regular list or graph has given the program the times \
    of another command; see the limits of device timing in the manual";

/// A call that runs recordings, between its prologue and its epilogue.
pub struct Replay {
    tool: &'static Tool,
    queue: Arc<Queue>,
    waits: bool,
    runs: Vec<Run>,
    snapshots: Vec<Arc<Snapshot>>,
    /// Of IPC events.
    watched: Vec<Arc<Reading>>,
    undo: Undo,
    queries: Vec<Arc<Query>>,
}

pub(super) struct Run {
    pub graph: GraphId,
    pub in_order: bool,
    pub nodes: Vec<Launch>,
}

impl Replay {
    pub fn new(tool: &'static Tool, queue: Arc<Queue>, waits: bool) -> Self {
        Self {
            tool,
            queue,
            waits,
            runs: Vec::new(),
            snapshots: Vec::new(),
            watched: Vec::new(),
            undo: Undo::default(),
            queries: Vec::new(),
        }
    }

    /// Adds a run. If this gives a list, that must run just before it.
    pub fn add(
        &mut self,
        recording: &mut Recording,
        tickets: Vec<Option<Ticket>>,
    ) -> Option<ze_command_list_handle_t> {
        recording.spare_visible_stand_ins();
        if recording.may_block {
            self.queue.progress.note_obstruction(self.runs.len() as u64);
        }
        let gauges = [recording.endangered(self.tool.clock()), recording.gauges()].concat();
        let mut unread = self.unread_queries(recording);
        let (list, snapshot) = self.make_way(recording, &gauges, &mut unread).unzip();
        unread.iter().for_each(|run| run.give_up(Gap::Overwritten));
        let steps = recording.steps.iter();
        let nodes = steps.filter_map(|step| self.take(step, recording));
        let mut run = Run {
            graph: recording.graph,
            in_order: recording.in_order,
            nodes: nodes.collect(),
        };
        for (node, ticket) in run.nodes.iter_mut().zip(tickets) {
            node.ticket = ticket;
        }
        self.runs.push(run);
        self.send_courier(snapshot.as_ref(), gauges);
        self.snapshots.extend(snapshot);
        list
    }

    pub fn commit(self, submission: Submission) {
        for reading in &self.watched {
            self.tool.courier.watch(&self.queue, reading);
        }
        for run in self.runs {
            self.queue
                .replay(submission, run, self.tool.regions.replay());
        }
    }

    pub fn cancel(self) {
        for snapshot in &self.snapshots {
            self.tool.courier.recall(snapshot);
        }
        self.undo.roll_back();
        self.queries.iter().for_each(|query| query.cancel());
    }

    /// Readies the recording's queries, and gives their earlier runs that this one would overwrite.
    fn unread_queries(&mut self, recording: &Recording) -> Vec<counters::Run> {
        let (mut unread, mut seen) = (Vec::new(), HashSet::new());
        for query in self.tool.counters.iter().flat_map(|_| recording.queries()) {
            // It is there twice if a list was appended twice to a capture.
            if !seen.insert(Arc::as_ptr(query)) {
                query.spoil(Gap::Overwritten);
            }
            query.prime();
            unread.extend(query.unread());
            self.queries.push(query.clone());
        }
        unread
    }

    /// Frees the recording's gauges from the run before, if need be with an interlude. Takes the
    /// `unread` queries if the run will wait for them.
    fn make_way(
        &mut self,
        recording: &mut Recording,
        gauges: &[Arc<Gauge>],
        unread: &mut Vec<counters::Run>,
    ) -> Option<(ze_command_list_handle_t, Arc<Snapshot>)> {
        let (clock, courier) = (self.tool.clock(), &self.tool.courier);
        let ready = |gauge: &Arc<Gauge>| match &gauge.place {
            place if place.gated_snapshot().is_some() => false,
            place if place.is_reset_by_us() && gauge.is_queried() => gauge.is_clear(),
            _ => gauge.is_free(clock),
        };
        let awaits_queries = !unread.is_empty() && self.can_have_turnstile(recording);
        if !awaits_queries && gauges.iter().all(ready) {
            gauges.iter().for_each(|gauge| gauge.rearm());
            return None;
        }

        let obstacles = self.obstacles(recording, gauges);
        let demand = Demand {
            engine: &self.queue.engine,
            gauges,
            turnstile: awaits_queries || !obstacles.is_empty(),
        };
        let helper = || courier.helper(demand.engine);
        let interlude = recording.interludes.provide(&demand, helper).ok()?;
        let snapshot = &interlude.snapshot;
        for (index, gauge) in gauges.iter().enumerate() {
            if !gauge.is_clear() {
                let certain = matches!(gauge.place, Place::Own(_))
                    && self.predecessor(gauge, recording.graph) == Predecessor::SameQueue;
                gauge.save(Reading::of_copy(snapshot, index, certain), &mut self.undo);
            }
        }
        if let Some(turnstile) = interlude.turnstile.clone() {
            let turn = Turn::new(
                turnstile,
                obstacles,
                std::mem::take(unread),
                recording.jammed.clone(),
            );
            courier.send(&self.queue, Errand::Turn(turn, snapshot.clone()));
        }
        Some((interlude.list.handle, snapshot.clone()))
    }

    /// Has the snapshots taken that a copy engine cannot take, in the interlude and in the run.
    fn send_courier(&self, interlude: Option<&Arc<Snapshot>>, mut stops: Vec<Arc<Gauge>>) {
        let courier = &self.tool.courier;
        stops.retain(|gauge| gauge.place.gated_snapshot().is_some());
        match interlude.filter(|snapshot| snapshot.needs_courier()) {
            // Without a clock there are no readings, and so nothing keeps two runs apart.
            Some(interlude) if !stops.is_empty() && self.queue.has_clock() => {
                let escort = Escort::new(interlude.clone(), stops);
                return courier.send(&self.queue, Errand::Escort(escort));
            }
            Some(interlude) => courier.send(&self.queue, Errand::Snapshot(interlude.clone())),
            None => {}
        }
        stops.iter().for_each(|stop| stop.tenure.dispute());
    }

    /// What the run has to wait for at a turnstile. If it cannot have one, that is given up.
    fn obstacles(&self, recording: &Recording, gauges: &[Arc<Gauge>]) -> Vec<Obstacle> {
        let obstacle = |gauge: &Arc<Gauge>| {
            let is_ordered = match self.predecessor(gauge, recording.graph) {
                Predecessor::SameQueue | Predecessor::None => return None,
                // Two escorts at once could leave an engine at a closed gate.
                _ if gauge.place.gated_snapshot().is_some() => false,
                // A list may not run twice at once, so the call's waits are sure to see to that.
                Predecessor::SameGraphElsewhere if self.waits => return None,
                Predecessor::SameGraphElsewhere => true,
                // If they turn out not to, the snapshot shows it.
                Predecessor::OtherWorkElsewhere => self.waits && gauge.place.is_reset_by_us(),
            };
            let reading = gauge.unread(self.tool.clock())?;
            // A wary one would keep the run waiting until the program waits for that queue.
            if self.can_have_turnstile(recording) && !reading.is_wary() {
                return Some(Obstacle::new(reading, &gauge.tenure));
            } else if !is_ordered {
                gauge.tenure.dispute();
            }
            None
        };
        gauges.iter().filter_map(obstacle).collect()
    }

    fn can_have_turnstile(&self, recording: &Recording) -> bool {
        !recording.jammed.load(Relaxed) && self.tool.courier.is_on_duty()
    }

    fn predecessor(&self, gauge: &Gauge, graph: GraphId) -> Predecessor {
        gauge.tenure.predecessor(&self.queue.progress, graph)
    }

    /// Does for the coming run what an append to an immediate list would do.
    fn take(&mut self, step: &Step, recording: &Recording) -> Option<Launch> {
        let (clock, graph) = (self.tool.clock(), recording.graph);
        match step {
            Step::Node(node) => return Some(self.launch(node, recording)),
            Step::Save {
                gauge,
                copy,
                before_reset,
            } => match self.measure(copy, graph) {
                Ok(copy) if *before_reset => {
                    gauge.save_before_reset(copy, &self.queue, clock, &mut self.undo)
                }
                Ok(copy) if gauge.is_free(clock) => gauge.add_stray(copy, &self.queue, clock),
                Ok(copy) => gauge.save(copy, &mut self.undo),
                Err(_) => {}
            },
            Step::Signal { claim, stand_in } => {
                claim.event.gauge.overwrite_on(&self.queue, clock);
                claim.event.submitted(&self.queue, stand_in.as_ref());
            }
            Step::Reset(claim) => claim.event.reset_on_device(),
            Step::Query { event, stand_in } => {
                if event.misleads_a_query_of(stand_in.as_ref()) {
                    self.tool.measurement().notice(MISLED);
                }
            }
        }
        None
    }

    fn launch(&mut self, node: &Node, recording: &Recording) -> Launch {
        let (graph, is_recording) = (recording.graph, self.tool.measurement().is_recording());
        let timed = node.timed.as_ref().map(|(command, meter)| {
            let reading = match meter {
                Meter::Own(gauge) => self.measure(gauge, graph),
                Meter::Borrowed(claim) => self.borrow(
                    &claim.event,
                    recording,
                    is_recording && command.region.is_some(),
                ),
                Meter::None(loss) => Err(*loss),
            };
            if let Some(marker) = &node.marker
                && let (Ok(marker), Ok(reading)) = (self.measure(marker, graph), &reading)
            {
                reading.set_marker(marker);
                self.watched.push(reading.clone());
            }
            (*command, reading.map(Probe::Reading))
        });
        // The gauge is written all the same, so its reading had to begin.
        let timed = timed.filter(|_| is_recording);
        let waits = node.waits || self.waits;
        let count = node.bracket.as_ref().map(|bracket| bracket.start());
        Launch {
            timed,
            waits,
            count,
            ticket: None,
        }
    }

    /// A reading that is not `polled` must take no strays, or it would keep later ones waiting.
    fn borrow(
        &mut self,
        event: &Event,
        recording: &Recording,
        polled: bool,
    ) -> Result<Arc<Reading>, Loss> {
        let (gauge, clock) = (&event.gauge, self.tool.clock());
        event.submitted(&self.queue, None);
        // The run may wait for that signal after its interlude.
        let is_wary = recording.may_block && gauge.may_be_overtaken_by(&self.queue);
        let reading = gauge.measure(
            &self.queue,
            Some(recording.graph),
            polled && !is_wary,
            clock,
            &mut self.undo,
        )?;
        if is_wary {
            reading.make_wary();
        }
        Ok(reading)
    }

    fn measure(&mut self, gauge: &Arc<Gauge>, graph: GraphId) -> Result<Arc<Reading>, Loss> {
        gauge.measure(
            &self.queue,
            Some(graph),
            false,
            self.tool.clock(),
            &mut self.undo,
        )
    }
}
