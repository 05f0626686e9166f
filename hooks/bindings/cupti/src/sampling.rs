//! PM sampling: a device's counters at a fixed interval.

use std::time::Duration;

use cupti_sys::*;
use zescore_adapter::clock::monotonic_nanos;
use zescore_adapter::counters::{Obstacle, Sampling};

use crate::metrics::{MetricConfig, split};
use crate::{CounterDevice, Cupti, Failure};

pub enum PmSample<'a> {
    /// A sample's start and end, on the clock of [records](crate::ActivityRecord::times), and its
    /// values.
    Taken(u64, u64, &'a [f64]),
    /// So many samples are missing.
    Dropped(u64),
}

pub struct PmSampler {
    cupti: &'static Cupti,
    object: *mut CUpti_PmSampling_Object,
    metrics: MetricConfig,
    image: Vec<u8>,
    interval: u64,
    started: u64,
    last_end: Option<u64>,
}

// SAFETY: the object belongs to a device, and to no thread.
unsafe impl Send for PmSampler {}

impl PmSampler {
    /// The image that samples are decoded into holds those of so long a time, within these counts.
    const BACKLOG: (Duration, u32, u32) = (Duration::from_millis(500), 64, 8192);
    /// Unless the user has given a size, the device's buffer has so much for each sample of the
    /// backlog.
    const BYTES_PER_SAMPLE: u64 = 16 << 10;

    pub fn start(
        device: &CounterDevice,
        names: &[&str],
        interval: Duration,
        buffer: Option<u64>,
    ) -> Result<Self, Obstacle> {
        let (cupti, index) = (device.cupti, device.ordinal as usize);
        let (backlog, fewest, most) = Self::BACKLOG;
        let samples = (backlog.div_duration_f64(interval) as u32).clamp(fewest, most);
        let buffer = buffer.unwrap_or(u64::from(samples) * Self::BYTES_PER_SAMPLE);
        // SAFETY: each list and image has the length that is given, and outlasts the object.
        unsafe {
            let size = ask!(
                cupti,
                cuptiPmSamplingGetCounterAvailability { deviceIndex: index }
            )?;
            let mut available = vec![0; size.counterAvailabilityImageSize];
            ask!(
                cupti,
                cuptiPmSamplingGetCounterAvailability {
                    deviceIndex: index,
                    counterAvailabilityImageSize: available.len(),
                    pCounterAvailabilityImage: available.as_mut_ptr(),
                }
            )?;
            let metrics = device
                .host(Sampling::Time, Some(&available))?
                .configure(names)?;
            if metrics.passes > 1 {
                return Err(several_passes(device, names));
            }
            let mut this = Self {
                cupti,
                object: ask!(cupti, cuptiPmSamplingEnable { deviceIndex: index })?
                    .pPmSamplingObject,
                metrics,
                image: Vec::new(),
                interval: interval.as_nanos() as u64,
                started: 0,
                last_end: None,
            };
            ask!(
                cupti,
                cuptiPmSamplingSetConfig {
                    pPmSamplingObject: this.object,
                    configSize: this.metrics.config.len(),
                    pConfig: this.metrics.config.as_ptr(),
                    hardwareBufferSize: buffer as usize,
                    samplingInterval: this.interval,
                    triggerMode: CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL,
                }
            )?;
            let size = ask!(
                cupti,
                cuptiPmSamplingGetCounterDataSize {
                    pPmSamplingObject: this.object,
                    pMetricNames: this.metrics.names.as_mut_ptr(),
                    numMetrics: names.len(),
                    maxSamples: samples,
                }
            )?;
            this.image.resize(size.counterDataSize, 0);
            this.clear()?;
            this.started = monotonic_nanos();
            ask!(
                cupti,
                cuptiPmSamplingStart {
                    pPmSamplingObject: this.object
                }
            )?;
            Ok(this)
        }
    }

    /// Stops the sampling. The samples that are left can still be read.
    pub fn stop(&mut self) {
        // SAFETY: the object is alive.
        _ = unsafe {
            ask!(
                self.cupti,
                cuptiPmSamplingStop {
                    pPmSamplingObject: self.object
                }
            )
        };
    }

    /// Passes on the samples since the last time.
    pub fn read(&mut self, mut take: impl FnMut(PmSample)) -> Result<(), Failure> {
        let (cupti, object) = (self.cupti, self.object);
        // SAFETY: the object is alive, and the image is the one that it has initialised.
        unsafe {
            ask!(
                cupti,
                cuptiPmSamplingDecodeData {
                    pPmSamplingObject: object,
                    pCounterDataImage: self.image.as_mut_ptr(),
                    counterDataImageSize: self.image.len(),
                }
            )?;
            let info = ask!(
                cupti,
                cuptiPmSamplingGetCounterDataInfo {
                    pCounterDataImage: self.image.as_ptr(),
                    counterDataImageSize: self.image.len(),
                }
            )?;
            for index in 0..info.numCompletedSamples {
                let sample = ask!(
                    cupti,
                    cuptiPmSamplingCounterDataGetSampleInfo {
                        pPmSamplingObject: object,
                        pCounterDataImage: self.image.as_ptr(),
                        counterDataImageSize: self.image.len(),
                        sampleIndex: index,
                    }
                )?;
                // The first sample claims to have started long before.
                let (start, end) = (sample.startTimestamp.max(self.started), sample.endTimestamp);
                // A full image drops samples without a word, so the times have to tell.
                let gap = start.saturating_sub(self.last_end.replace(end).unwrap_or(start));
                match (gap + self.interval / 2) / self.interval {
                    0 => {}
                    count => take(PmSample::Dropped(count)),
                }
                take(PmSample::Taken(
                    start,
                    end,
                    &self.metrics.evaluate(&self.image, index)?,
                ));
            }
        }
        self.clear()
    }

    fn clear(&mut self) -> Result<(), Failure> {
        // SAFETY: the object is alive, and the image has the size that it asked for.
        unsafe {
            ask!(
                self.cupti,
                cuptiPmSamplingCounterDataImageInitialize {
                    pPmSamplingObject: self.object,
                    counterDataSize: self.image.len(),
                    pCounterData: self.image.as_mut_ptr(),
                }
            )
        }
        .map(drop)
    }
}

impl Drop for PmSampler {
    fn drop(&mut self) {
        // SAFETY: the object is alive, and is not used again.
        _ = unsafe {
            ask!(
                self.cupti,
                cuptiPmSamplingDisable {
                    pPmSamplingObject: self.object
                }
            )
        };
    }
}

fn several_passes(device: &CounterDevice, names: &[&str]) -> Obstacle {
    let runs = split(names, |names| device.fits(names, Sampling::Time));
    let option = |run: &Vec<&str>| format!("`{} {}`", Sampling::Time.option(), run.join(","));
    let options: Vec<_> = runs.iter().map(option).collect();
    Obstacle::new(
        "the device cannot sample these counters in one pass",
        format!("make {} runs: {}", runs.len(), options.join(", ")),
    )
}
