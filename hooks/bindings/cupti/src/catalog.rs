//! The metrics of NVIDIA's chips as a catalogue, and why a device may not count.

use std::collections::BTreeMap;
use std::ffi::CString;

use cupti_sys::*;
use zescore_adapter::counters::{
    Aggregation, Catalog, Counter, CounterGroup, DeviceCatalog, Obstacle, Preset, Sampling,
    Submetric,
};

use crate::dynamic::{Library, text};
use crate::metrics::ProfilerHost;
use crate::{Cupti, CuptiMissing, Driver, Failure, presets};

/// Names a chip whose metrics are listed whether or not the machine has one.
const CHIP: &str = "ZESCORE_CUDA_CHIP";
const SAMPLINGS: [Sampling; 2] = [Sampling::Kernel, Sampling::Time];

/// Lists the counters of all devices. This starts the driver, so it needs a process of its own.
pub fn catalog() -> Result<Catalog, Obstacle> {
    let driver = Driver::open();
    let chip = std::env::var(CHIP).ok().filter(|chip| !chip.is_empty());
    let count = driver.as_ref().and_then(|it| it.start().ok()).unwrap_or(0);
    if count == 0 && chip.is_none() {
        return Ok(Catalog::default());
    }
    let cupti = Cupti::open(driver.as_ref());
    let cupti = cupti.map_err(|missing| Obstacle::new(missing.cause, CuptiMissing::REMEDY))?;
    let devices = match (chip, driver) {
        (None, Some(driver)) => (0..count)
            .map(|n| catalog_of_device(cupti, &driver, n))
            .collect(),
        (chip, _) => vec![catalog_of_chip(
            cupti,
            &chip.unwrap_or_default().to_uppercase(),
        )?],
    };
    Ok(Catalog { devices })
}

fn catalog_of_device(cupti: &'static Cupti, driver: &Driver, ordinal: u32) -> DeviceCatalog {
    let listed = CounterDevice::open(cupti, ordinal).and_then(|device| {
        Ok(DeviceCatalog {
            obstacle: (device.check(Sampling::Kernel))
                .or_else(|first| device.check(Sampling::Time).map_err(|_| first))
                .and_then(|()| permission())
                .err(),
            ..device.catalog(&SAMPLINGS)?
        })
    });
    let description = driver.describe(ordinal);
    DeviceCatalog {
        name: description.model,
        uuid: description.uuid,
        ..listed.unwrap_or_else(|obstacle| DeviceCatalog {
            obstacle: Some(obstacle),
            ..DeviceCatalog::default()
        })
    }
}

fn catalog_of_chip(cupti: &'static Cupti, chip: &str) -> Result<DeviceCatalog, Obstacle> {
    // Without a driver that fails, but only after it has set up what the Host API needs.
    _ = start_profiler(cupti)?;
    let chips = ProfilerHost::chips(cupti)?;
    if !chips.iter().any(|known| known == chip) {
        let remedy = format!("set it to one of {}", chips.join(", "));
        return Err(Obstacle::new(
            format!("{CHIP} names no chip that CUPTI knows"),
            remedy,
        ));
    }
    let device = CounterDevice {
        cupti,
        ordinal: 0,
        chip: CString::new(chip).unwrap_or_default(),
    };
    let cause = format!("{CHIP} lists a chip, and no device");
    Ok(DeviceCatalog {
        name: chip.to_owned(),
        obstacle: Some(Obstacle::new(cause, "unset it to measure")),
        ..device.catalog(&SAMPLINGS)?
    })
}

/// Initializes CUPTI's profiler. The outer error is for a CUPTI that is too old.
fn start_profiler(cupti: &Cupti) -> Result<Result<(), Failure>, Obstacle> {
    if cupti.functions.cuptiRangeProfilerEnable.is_none() {
        return Err(Obstacle::new(
            format!("{:?} is older than CUDA 12.6", cupti.path),
            "use a newer CUDA toolkit",
        ));
    }
    // CUPTI opens these by name, and does not look beside itself.
    for name in ["libnvperf_host.so", "libnvperf_target.so"] {
        _ = Library::open(&cupti.path.with_file_name(name));
    }
    // SAFETY: the call takes no pointer but that to its parameters.
    Ok(unsafe { ask!(cupti, cuptiProfilerInitialize {}) }.map(drop))
}

/// A device, as far as its counters go.
pub struct CounterDevice {
    pub(crate) cupti: &'static Cupti,
    pub(crate) ordinal: u32,
    chip: CString,
}

