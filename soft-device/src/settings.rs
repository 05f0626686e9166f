//! The `ZESCORE_SOFT_*` variables.

use crate::release::Release;
use crate::topology::{DeviceLayout, Hierarchy};
use level_zero_sys::{ZE_API_VERSION_1_12, ZE_API_VERSION_CURRENT, ze_api_version_t};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

const PREFIX: &str = "ZESCORE_SOFT_";
const HOUR_US: u64 = 3_600_000_000;

#[derive(Debug)]
pub struct Settings {
    pub log: Option<PathBuf>,
    pub counts: Option<PathBuf>,
    pub blocks: Option<PathBuf>,
    pub verbose: bool,
    pub opencl: Option<PathBuf>,
    pub release: Release,
    pub api: ze_api_version_t,
    pub overlap: usize,
    pub query_block: Duration,
    pub cpu_copies: bool,
    pub implicit_counters: bool,
    pub reuse_handles: bool,
    /// Whether the energy counters may be read.
    pub energy: bool,
    pub clock: ClockSettings,
    pub layout: DeviceLayout,
    pub faults: FaultSettings,
    pub metrics: MetricSettings,
}

#[derive(Clone, Debug)]
pub struct ClockSettings {
    pub frequency: u64,
    pub kernel_bits: u32,
    pub global_bits: u32,
    pub start: Option<u64>,
    pub drift_ppm: f64,
    pub context_offset: u64,
    pub context_pause_percent: u64,
    pub host_offset_ns: i64,
    pub query: Duration,
    pub stall: Duration,
    pub stall_every: u64,
}

/// The faults to inject. Each number counts kernels, copies and fills, from 1.
#[derive(Clone, Debug)]
pub struct FaultSettings {
    pub fail_append: Option<u64>,
    pub lose_after: Option<u64>,
    pub reverse: Option<u64>,
    pub early: Option<u64>,
    pub early_by: Duration,
}

#[derive(Debug)]
pub struct MetricSettings {
    /// Whether `ZET_ENABLE_METRICS` is set to 1.
    pub enabled: bool,
    pub support: MetricSupport,
    /// The most reports that a streamer keeps.
    pub buffer: u32,
    pub locks: Option<PathBuf>,
    /// The query that gets no report. This and `lose_query` count the ends of queries, from 1.
    pub fail_query: Option<u64>,
    pub lose_query: Option<u64>,
}

/// Whether metrics work, or what the machine lacks for them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MetricSupport {
    Full,
    NoLibrary,
    /// The libraries are missing, but the driver can sample stalls without them.
    StallsOnly,
    Paranoid,
    Busy,
    None,
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self::parse(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    pub fn parse(variables: impl Iterator<Item = (String, String)>) -> Result<Self, String> {
        let mut v = Variables(variables.filter(|(_, value)| !value.is_empty()).collect());
        let apis = [
            ("1.12", ZE_API_VERSION_1_12),
            ("1.17", ZE_API_VERSION_CURRENT),
        ];
        let releases = [
            ("25.18", Release::V25_18),
            ("25.27", Release::V25_27),
            ("26.27", Release::V26_27),
        ];
        let release = v
            .choice("ZESCORE_SOFT_RELEASE", &releases)?
            .unwrap_or(Release::V26_27);
        let settings = Self {
            log: v.text("LOG").map(PathBuf::from),
            counts: v.text("COUNTS").map(PathBuf::from),
            blocks: v.text("BLOCKS").map(PathBuf::from),
            verbose: v.switch("VERBOSE")?.unwrap_or(false),
            opencl: v.text("OPENCL").map(PathBuf::from),
            release,
            api: v
                .choice("ZESCORE_SOFT_API", &apis)?
                .unwrap_or(release.api()),
            overlap: v.number("OVERLAP", 1..=64)?.unwrap_or(4),
            query_block: v.micros("QUERY_BLOCK_US", 5_000_000)?,
            cpu_copies: v.switch("CPU_COPIES")?.unwrap_or(true),
            implicit_counters: v.switch("IMPLICIT_COUNTERS")?.unwrap_or(true),
            reuse_handles: v.switch("REUSE_HANDLES")?.unwrap_or(true),
            energy: v.switch("ENERGY")?.unwrap_or(true),
            clock: v.clock()?,
            layout: v.layout()?,
            faults: v.faults()?,
            metrics: v.metrics()?,
        };
        // `ZESCORE_SOFT_DEVICE` is the variable of `zescore run --soft-device`.
        let unknown =
            |name: &&String| name.starts_with(PREFIX) && !name.starts_with("ZESCORE_SOFT_DEVICE");
        match v.0.keys().find(unknown) {
            Some(name) => Err(format!("{name} is not a setting")),
            None => Ok(settings),
        }
    }

    #[cfg(test)]
    pub fn of(variables: &[(&str, &str)]) -> Result<Self, String> {
        Self::parse(
            variables
                .iter()
                .map(|&(name, value)| (name.into(), value.into())),
        )
    }
}

/// The variables that have not been read yet.
struct Variables(BTreeMap<String, String>);

impl Variables {
    fn clock(&mut self) -> Result<ClockSettings, String> {
        let kernel_bits = self.number("KERNEL_BITS", 16..=64)?.unwrap_or(32);
        Ok(ClockSettings {
            frequency: self
                .number("FREQUENCY", 1_000..=1_000_000_000)?
                .unwrap_or(12_500_000),
            kernel_bits,
            global_bits: self
                .number("GLOBAL_BITS", 16..=64)?
                .unwrap_or(kernel_bits.max(36)),
            start: self.number("START_TICKS", 0..=u64::MAX)?,
            drift_ppm: self
                .number("DRIFT_PPM", -100_000.0..=100_000.0)?
                .unwrap_or(0.0),
            context_offset: self
                .number("CONTEXT_OFFSET_TICKS", 0..=u64::MAX)?
                .unwrap_or(54_321),
            context_pause_percent: self.number("CONTEXT_PAUSE_PERCENT", 0..=100)?.unwrap_or(0),
            host_offset_ns: self
                .number("HOST_OFFSET_NS", i64::MIN..=i64::MAX)?
                .unwrap_or(0),
            query: self.micros("CLOCK_QUERY_US", 0)?,
            stall: self.micros("CLOCK_STALL_US", 0)?,
            stall_every: self.number("CLOCK_STALL_EVERY", 1..=u64::MAX)?.unwrap_or(5),
        })
    }

