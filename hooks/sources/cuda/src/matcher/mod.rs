//! Matches records with launches, and accounts for both.
//!
//! A launch counts as one submitted operation at once, so that a killed process shows it as lost.
//! Its records then set that right: a graph has many, and a copy of no bytes has none.

mod input;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{Bounds, DeviceClock, DeviceTicks, Timestamp};
use zescore_adapter::definitions::{GraphId, Properties, RegionId};
use zescore_adapter::event::{Detail, GraphNode, Operation};
use zescore_adapter::record::{Completion, Finished, Measurement, ReplayId, Submission};
use zescore_cupti::StreamId;

pub use self::input::{CudaLaunch, FinishedWork, KernelValues, LaunchKind, MatcherInput};
use self::stream::{StreamState, Streams};
use crate::contexts::Contexts;
use crate::regions::CudaRegions;

/// The pending launches and their streams. It is written all the time, so it shares no cache line
/// with what the callbacks read.
#[repr(align(128))]
pub struct Matcher {
    measurement: Arc<Measurement>,
    /// The buffers and the threads add to this, and [`Self::process`] empties it.
    pub input: MatcherInput,
    streams: Streams,
    /// The launches of which more records may come, by their correlation.
    pending: HashMap<u32, PendingLaunch>,
    graphs: HashMap<u32, GraphId>,
    /// The submission that is given to work that the driver has done of its own accord.
    no_call: Submission,
}

struct PendingLaunch {
    launch: CudaLaunch,
    counted: Option<Box<KernelValues>>,
    has_record: bool,
    run: Option<(ReplayId, GraphId)>,
    /// When we saw that later work on its stream had finished.
    overtaken: Option<Timestamp>,
}

impl Matcher {
    /// After so long, the records of overtaken work are not waited for even if a buffer is out.
    const LONGEST_WAIT: Duration = Duration::from_secs(10);

    pub fn new(
        measurement: Arc<Measurement>,
        contexts: Arc<Contexts>,
        clock: Arc<DeviceClock>,
        no_call: Submission,
    ) -> Self {
        Self {
            streams: Streams::new(measurement.clone(), contexts, clock),
            measurement,
            input: MatcherInput::default(),
            pending: HashMap::new(),
            graphs: HashMap::new(),
            no_call,
        }
    }

    pub fn open_stream(&mut self, id: StreamId, device: u32, properties: Properties) {
        self.streams.open(id, device, properties);
    }

    /// Notes that streams get no more launches. They are closed once their work has been recorded.
    pub fn end_streams(&mut self, has_ended: impl Fn(StreamId) -> bool) {
        let ended = self.streams.iter_mut().filter(|(id, _)| has_ended(**id));
        ended.for_each(|(_, stream)| stream.has_ended = true);
    }

    /// Matches the input, and passes on the work whose order is certain. With a `cutoff`, no more
    /// records will come of the launches so far, and what is unfinished is lost for that reason.
    pub fn process(&mut self, regions: &CudaRegions, cutoff: Option<Loss>) {
        let mut input = std::mem::take(&mut self.input);
        input
            .launches
            .drain(..)
            .for_each(|(launch, counted)| self.submit(launch, counted));
        let now = self.measurement.clock().now();
        // Each thread's records come in buffers of their own, and a window holds fewer than a round.
        input.done.sort_unstable_by_key(|done| done.times);
        input.done.retain(|done| {
            let is_early = cutoff.is_none() && input.unreturned.contains(&done.correlation);
            if !is_early {
                self.finish(done, now, cutoff.unwrap_or(Loss::Untimed));
            }
            is_early
        });
        self.input = input;
        self.close_launches(regions, now, cutoff);
        match cutoff {
            Some(_) => self.streams.drain(std::mem::take(&mut self.input.dropped)),
            // A stream is kept for the dropped records that no launch may claim.
            None => self.streams.advance(self.input.dropped == 0),
        }
    }

    /// Passes on all that is finished, without the usual delay.
    pub fn store(&mut self) {
        self.streams.drain(0);
    }

    fn submit(&mut self, launch: CudaLaunch, counted: Option<Box<KernelValues>>) {
        // The calls that the runtime makes for one of its own share a correlation.
        if let Some(stream) = self.streams.get(launch.stream)
            && !self.pending.contains_key(&launch.correlation)
        {
            stream.recorder.submit_counted();
            self.pending.insert(
                launch.correlation,
                PendingLaunch {
                    launch,
                    counted,
                    has_record: false,
                    run: None,
                    overtaken: None,
                },
            );
        } else {
            self.measurement.submission_count().add(-1);
        }
    }

