//! The streams that have had work, each with its reorder window.

use std::sync::Arc;

use hashbrown::HashMap;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{DeviceClock, Timestamp};
use zescore_adapter::counters::CounterValue;
use zescore_adapter::definitions::{Properties, Queue, RegionId};
use zescore_adapter::event::Detail;
use zescore_adapter::record::{CompletionToken, Finished, Measurement, QueueRecorder};
use zescore_callbacks::{Dispatch, Object, ObjectInfo, Operation};
use zescore_client::QueueKind;
use zescore_cupti::StreamId;

use super::input::CudaLaunch;
use crate::contexts::Contexts;

pub struct Streams {
    measurement: Arc<Measurement>,
    contexts: Arc<Contexts>,
    clock: Arc<DeviceClock>,
    open: HashMap<StreamId, StreamState>,
}

pub struct StreamState {
    pub recorder: QueueRecorder,
    pub has_ended: bool,
    /// The stream as subscribers know it, once they have been told of its work.
    object: Option<Arc<Object>>,
    /// When the latest launch that has a record was made.
    pub finished_since: Timestamp,
    /// Nothing that is in flight was launched before this.
    watermark: Timestamp,
    /// Whether a launch is pending in this round.
    has_pending: bool,
    /// The time and the region of each launch that is in flight in this round.
    in_flight: Vec<(Timestamp, Option<RegionId>)>,
}

impl Streams {
    pub fn new(
        measurement: Arc<Measurement>,
        contexts: Arc<Contexts>,
        clock: Arc<DeviceClock>,
    ) -> Self {
        Self {
            measurement,
            contexts,
            clock,
            open: HashMap::new(),
        }
    }

    pub fn get(&mut self, id: StreamId) -> Option<&mut StreamState> {
        self.open.get_mut(&id)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&StreamId, &mut StreamState)> {
        self.open.iter_mut()
    }

    /// Defines the stream, or finds it.
    pub fn open(&mut self, id: StreamId, device: u32, properties: Properties) -> &mut StreamState {
        self.open.entry(id).or_insert_with(|| {
            let queue = Queue {
                name: format!("CUDA[{device}:{}]", id.stream),
                context: self.contexts.get(id.context, device),
                properties,
            };
            StreamState {
                // A graph's branches overlap, and so may a kernel and the one that depends on it.
                recorder: self.measurement.queue(|_| queue, self.clock.clone(), false),
                has_ended: false,
                object: None,
                finished_since: Timestamp(0),
                watermark: Timestamp(0),
                has_pending: false,
                in_flight: Vec::new(),
            }
        })
    }

    /// Ends a round, and closes the streams that are done with if it `may_close`.
    pub fn advance(&mut self, may_close: bool) {
        self.clock.sample_if_due();
        let now = self.measurement.clock().now();
        let done_with = self.open.extract_if(|_, stream| {
            let has_pending = stream.advance(now);
            stream.has_ended && !has_pending && may_close
        });
        done_with.for_each(|(_, stream)| stream.recorder.close());
    }

    /// Passes on all that is finished. The `dropped` records of no known launch go to any stream.
    pub fn drain(&mut self, mut dropped: u64) {
        self.clock.sample();
        let now = self.measurement.clock().now();
        for stream in self.open.values_mut() {
            for _ in 0..std::mem::take(&mut dropped) {
                stream.recorder.submit();
                stream.recorder.lose(Loss::Dropped);
            }
            stream.advance(now);
            stream.recorder.drain();
        }
    }
}

impl StreamState {
    /// Tells the callback API's subscribers of an operation, if there are any.
    pub fn report(
        &mut self,
        measurement: &Measurement,
        (region, detail): (RegionId, Detail),
        submitted: Timestamp,
    ) -> Option<CompletionToken> {
        zescore_callbacks::wants_operations().then_some(())?;
        let info = ObjectInfo::Queue {
            command_queue: Default::default(),
            command_list: Default::default(),
            context: Default::default(),
            device: Default::default(),
            kind: QueueKind::CUDA_STREAM,
            ordinal: 0,
            index: 0,
        };
        let queue = self
            .object
            .get_or_insert_with(|| Object::new(info, Vec::new()));
        let (name, role) = Operation::label(&measurement.definition_of(region));
        Some(zescore_callbacks::report_found(
            Dispatch {
                operation: Operation {
                    id: Operation::fresh_id(),
                    name,
                    role,
                    detail,
                    kernel: None,
                },
                queue: queue.clone(),
                list: Default::default(),
            },
            submitted,
        ))
    }

    pub fn finish(&mut self, finished: Finished, values: &[CounterValue]) {
        if self.recorder.is_full() {
            self.recorder.advance(self.watermark);
        }
        self.recorder.finish_counted(finished, values);
    }

    pub fn note_pending(&mut self, launch: &CudaLaunch, is_overtaken: bool, has_record: bool) {
        self.has_pending = true;
        if !is_overtaken {
            let region = launch.region.filter(|_| !has_record);
            self.in_flight.push((launch.submission.time, region));
        }
    }

    /// Ends the stream's round, and says whether any launch is pending.
    fn advance(&mut self, now: Timestamp) -> bool {
        self.in_flight.sort_unstable();
        self.watermark = self
            .in_flight
            .first()
            .map_or(now, |&(launched, _)| launched);
        let regions = self.in_flight.drain(..).filter_map(|(_, region)| region);
        self.recorder.note_in_flight(regions);
        self.recorder.advance(self.watermark);
        std::mem::take(&mut self.has_pending)
    }
}
