//! Samples the energy, the power and the frequency of the devices that a process uses.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use zescore_adapter::clock::Timestamp;
use zescore_adapter::counters::Number;
use zescore_adapter::definitions::{Aggregation, ContextId, Counter, Meaning};
use zescore_adapter::record::SampleRecorder;
use zescore_experiment::SamplingClaim;

use super::election::SamplerElection;
use crate::{Collector, PerProcess, Session};

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct EnergyReading {
    /// The energy that the device has used since some time in the past.
    pub microjoules: u64,
    /// The present power, if the device tells it better than the difference of two readings does.
    pub watts: Option<f64>,
    pub megahertz: Option<f64>,
}

/// Reads one device. Its first call may be slow. An error is a clause that names the cause.
pub type EnergyMeter = Box<dyn FnMut() -> Result<EnergyReading, String> + Send>;

struct EnergySamplers {
    session: &'static Session,
    devices: Mutex<Vec<SampledDevice>>,
}

struct SampledDevice {
    uuid: String,
    context: ContextId,
    meter: EnergyMeter,
    state: SamplerState,
}

enum SamplerState {
    /// Another process may be sampling the device.
    Waiting(SamplerElection),
    Sampling {
        recorder: SampleRecorder,
        last: (Timestamp, EnergyReading),
        /// Whether recording was on at the last reading.
        was_recording: bool,
        due: Instant,
        _claim: SamplingClaim,
    },
    Stopped,
}

/// Has the device of `context` sampled from now on, if the user has asked for that, and no other
/// process does it.
pub fn sample_energy(
    session: &'static Session,
    context: ContextId,
    meter: impl FnOnce() -> (String, EnergyMeter),
) {
    static SAMPLERS: PerProcess<EnergySamplers> = PerProcess::new();
    if !session.config.energy {
        return;
    }
    let devices = Mutex::default();
    let samplers = SAMPLERS.get_or_init(|| EnergySamplers { session, devices });
    let ((uuid, meter), mut devices) = (meter(), samplers.devices.lock());
    if devices.is_empty() {
        session.add_collector(samplers);
    }
    if devices.iter().all(|device| device.uuid != uuid) {
        let state = SamplerState::Waiting(SamplerElection::default());
        devices.push(SampledDevice {
            uuid,
            context,
            meter,
            state,
        });
    }
}

impl Collector for EnergySamplers {
    fn poll(&self) -> Duration {
        self.sample(Instant::now());
        INTERVAL
    }

    fn wind_down(&self) {
        self.sample(Instant::now() + INTERVAL);
    }

    fn end(&self) {
        let devices = self.devices.try_lock();
        devices.into_iter().for_each(|mut all| {
            all.iter_mut()
                .for_each(|it| it.state = SamplerState::Stopped)
        });
    }
}

impl EnergySamplers {
    /// Takes the samples that are due by `now`.
    fn sample(&self, now: Instant) {
        for device in self
            .devices
            .try_lock()
            .iter_mut()
            .flat_map(|all| all.iter_mut())
        {
            if let Err(cause) = device.step(self.session, now) {
                (self.session.measurement).notice(&format!("energy was not measured: {cause}"));
                device.state = SamplerState::Stopped;
            }
        }
    }
}

impl SampledDevice {
    fn step(&mut self, session: &Session, now: Instant) -> Result<(), String> {
        let measurement = &session.measurement;
        let mut read = || (self.meter)().map(|reading| (measurement.clock().now(), reading));
        let is_recording = measurement.is_recording();
        match &mut self.state {
            SamplerState::Waiting(election) if is_recording => {
                let name = format!("{}.energy", self.uuid);
                if let Some(claim) = session
                    .journal_folder()
                    .and_then(|it| election.try_to_win(it, &name))
                {
                    self.state = SamplerState::Sampling {
                        last: read()?,
                        was_recording: is_recording,
                        recorder: measurement
                            .sampler(self.context, &counters().map(|it| measurement.counter(it))),
                        due: now + INTERVAL,
                        _claim: claim,
                    };
                }
            }
            SamplerState::Sampling {
                recorder,
                last,
                was_recording,
                due,
                ..
            } if *due <= now || *was_recording != is_recording => {
                let counts = std::mem::replace(was_recording, is_recording) && is_recording;
                *due = now + INTERVAL;
                let next = read()?;
                let (start, before) = std::mem::replace(last, next);
                let (end, after) = next;
                // A counter that has gone back has been reset or has wrapped, by an unknown amount.
                match after.microjoules.checked_sub(before.microjoules) {
                    Some(_) if !counts => measurement.notice(
                        "the energy is only that of the intervals of 100 ms which lie between the sampling process's pauses",
                    ),
                    Some(microjoules) => {
                        let joules = microjoules as f64 / 1e6;
                        let [from, to] = measurement.clock().nanos([start, end]);
                        let seconds = to.saturating_sub(from) as f64 / 1e9;
                        let watts = after.watts.unwrap_or(joules / seconds);
                        let values = [joules, watts].into_iter().chain(after.megahertz);
                        recorder.record(start, end, &values.map(Number::real).collect::<Vec<_>>());
                    }
                    None => recorder.lose(1),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn counters() -> [Counter; 3] {
    let counter = |name: &str, description: &str, unit: &str, rule, meaning| Counter {
        name: name.to_owned(),
        description: description.to_owned(),
        unit: unit.to_owned(),
        rule,
        meaning,
    };
    [
        counter(
            "Energy",
            "The energy that the device has used",
            "J",
            Aggregation::Sum,
            Some(Meaning::Energy),
        ),
        counter(
            "Power",
            "The power that the device draws",
            "W",
            Aggregation::Mean,
            None,
        ),
        counter(
            "Frequency",
            "The clock rate of the device's cores",
            "MHz",
            Aggregation::Mean,
            Some(Meaning::Frequency),
        ),
    ]
}