    fn finish(&mut self, done: &FinishedWork, seen: Timestamp, untimed: Loss) {
        let pending = self.pending.get_mut(&done.correlation);
        let (mut submission, mut is_wanted, mut id) = (self.no_call, true, done.stream);
        let (mut run, mut counted) = (None, None);
        let node = done.node.map(|node| GraphNode {
            graph: *self
                .graphs
                .entry(node.graph)
                .or_insert_with(|| self.measurement.graph()),
            index: node.index,
        });
        if let Some(pending) = pending {
            let launch = &pending.launch;
            (submission, is_wanted, counted) =
                (launch.submission, launch.is_wanted, pending.counted.take());
            if let Some(stream) = self.streams.get(launch.stream) {
                if !std::mem::replace(&mut pending.has_record, true) {
                    stream.recorder.withdraw();
                }
                stream.finished_since = stream.finished_since.max(submission.time);
                // The driver runs a graph's branches on streams that the program does not know.
                if let Some(node) = node.filter(|_| launch.kind == LaunchKind::Graph) {
                    id = launch.stream;
                    run = Some(
                        pending
                            .run
                            .get_or_insert_with(|| (stream.recorder.begin_replay(), node.graph))
                            .0,
                    );
                }
            }
            if launch.kind == LaunchKind::Kernel {
                self.pending.remove(&done.correlation);
            }
        }

        let stream = self.streams.open(id, done.device, Properties::new());
        stream.recorder.submit();
        let times = done.times.or(counted.as_ref().map(|counted| counted.times));
        let work = done.work.filter(|_| is_wanted);
        let token = work.and_then(|work| stream.report(&self.measurement, work, submission.time));
        match (work, times) {
            (None, _) => stream.recorder.filter(),
            (Some(_), None) => {
                stream
                    .recorder
                    .report_completion(token, Completion::Lost(untimed));
                stream.recorder.lose(untimed);
            }
            (Some((region, detail)), Some((start, end))) => {
                let finished = Finished {
                    operation: operation(region, detail, submission, node),
                    ticks: (DeviceTicks(start), DeviceTicks(end)),
                    bounds: Bounds::new(submission.time, seen),
                    replay: run,
                };
                stream.finish(
                    finished,
                    counted.as_ref().map_or(&[], |counted| &counted.values),
                );
                token.inspect(|&token| stream.recorder.set_completion_token(token));
            }
        }
    }

    /// Closes the launches that no more records can come of, and notes the others as in flight.
    fn close_launches(&mut self, regions: &CudaRegions, now: Timestamp, cutoff: Option<Loss>) {
        let MatcherInput {
            all_until, dropped, ..
        } = &mut self.input;
        let longest_wait = self.measurement.clock().ticks(Self::LONGEST_WAIT);
        let over = self.pending.extract_if(|_, pending| {
            let Some(stream) = self.streams.get(pending.launch.stream) else {
                return true;
            };
            // CUPTI makes room for a launch's records within the call.
            let is_delivered = pending.launch.returned < *all_until;
            if stream.finished_since >= pending.launch.returned {
                pending.overtaken.get_or_insert(now);
            }
            let is_over = match pending.overtaken {
                Some(time) => time < *all_until || now.since(time) > longest_wait,
                None => stream.has_ended && is_delivered,
            };
            if !is_over && cutoff.is_none() {
                stream.note_pending(
                    &pending.launch,
                    pending.overtaken.is_some(),
                    pending.has_record,
                );
                return false;
            }
            true
        });
        // Replays take their lanes in the order in which they are closed.
        let mut over: Vec<_> = over.map(|(_, pending)| pending).collect();
        over.sort_unstable_by_key(|pending| pending.launch.returned);
        for pending in over {
            let unfinished = cutoff.filter(|_| pending.launch.returned >= *all_until);
            if let Some(stream) = self.streams.get(pending.launch.stream) {
                pending.close(stream, regions, dropped, unfinished);
            }
        }
    }
}

impl PendingLaunch {
    /// Accounts for the launch. `unfinished` is set if its records may still be with CUPTI.
    fn close(
        &self,
        stream: &mut StreamState,
        regions: &CudaRegions,
        dropped: &mut u64,
        unfinished: Option<Loss>,
    ) {
        let recorder = &mut stream.recorder;
        if let Some((run, graph)) = self.run {
            let whole = operation(
                regions.replay(),
                Detail::Replay(graph),
                self.launch.submission,
                None,
            );
            recorder.end_replay(run, whole);
        }
        match unfinished {
            _ if self.has_record => {}
            Some(loss) => recorder.lose(loss),
            None if *dropped > 0 => {
                *dropped -= 1;
                recorder.lose(Loss::Dropped);
            }
            None if self.launch.kind == LaunchKind::Kernel => recorder.lose(Loss::Untimed),
            None => recorder.withdraw(),
        }
    }
}

fn operation(
    region: RegionId,
    detail: Detail,
    submission: Submission,
    node: Option<GraphNode>,
) -> Operation {
    Operation {
        region,
        detail,
        origin: submission.origin,
        node,
    }
}
