//! The Range Profiler, around one kernel at a time.
//!
//! Each kernel is a range of its own. CUPTI runs it within the call that launches it, once for
//! each pass, and restores the device's memory in between.

use cupti_sys::*;
use zescore_adapter::counters::{Obstacle, Sampling};

use crate::metrics::MetricConfig;
use crate::{Context, CounterDevice, Cupti, Failure};

/// CUPTI gives no times to the record of a kernel that it profiles, so this is always measured.
const DURATION: &str = "gpu__time_duration.sum";

pub struct RangeProfiler {
    cupti: &'static Cupti,
    object: *mut CUpti_RangeProfiler_Object,
    metrics: MetricConfig,
    /// How many metrics were asked for.
    asked: usize,
    /// The index of the duration among all metrics.
    duration: usize,
    image: Vec<u8>,
}

// SAFETY: the object belongs to a context, and to no thread.
unsafe impl Send for RangeProfiler {}

impl RangeProfiler {
    /// Makes a profiler, which has to be dropped before `context` ends.
    pub fn new(device: &CounterDevice, context: Context, names: &[&str]) -> Result<Self, Obstacle> {
        let (cupti, mut all) = (device.cupti, names.to_vec());
        let duration = all
            .iter()
            .position(|&name| name == DURATION)
            .unwrap_or_else(|| {
                all.push(DURATION);
                names.len()
            });
        // SAFETY: the context is alive, and each list and image has the length that is given. Those
        // that CUPTI keeps are not resized, and outlast the object.
        unsafe {
            let size = ask!(
                cupti,
                cuptiProfilerGetCounterAvailability {
                    ctx: context.handle
                }
            )?;
            let mut available = vec![0; size.counterAvailabilityImageSize];
            ask!(
                cupti,
                cuptiProfilerGetCounterAvailability {
                    ctx: context.handle,
                    counterAvailabilityImageSize: available.len(),
                    pCounterAvailabilityImage: available.as_mut_ptr(),
                }
            )?;
            let metrics = device
                .host(Sampling::Kernel, Some(&available))?
                .configure(&all)?;
            let enabled = ask!(
                cupti,
                cuptiRangeProfilerEnable {
                    ctx: context.handle
                }
            )?;
            let mut this = Self {
                cupti,
                object: enabled.pRangeProfilerObject,
                metrics,
                asked: names.len(),
                duration,
                image: Vec::new(),
            };
            let size = ask!(
                cupti,
                cuptiRangeProfilerGetCounterDataSize {
                    pRangeProfilerObject: this.object,
                    pMetricNames: this.metrics.names.as_mut_ptr(),
                    numMetrics: all.len(),
                    maxNumOfRanges: Self::RANGES,
                    maxNumRangeTreeNodes: Self::RANGES as u32,
                }
            )?;
            this.image.resize(size.counterDataSize, 0);
            this.clear()?;
            ask!(
                cupti,
                cuptiRangeProfilerSetConfig {
                    pRangeProfilerObject: this.object,
                    configSize: this.metrics.config.len(),
                    pConfig: this.metrics.config.as_ptr(),
                    counterDataImageSize: this.image.len(),
                    pCounterDataImage: this.image.as_mut_ptr(),
                    range: CUPTI_AutoRange,
                    replayMode: CUPTI_KernelReplay,
                    maxRangesPerPass: Self::RANGES,
                    numNestingLevels: 1,
                    minNestingLevel: 1,
                    targetNestingLevel: 1,
                }
            )?;
            Ok(this)
        }
    }

    /// There is room for more than one range, so that it shows if a launch should ever bring
    /// another kernel with it.
    const RANGES: usize = 2;

    /// How often each kernel runs.
    pub fn passes(&self) -> usize {
        self.metrics.passes
    }

    /// Starts a range. The launch must come next, and must not go into a stream that is being
    /// captured.
    pub fn start(&mut self) -> Result<(), Failure> {
        let (cupti, object) = (self.cupti, self.object);
        // SAFETY: the object is alive, and the name lasts for good.
        unsafe {
            ask!(
                cupti,
                cuptiRangeProfilerStart {
                    pRangeProfilerObject: object
                }
            )?;
            // CUDA 12 makes a range of a kernel only inside another range.
            let pushed = ask!(
                cupti,
                cuptiRangeProfilerPushRange {
                    pRangeProfilerObject: object,
                    pRangeName: c"launch".as_ptr()
                }
            );
            pushed.map(drop).inspect_err(|_| _ = self.halt())
        }
    }

    fn halt(&self) -> Result<(), Failure> {
        // SAFETY: the object is alive.
        unsafe {
            ask!(
                self.cupti,
                cuptiRangeProfilerStop {
                    pRangeProfilerObject: self.object
                }
            )
        }
        .map(drop)
    }

    /// Ends the range after the launch. Gives the kernel's nanoseconds and values, if exactly one
    /// ran.
    pub fn stop(&mut self) -> Result<Option<(u64, Vec<f64>)>, Failure> {
        let (cupti, object) = (self.cupti, self.object);
        // SAFETY: the object is alive, and the image is the one that it fills.
        let values = unsafe {
            let popped = ask!(
                cupti,
                cuptiRangeProfilerPopRange {
                    pRangeProfilerObject: object
                }
            );
            popped.and(self.halt())?;
            ask!(
                cupti,
                cuptiRangeProfilerDecodeData {
                    pRangeProfilerObject: object
                }
            )?;
            let info = ask!(
                cupti,
                cuptiRangeProfilerGetCounterDataInfo {
                    pCounterDataImage: self.image.as_ptr(),
                    counterDataImageSize: self.image.len(),
                }
            )?;
            (info.numTotalRanges == 1).then(|| self.metrics.evaluate(&self.image, 0))
        };
        self.clear()?;
        Ok(values.transpose()?.map(|mut values| {
            let nanoseconds = values[self.duration] as u64;
            values.truncate(self.asked);
            (nanoseconds, values)
        }))
    }

    fn clear(&mut self) -> Result<(), Failure> {
        // SAFETY: the object is alive, and the image has the size that it asked for.
        unsafe {
            ask!(
                self.cupti,
                cuptiRangeProfilerCounterDataImageInitialize {
                    pRangeProfilerObject: self.object,
                    counterDataSize: self.image.len(),
                    pCounterData: self.image.as_mut_ptr(),
                }
            )
        }
        .map(drop)
    }
}

impl Drop for RangeProfiler {
    fn drop(&mut self) {
        // SAFETY: the object is alive, and is not used again.
        _ = unsafe {
            ask!(
                self.cupti,
                cuptiRangeProfilerDisable {
                    pRangeProfilerObject: self.object
                }
            )
        };
    }
}
