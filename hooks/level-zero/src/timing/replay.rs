//! Turns a recording into one run's worth of readings.
//!
//! Every run writes to the same events. If the run before has been read, the host resets those
//! that are ours. If not, an [`Interlude`] goes between the two runs and does it on the device.

use std::sync::Arc;

use level_zero_sys::ze_command_list_handle_t;
use zescore_adapter::accounting::Loss;
use zescore_adapter::definitions::GraphId;
use zescore_adapter::record::Submission;

use super::gauge::{Predecessor, Undo};
use super::queue::{Launch, Probe};
use super::reading::{Place, Reading};
use super::recording::{Meter, Node, Step};
use super::snapshot::{Helper, Snapshot, Spot};
use super::stock::{OwnList, Shelf};
use super::{Gauge, Queue, Recording};
use crate::driver;
use crate::objects::Engine;
use crate::tool::Tool;

/// A list of ours that takes a snapshot of a recording's gauges.
pub(super) struct Interlude {
    list: OwnList,
    snapshot: Arc<Snapshot>,
    engine: Engine,
    gauges: Vec<Arc<Gauge>>,
}

impl Interlude {
    fn new(engine: &Engine, gauges: Vec<Arc<Gauge>>, helper: Helper) -> driver::Result<Self> {
        let list = engine.site.stock.list(engine.ordinal)?;
        let spot = Spot {
            list: list.handle,
            engine,
            shelf: Shelf::Plain,
            helper,
        };
        let places = gauges.iter().map(|gauge| gauge.place.clone()).collect();
        let snapshot = Arc::new(Snapshot::append(&spot, places)?);
        driver::close_list(list.handle)?;
        let engine = engine.clone();
        Ok(Self {
            list,
            snapshot,
            engine,
            gauges,
        })
    }

    fn covers(&self, gauges: &[Arc<Gauge>]) -> bool {
        self.gauges
            .iter()
            .map(Arc::as_ptr)
            .eq(gauges.iter().map(Arc::as_ptr))
    }

    /// Whether it has run, and all that it copied has been read.
    fn is_spent(&self) -> bool {
        Arc::strong_count(&self.snapshot) == 1 && self.snapshot.is_done()
    }

    fn suits(&self, engine: &Engine) -> bool {
        Arc::ptr_eq(&self.engine.site, &engine.site) && self.engine.ordinal == engine.ordinal
    }
}

/// A call that runs recordings, between its prologue and its epilogue.
pub struct Replay {
    tool: &'static Tool,
    queue: Arc<Queue>,
    waits: bool,
    runs: Vec<Run>,
    snapshots: Vec<Arc<Snapshot>>,
    undo: Undo,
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
            undo: Undo::default(),
        }
    }

    /// Adds a run. If this gives a list, that must run just before it.
    pub fn add(&mut self, recording: &mut Recording) -> Option<ze_command_list_handle_t> {
        let interlude = self.make_way(recording);
        let nodes = recording.steps.iter().filter_map(|step| self.take(step));
        let run = Run {
            graph: recording.graph,
            in_order: recording.in_order,
            nodes: nodes.collect(),
        };
        self.runs.push(run);
        interlude
    }

    pub fn commit(self, submission: Submission) {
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
    }

    /// Frees the recording's gauges from the run before.
    fn make_way(&mut self, recording: &mut Recording) -> Option<ze_command_list_handle_t> {
        let clock = self.tool.clock();
        let gauges = [recording.endangered(clock), recording.gauges()].concat();
        let before = gauges
            .iter()
            .map(|gauge| gauge.hand_to(recording.graph, &self.queue));
        let before: Vec<_> = before.collect();
        for (gauge, &before) in gauges.iter().zip(&before) {
            // Nothing orders the two runs then, so either may write the other's timestamps.
            if before == Predecessor::CloneElsewhere && !self.waits && gauge.is_unread(clock) {
                gauge.abandon();
            }
        }
        let ready = |gauge: &Arc<Gauge>| match gauge.place {
            // Only the device knows when those have finished with the event.
            Place::Own(_) if !recording.relays.is_empty() || gauge.is_queried() => gauge.is_clear(),
            _ => gauge.is_free(clock),
        };
        if gauges.iter().all(ready) {
            gauges.iter().for_each(|gauge| gauge.rearm());
            return None;
        }

        let interlude = self.interlude(recording, gauges)?;
        for (index, gauge) in interlude.gauges.iter().enumerate() {
            if !gauge.is_clear() {
                let is_ours = matches!(gauge.place, Place::Own(_));
                let certain = is_ours && before[index] == Predecessor::SameQueue;
                gauge.save(
                    Reading::of_copy(&interlude.snapshot, index, certain),
                    &mut self.undo,
                );
            }
        }
        self.tool.courier.send(&self.queue, &interlude.snapshot);
        self.snapshots.push(interlude.snapshot.clone());
        Some(interlude.list.handle)
    }

    fn interlude<'r>(
        &self,
        recording: &'r mut Recording,
        gauges: Vec<Arc<Gauge>>,
    ) -> Option<&'r Interlude> {
        let (engine, interludes) = (&self.queue.engine, &mut recording.interludes);
        // Mostly the gauges are the same for every run, and so the same few interludes serve.
        interludes.retain(|old| !old.is_spent() || old.covers(&gauges));
        let spent = interludes
            .iter()
            .position(|old| old.is_spent() && old.covers(&gauges) && old.suits(engine));
        let interlude = match spent {
            Some(index) => {
                Some(interludes.remove(index)).filter(|old| old.snapshot.rearm().is_ok())
            }
            None => Interlude::new(engine, gauges, self.tool.courier.helper(engine)).ok(),
        };
        interludes.push(interlude?);
        interludes.last()
    }

    /// Does for the coming run what an append to an immediate list would do.
    fn take(&mut self, step: &Step) -> Option<Launch> {
        let clock = self.tool.clock();
        match step {
            Step::Node(node) => return Some(self.launch(node)),
            Step::Save { gauge, copy } => {
                if let Ok(copy) = copy.measure(&self.queue, clock, &mut self.undo)
                    && gauge.needs_snapshot(clock)
                {
                    gauge.save(copy, &mut self.undo);
                }
            }
            Step::Signal { event, stand_in } => {
                event.gauge.overwrite(clock, Loss::Overwritten);
                event.submitted(&self.queue, stand_in.as_ref());
            }
            Step::Reset(claim) => claim.event.reset_on_device(),
            Step::Keep(_) => {}
        }
        None
    }

    fn launch(&mut self, node: &Node) -> Launch {
        let clock = self.tool.clock();
        let timed = node.timed.as_ref().map(|(command, meter)| {
            let reading = match meter {
                Meter::Own(gauge) => gauge.measure(&self.queue, clock, &mut self.undo),
                Meter::Borrowed(claim) => {
                    claim.event.submitted(&self.queue, None);
                    claim
                        .event
                        .gauge
                        .measure(&self.queue, clock, &mut self.undo)
                }
                Meter::None(loss) => Err(*loss),
            };
            (*command, reading.map(Probe::Reading))
        });
        // The gauge is written all the same, so its reading had to begin.
        let timed = timed.filter(|_| self.tool.measurement().is_recording());
        let waits = node.waits || self.waits;
        Launch { timed, waits }
    }
}
