//! Hardware counters over time, from a device's first context to the end of the process.

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::clock::DeviceTicks;
use zescore_adapter::counters::{Number, Obstacle, Sampling, SamplingClaim, claim_sampling};
use zescore_adapter::record::SampleRecorder;
use zescore_cupti::{Context, Device, Failure, Sample, Sampler};

use crate::tool::Tool;

pub struct Samplers {
    list: &'static str,
    /// By device. `None` where another process samples, or there is an obstacle.
    streams: Mutex<HashMap<u32, Option<Stream>>>,
}

struct Stream {
    sampler: Sampler,
    recorder: SampleRecorder,
    _claim: SamplingClaim,
}

impl Samplers {
    pub fn new(list: &'static str) -> Self {
        Self {
            list,
            streams: Mutex::default(),
        }
    }

    pub fn start(&self, tool: &Tool, context: Context) {
        self.streams
            .lock()
            .entry(context.device())
            .or_insert_with(|| {
                let uuid = tool.places.driver.describe(context.device()).uuid;
                let claim = claim_sampling(tool.session.journal_folder()?, &uuid)?;
                self.open(tool, context, claim)
                    .inspect_err(|obstacle| tool.notice(obstacle))
                    .ok()
            });
    }

    fn open(
        &self,
        tool: &Tool,
        context: Context,
        claim: SamplingClaim,
    ) -> Result<Stream, Obstacle> {
        let (config, measurement) = (&tool.session.config, tool.measurement());
        let device = Device::open(tool.cupti, context.device())?;
        let counters = device.select(self.list, Sampling::Time)?;
        let names: Vec<_> = counters.iter().map(|counter| &*counter.name).collect();
        let sampler = Sampler::start(
            &device,
            &names,
            config.sample_interval,
            config.sample_buffer,
        )?;
        let counters: Vec<_> = counters
            .into_iter()
            .map(|c| measurement.counter(c))
            .collect();
        Ok(Stream {
            sampler,
            recorder: measurement
                .sampler(tool.places.context(context.id, context.device()), &counters),
            _claim: claim,
        })
    }

    pub fn read(&self, tool: &Tool) {
        // Whoever has the lock is starting a sampler, which takes long.
        for slot in self
            .streams
            .try_lock()
            .iter_mut()
            .flat_map(|streams| streams.values_mut())
        {
            if let Some(Err(failure)) = slot.as_mut().map(|stream| stream.read(tool)) {
                tool.notice(format!("the sampling of counters ended early: {failure}"));
                *slot = None;
            }
        }
    }

    pub fn stop(&self, tool: &Tool) {
        for mut stream in self.streams.lock().values_mut().filter_map(Option::take) {
            stream.sampler.stop();
            _ = stream.read(tool);
        }
    }
}

impl Stream {
    fn read(&mut self, tool: &Tool) -> Result<(), Failure> {
        tool.device_clock.sample_if_due();
        self.sampler.read(|sample| match sample {
            Sample::Dropped(count) => self.recorder.lose(count),
            Sample::Taken(start, end, values) => {
                let time = |nanos| {
                    tool.device_clock
                        .time_of(DeviceTicks(nanos), tool.clock().now())
                };
                let numbers: Vec<_> = values.iter().copied().map(Number::real).collect();
                match time(start).zip(time(end)) {
                    Some((start, end)) => self.recorder.record(start, end, &numbers),
                    None => self.recorder.lose(1),
                }
            }
        })
    }
}
