//! Hardware counters over time, from a device's first context to the end of the process.

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::clock::DeviceTicks;
use zescore_adapter::counters::{Number, Obstacle, Sampling};
use zescore_adapter::definitions::ContextId;
use zescore_adapter::record::SampleRecorder;
use zescore_cupti::{Context, CounterDevice, Failure, PmSample, PmSampler};
use zescore_experiment::SamplingClaim;
use zescore_runtime::device::SamplerElection;

use crate::client::CuptiClient;

pub struct Samplers {
    list: &'static str,
    devices: Mutex<HashMap<u32, SamplerState>>,
}

enum SamplerState {
    /// Another process samples the device with this UUID, which we use in this context.
    Waiting(SamplerElection, String, ContextId),
    Sampling(ActiveSampler),
    /// There is an obstacle, or the process is ending.
    Stopped,
}

struct ActiveSampler {
    sampler: PmSampler,
    recorder: SampleRecorder,
    _claim: SamplingClaim,
}

impl Samplers {
    pub fn new(list: &'static str) -> Self {
        Self {
            list,
            devices: Mutex::default(),
        }
    }

    pub fn start(&self, client: &CuptiClient, context: Context) {
        let device = context.device();
        self.devices.lock().entry(device).or_insert_with(|| {
            let uuid = client.contexts.driver.describe(device).uuid;
            let context = client.contexts.get(context.id, device);
            let mut state = SamplerState::Waiting(SamplerElection::default(), uuid, context);
            self.try_to_start(client, device, &mut state);
            state
        });
    }

    fn try_to_start(&self, client: &CuptiClient, device: u32, state: &mut SamplerState) {
        if let SamplerState::Waiting(election, uuid, context) = state
            && let Some(folder) = client.session.journal_folder()
            && let Some(claim) = election.try_to_win(folder, uuid)
        {
            let opened = self.open(client, (device, *context), claim);
            *state = match opened.inspect_err(|obstacle| client.notice(obstacle)) {
                Ok(mut active) => {
                    if election.is_takeover() {
                        active.recorder.lose_uncounted();
                    }
                    SamplerState::Sampling(active)
                }
                Err(_) => SamplerState::Stopped,
            };
        }
    }

    fn open(
        &self,
        client: &CuptiClient,
        (device, context): (u32, ContextId),
        claim: SamplingClaim,
    ) -> Result<ActiveSampler, Obstacle> {
        let (config, measurement) = (&client.session.config, &client.session.measurement);
        let device = CounterDevice::open(client.cupti, device)?;
        let counters = device.select(self.list, Sampling::Time)?;
        let names: Vec<_> = counters.iter().map(|counter| &*counter.name).collect();
        let sampler = PmSampler::start(
            &device,
            &names,
            config.sample_interval,
            config.sample_buffer,
        )?;
        let counters: Vec<_> = counters
            .into_iter()
            .map(|c| measurement.counter(c))
            .collect();
        Ok(ActiveSampler {
            sampler,
            recorder: measurement.sampler(context, &counters),
            _claim: claim,
        })
    }

    /// Starts to sample the devices whose samplers in other processes have ended. That takes long.
    pub fn take_over(&self, client: &CuptiClient) {
        let Some(mut devices) = self.devices.try_lock() else {
            return;
        };
        for (&device, state) in &mut *devices {
            self.try_to_start(client, device, state);
        }
    }

    pub fn read(&self, client: &CuptiClient) {
        // Whoever has the lock is starting a sampler, which takes long.
        let Some(mut devices) = self.devices.try_lock() else {
            return;
        };
        for state in devices.values_mut() {
            if let SamplerState::Sampling(active) = state
                && let Err(failure) = active.read(client)
            {
                client.notice(format!("the sampling of counters ended early: {failure}"));
                *state = SamplerState::Stopped;
            }
        }
    }

    pub fn stop(&self, client: &CuptiClient) {
        for state in self.devices.lock().values_mut() {
            if let SamplerState::Sampling(mut active) =
                std::mem::replace(state, SamplerState::Stopped)
            {
                active.sampler.stop();
                _ = active.read(client);
            }
        }
    }
}

impl ActiveSampler {
    fn read(&mut self, client: &CuptiClient) -> Result<(), Failure> {
        client.device_clock.sample_if_due();
        self.sampler.read(|sample| match sample {
            PmSample::Dropped(count) => self.recorder.lose(count),
            PmSample::Taken(start, end, values) => {
                let time = |nanos| {
                    client
                        .device_clock
                        .time_of(DeviceTicks(nanos), client.session.measurement.clock().now())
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