impl CounterDevice {
    pub fn open(cupti: &'static Cupti, ordinal: u32) -> Result<Self, Obstacle> {
        start_profiler(cupti)??;
        // SAFETY: the answer is a terminated name.
        let chip = unsafe {
            text(
                ask!(
                    cupti,
                    cuptiDeviceGetChipName {
                        deviceIndex: ordinal as usize
                    }
                )?
                .pChipName,
            )
        };
        Ok(Self {
            cupti,
            ordinal,
            chip: CString::new(chip.unwrap_or_default()).unwrap_or_default(),
        })
    }

    /// The counters that a user's list stands for.
    pub fn select(&self, list: &str, sampling: Sampling) -> Result<Vec<Counter>, Obstacle> {
        self.check(sampling)?;
        let selection = self.catalog(&[sampling])?.select(list, sampling);
        let selection = selection.map_err(|error| Obstacle::new(error.to_string(), ""))?;
        Ok(selection.counters().cloned().collect())
    }

    pub(crate) fn host(
        &self,
        sampling: Sampling,
        available: Option<&[u8]>,
    ) -> Result<ProfilerHost, Failure> {
        ProfilerHost::new(self.cupti, &self.chip, sampling, available)
    }

    /// Whether the chip can measure all of `names` together.
    pub(crate) fn fits(&self, names: &[&str], sampling: Sampling) -> bool {
        let metrics = self
            .host(sampling, None)
            .and_then(|host| host.configure(names));
        metrics.is_ok_and(|metrics| sampling == Sampling::Kernel || metrics.passes == 1)
    }

    fn check(&self, sampling: Sampling) -> Result<(), Obstacle> {
        // SAFETY: the call takes no pointer but that to its parameters.
        let support = unsafe {
            ask!(
                self.cupti,
                cuptiProfilerDeviceSupported {
                    cuDevice: self.ordinal as CUdevice,
                    api: match sampling {
                        Sampling::Kernel => CUPTI_PROFILER_RANGE_PROFILING,
                        Sampling::Time => CUPTI_PROFILER_PM_SAMPLING,
                    },
                }
            )
        }?;
        if support.isSupported == CUPTI_PROFILER_CONFIGURATION_SUPPORTED {
            return Ok(());
        }
        let reasons = [
            (
                support.architecture,
                "its architecture is too old or too new for this CUPTI",
            ),
            (support.sli, "it is part of an SLI group"),
            (
                support.vGpu,
                "it is a virtual GPU for which profiling is off",
            ),
            (support.confidentialCompute, "confidential computing is on"),
            (support.cmp, "it is a mining processor"),
            (support.wsl, "it runs under WSL"),
        ];
        let unsupported = [
            CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED,
            CUPTI_PROFILER_CONFIGURATION_DISABLED,
        ];
        let reason = reasons
            .iter()
            .find(|(level, _)| unsupported.contains(level));
        let reason = reason.map_or("it may be a MIG slice", |(_, reason)| reason);
        let manner = sampling.manner();
        Err(Obstacle::new(
            format!(
                "CUPTI cannot measure CUDA device {} {manner}: {reason}",
                self.ordinal
            ),
            "use another device",
        ))
    }

    fn catalog(&self, samplings: &[Sampling]) -> Result<DeviceCatalog, Obstacle> {
        let mut groups = Vec::new();
        for &sampling in samplings {
            // A chip may have no metrics for one way of sampling.
            let own = self
                .host(sampling, None)
                .and_then(|host| groups_of(&host, sampling));
            let own = if groups.is_empty() {
                own?
            } else {
                own.unwrap_or_default()
            };
            let fits = |names: &[&str]| self.fits(names, sampling);
            let presets = Preset::ALL.map(|preset| presets::group(preset, sampling, &own, fits));
            groups.extend(own);
            groups.extend(
                presets
                    .into_iter()
                    .filter(|group| !group.counters.is_empty()),
            );
        }
        let chips = ProfilerHost::chips(self.cupti)?.join(" ");
        Ok(DeviceCatalog {
            properties: vec![
                ("Chip".to_owned(), self.chip.to_string_lossy().into_owned()),
                ("Chips that CUPTI knows".to_owned(), chips),
            ],
            groups,
            presets: Preset::ALL
                .map(|p| (p, vec![presets::group_name(p)]))
                .into(),
            ..DeviceCatalog::default()
        })
    }
}

/// Each kind of metric, with its usual suffixes. A bare name stands for the first. The others are
/// for the CUPTI of CUDA 12.6, which lists none.
const KINDS: [(CUpti_MetricType, &str, &[&str]); 3] = [
    (
        CUPTI_METRIC_TYPE_COUNTER,
        "counters",
        &[".sum", ".avg", ".min", ".max", ".sum.per_second", OF_PEAK],
    ),
    (CUPTI_METRIC_TYPE_RATIO, "ratios", &[".ratio", ".pct"]),
    (CUPTI_METRIC_TYPE_THROUGHPUT, "throughputs", &[OF_PEAK]),
];
const OF_PEAK: &str = ".avg.pct_of_peak_sustained_elapsed";