    fn layout(&mut self) -> Result<DeviceLayout, String> {
        let hierarchies = [
            ("FLAT", Hierarchy::Flat),
            ("COMPOSITE", Hierarchy::Composite),
            ("COMBINED", Hierarchy::Combined),
        ];
        Ok(DeviceLayout {
            cards: self.number("CARDS", 1..=16)?.unwrap_or(1),
            tiles: self.number("TILES", 1..=4)?.unwrap_or(1),
            hierarchy: self
                .choice("ZE_FLAT_DEVICE_HIERARCHY", &hierarchies)?
                .unwrap_or(Hierarchy::Flat),
            affinity_mask: self.0.remove("ZE_AFFINITY_MASK").unwrap_or_default(),
        })
    }

    fn faults(&mut self) -> Result<FaultSettings, String> {
        Ok(FaultSettings {
            fail_append: self.number("FAIL_APPEND", 1..=u64::MAX)?,
            lose_after: self.number("LOSE_AFTER", 0..=u64::MAX)?,
            reverse: self.number("REVERSE", 1..=u64::MAX)?,
            early: self.number("EARLY", 1..=u64::MAX)?,
            early_by: self.micros("EARLY_US", 1_000_000)?,
        })
    }

    fn metrics(&mut self) -> Result<MetricSettings, String> {
        let supports = [
            ("full", MetricSupport::Full),
            ("no-library", MetricSupport::NoLibrary),
            ("stalls-only", MetricSupport::StallsOnly),
            ("paranoid", MetricSupport::Paranoid),
            ("busy", MetricSupport::Busy),
            ("none", MetricSupport::None),
        ];
        Ok(MetricSettings {
            enabled: self
                .0
                .remove("ZET_ENABLE_METRICS")
                .is_some_and(|on| on == "1"),
            support: self
                .choice("ZESCORE_SOFT_METRICS", &supports)?
                .unwrap_or(MetricSupport::Full),
            buffer: self
                .number("METRIC_BUFFER", 2..=1 << 20)?
                .unwrap_or(1 << 16),
            locks: self.text("METRIC_LOCKS").map(PathBuf::from),
            fail_query: self.number("FAIL_QUERY", 1..=u64::MAX)?,
            lose_query: self.number("LOSE_QUERY", 1..=u64::MAX)?,
        })
    }

    fn text(&mut self, suffix: &str) -> Option<String> {
        self.0.remove(&format!("{PREFIX}{suffix}"))
    }

    fn number<T>(&mut self, suffix: &str, range: RangeInclusive<T>) -> Result<Option<T>, String>
    where
        T: FromStr + PartialOrd + Display,
    {
        let Some(text) = self.text(suffix) else {
            return Ok(None);
        };
        match text.parse() {
            Ok(number) if range.contains(&number) => Ok(Some(number)),
            _ => Err(format!(
                "{PREFIX}{suffix} is `{text}`, but must be a number from {} to {}",
                range.start(),
                range.end()
            )),
        }
    }

    fn micros(&mut self, suffix: &str, default: u64) -> Result<Duration, String> {
        Ok(Duration::from_micros(
            self.number(suffix, 0..=HOUR_US)?.unwrap_or(default),
        ))
    }

    fn switch(&mut self, suffix: &str) -> Result<Option<bool>, String> {
        self.choice(&format!("{PREFIX}{suffix}"), &[("0", false), ("1", true)])
    }

    fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(text) = self.0.remove(name) else {
            return Ok(None);
        };
        match choices.iter().find(|(word, _)| *word == text) {
            Some(&(_, value)) => Ok(Some(value)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                Err(format!(
                    "{name} is `{text}`, but must be {}",
                    words.join(" or ")
                ))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_clock_is_that_of_a_max_gpu() {
        let clock = Settings::of(&[("ZESCORE_SOFT_FREQUENCY", "")])
            .unwrap()
            .clock;
        assert_eq!(
            (clock.frequency, clock.kernel_bits, clock.global_bits),
            (12_500_000, 32, 36)
        );
    }

    #[test]
    fn the_global_counter_grows_with_the_kernel_counter() {
        let settings = Settings::of(&[("ZESCORE_SOFT_KERNEL_BITS", "64")]).unwrap();
        assert_eq!(settings.clock.global_bits, 64);
    }

    #[test]
    fn a_bad_value_is_named_with_what_would_do() {
        let message = |name, value| Settings::of(&[(name, value)]).unwrap_err();
        assert_eq!(
            message("ZESCORE_SOFT_KERNEL_BITS", "65"),
            "ZESCORE_SOFT_KERNEL_BITS is `65`, but must be a number from 16 to 64"
        );
        assert_eq!(
            message("ZESCORE_SOFT_API", "2"),
            "ZESCORE_SOFT_API is `2`, but must be 1.12 or 1.17"
        );
        assert!(message("ZESCORE_SOFT_DRIFT_PPM", "NaN").contains("must be a number"));
        assert_eq!(
            message("ZESCORE_SOFT_DRIFT", "1"),
            "ZESCORE_SOFT_DRIFT is not a setting"
        );
    }
}
