//! The Profiler Host API: the names of a chip's metrics, their configuration, and their values.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null;

use cupti_sys::*;
use zescore_adapter::counters::Sampling;

use crate::dynamic::text;
use crate::{Cupti, Failure};

/// What CUPTI knows of one chip, for one way of sampling.
pub(crate) struct ProfilerHost {
    cupti: &'static Cupti,
    object: *mut CUpti_Profiler_Host_Object,
}

// SAFETY: the object belongs to no thread.
unsafe impl Send for ProfilerHost {}

impl ProfilerHost {
    /// Opens the API for a chip. `available` is an image that says which counters a device can
    /// spare at present.
    pub fn new(
        cupti: &'static Cupti,
        chip: &CStr,
        sampling: Sampling,
        available: Option<&[u8]>,
    ) -> Result<Self, Failure> {
        // SAFETY: the name is terminated, and the image is CUPTI's own.
        let answer = unsafe {
            ask!(
                cupti,
                cuptiProfilerHostInitialize {
                    profilerType: match sampling {
                        Sampling::Kernel => CUPTI_PROFILER_TYPE_RANGE_PROFILER,
                        Sampling::Time => CUPTI_PROFILER_TYPE_PM_SAMPLING,
                    },
                    pChipName: chip.as_ptr(),
                    pCounterAvailabilityImage: available.map_or(null(), <[u8]>::as_ptr),
                }
            )
        }?;
        let object = answer.pHostObject;
        Ok(Self { cupti, object })
    }

    pub fn chips(cupti: &Cupti) -> Result<Vec<String>, Failure> {
        // SAFETY: the answer is a list of so many names.
        unsafe {
            let answer = ask!(cupti, cuptiProfilerHostGetSupportedChips {})?;
            Ok(texts(answer.ppChipNames, answer.numChips))
        }
    }

    pub fn names(&self, kind: CUpti_MetricType) -> Result<Vec<String>, Failure> {
        // SAFETY: the object is alive, and the answer is a list of so many names.
        unsafe {
            let answer = ask!(
                self.cupti,
                cuptiProfilerHostGetBaseMetrics {
                    pHostObject: self.object,
                    metricType: kind,
                }
            )?;
            Ok(texts(answer.ppMetricNames, answer.numMetrics))
        }
    }

    pub fn suffixes(&self, kind: CUpti_MetricType, name: &str) -> Result<Vec<String>, Failure> {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the object is alive, and the answer is a list of so many names.
        unsafe {
            let answer = ask!(
                self.cupti,
                cuptiProfilerHostGetSubMetrics {
                    pHostObject: self.object,
                    metricType: kind,
                    pMetricName: name.as_ptr(),
                }
            )?;
            Ok(texts(answer.ppSubMetrics, answer.numOfSubmetrics))
        }
    }

    /// A metric's description and unit. The CUPTI of CUDA 12.6 gives none.
    pub fn explain(&self, name: &str) -> Option<(String, String)> {
        let name = CString::new(name).ok()?;
        // SAFETY: the object is alive, and all strings are terminated.
        unsafe {
            let answer = ask!(
                self.cupti,
                cuptiProfilerHostGetMetricProperties {
                    pHostObject: self.object,
                    pMetricName: name.as_ptr(),
                }
            );
            let answer = answer.ok()?;
            Some((text(answer.pDescription)?, text(answer.pDimUnit)?))
        }
    }

    pub fn configure(self, names: &[&str]) -> Result<MetricConfig, Failure> {
        let owned = names
            .iter()
            .map(|&name| CString::new(name).unwrap_or_default());
        let owned: Vec<_> = owned.collect();
        let mut names: Vec<_> = owned.iter().map(|name| name.as_ptr()).collect();
        let (cupti, object) = (self.cupti, self.object);
        // SAFETY: the object is alive, and each list and image has the length that is given.
        unsafe {
            ask!(
                cupti,
                cuptiProfilerHostConfigAddMetrics {
                    pHostObject: object,
                    ppMetricNames: names.as_mut_ptr(),
                    numMetrics: names.len(),
                }
            )?;
            let size = ask!(
                cupti,
                cuptiProfilerHostGetConfigImageSize {
                    pHostObject: object
                }
            )?;
            let mut config = vec![0; size.configImageSize];
            ask!(
                cupti,
                cuptiProfilerHostGetConfigImage {
                    pHostObject: object,
                    configImageSize: config.len(),
                    pConfigImage: config.as_mut_ptr(),
                }
            )?;
            let passes = ask!(
                cupti,
                cuptiProfilerHostGetNumOfPasses {
                    configImageSize: config.len(),
                    pConfigImage: config.as_mut_ptr(),
                }
            )?;
            Ok(MetricConfig {
                host: self,
                names,
                _owned: owned,
                config,
                passes: passes.numOfPasses,
            })
        }
    }
}

impl Drop for ProfilerHost {
    fn drop(&mut self) {
        // SAFETY: the object is alive, and is not used again.
        _ = unsafe {
            ask!(
                self.cupti,
                cuptiProfilerHostDeinitialize {
                    pHostObject: self.object
                }
            )
        };
    }
}

/// A list of metrics, and how the hardware is to be set up for it.
pub(crate) struct MetricConfig {
    host: ProfilerHost,
    pub names: Vec<*const c_char>,
    _owned: Vec<CString>,
    pub config: Vec<u8>,
    pub passes: usize,
}

// SAFETY: the names point into strings that it owns.
unsafe impl Send for MetricConfig {}

impl MetricConfig {
    /// The values of the range or sample with this index.
    ///
    /// # Safety
    /// CUPTI must have filled `image`, for these metrics.
    pub unsafe fn evaluate(&mut self, image: &[u8], index: usize) -> Result<Vec<f64>, Failure> {
        let mut values = vec![0.0; self.names.len()];
        // SAFETY: the caller vouches for the image, and there is a value for each name.
        unsafe {
            ask!(
                self.host.cupti,
                cuptiProfilerHostEvaluateToGpuValues {
                    pHostObject: self.host.object,
                    pCounterDataImage: image.as_ptr(),
                    counterDataImageSize: image.len(),
                    rangeIndex: index,
                    ppMetricNames: self.names.as_mut_ptr(),
                    numMetrics: self.names.len(),
                    pMetricValues: values.as_mut_ptr(),
                }
            )
        }?;
        Ok(values)
    }
}

/// Divides `names` into lists that each `fit`, keeping the earlier names in the earlier lists.
pub(crate) fn split<'a>(names: &[&'a str], fits: impl Fn(&[&str]) -> bool) -> Vec<Vec<&'a str>> {
    let mut lists: Vec<Vec<_>> = Vec::new();
    for &name in names {
        match lists
            .iter_mut()
            .find(|list| fits(&[&list[..], &[name]].concat()))
        {
            Some(list) => list.push(name),
            None => lists.push(vec![name]),
        }
    }
    lists
}

/// # Safety
/// There must be `count` terminated strings at `list`.
unsafe fn texts(list: *const *const c_char, count: usize) -> Vec<String> {
    // SAFETY: the caller vouches for them.
    (0..count)
        .filter_map(|index| unsafe { text(*list.add(index)) })
        .collect()
}