/// A group for each unit of the chip and each kind of metric, since a kind decides on the suffixes.
fn groups_of(host: &ProfilerHost, sampling: Sampling) -> Result<Vec<CounterGroup>, Failure> {
    let mut groups = Vec::new();
    for (kind, plural, usual) in KINDS {
        let mut units = BTreeMap::<_, Vec<_>>::new();
        for name in host.names(kind)? {
            let unit = name
                .split(['_', '.'])
                .next()
                .unwrap_or_default()
                .to_lowercase();
            units
                .entry(unit)
                .or_default()
                .push(counter(host, name, kind));
        }
        for (unit, counters) in units {
            let suffixes = host.suffixes(kind, &counters[0].name);
            let mut suffixes =
                suffixes.unwrap_or_else(|_| usual.iter().map(|&s| s.to_owned()).collect());
            suffixes.sort_by_key(|suffix| suffix != usual[0]);
            groups.push(CounterGroup {
                name: format!("{unit}_{plural}"),
                description: format!("The {plural} of the unit {unit}"),
                sampling,
                domain: None,
                counters,
                submetrics: suffixes.into_iter().map(submetric).collect(),
            });
        }
    }
    Ok(groups)
}

fn counter(host: &ProfilerHost, name: String, kind: CUpti_MetricType) -> Counter {
    let meaning = presets::meaning(&name);
    let guess = || (String::new(), meaning.map_or("", |_| "byte").to_owned());
    let (description, unit) = host.explain(&name).unwrap_or_else(guess);
    let unit = match unit.as_str() {
        "byte" => "bytes",
        "nanosecond" => "ns",
        "percent" => "%",
        "instruction" => "instructions",
        _ if unit.ends_with("_cycle") && !unit.contains('/') => "cycles",
        other => other,
    };
    Counter {
        name,
        description,
        unit: unit.to_owned(),
        rule: if kind == CUPTI_METRIC_TYPE_COUNTER {
            Aggregation::Sum
        } else {
            Aggregation::Mean
        },
        meaning,
    }
}

fn submetric(suffix: String) -> Submetric {
    let (unit, rule) = match suffix.as_str() {
        ".sum" | ".avg" | ".min" | ".max" => ("{}", Aggregation::Sum),
        _ if suffix.contains(".pct") => ("%", Aggregation::Mean),
        _ if suffix.ends_with(".per_second") => ("{}/s", Aggregation::Mean),
        _ if suffix.contains(".per_cycle") || suffix.ends_with(".peak_sustained") => {
            ("{}/cycle", Aggregation::Mean)
        }
        _ if suffix.contains(".peak_sustained_") => ("{}", Aggregation::Sum),
        _ => ("{}", Aggregation::Mean),
    };
    let unit = unit.to_owned();
    Submetric { suffix, unit, rule }
}

/// Checks that the user may read counters. The driver's own setting tells this without taking the
/// counters from anybody.
fn permission() -> Result<(), Obstacle> {
    const SYS_ADMIN_OR_PERFMON: u64 = 1 << 21 | 1 << 38;
    let field = |file, name| {
        let text = std::fs::read_to_string(file).ok()?;
        let value = text.lines().find_map(|line| line.strip_prefix(name))?;
        u64::from_str_radix(value.trim(), 16).ok()
    };
    let is_restricted = field("/proc/driver/nvidia/params", "RmProfilingAdminOnly:") == Some(1);
    let capabilities = field("/proc/self/status", "CapEff:").unwrap_or(u64::MAX);
    match is_restricted && capabilities & SYS_ADMIN_OR_PERFMON == 0 {
        true => Err(no_permission()),
        false => Ok(()),
    }
}

fn no_permission() -> Obstacle {
    Obstacle::new(
        "NVIDIA's driver lets only administrators read counters",
        "have the nvidia module loaded with NVreg_RestrictProfilingToAdminUsers=0, or run with CAP_SYS_ADMIN",
    )
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        // The headers of CUDA 12.6 do not have it yet.
        const MIG_DEVICE_NOT_SUPPORTED: CUptiResult = 43;
        let remedy = match failure.code {
            CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
            | CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES => {
                return no_permission();
            }
            MIG_DEVICE_NOT_SUPPORTED => "CUPTI cannot count on a MIG slice, so use a whole device",
            CUPTI_ERROR_HARDWARE_BUSY => {
                "end or pause whatever else reads the counters, such as DCGM"
            }
            CUPTI_ERROR_NOT_SUPPORTED => "try a list with other metrics",
            _ => "see whether Nsight Compute can profile on this device",
        };
        Self::new(failure.to_string(), remedy)
    }
}
