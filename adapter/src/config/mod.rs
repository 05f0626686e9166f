//! The variables that steer a measurement, with Score-P's names, syntax and defaults.

mod classes;
mod counters;
mod part;
mod syntax;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use zescore_journal::settings::{MACHINE_NAME, MAX_DEPTH, PROFILE_NAME, Settings};
pub use zescore_journal::settings::{PROFILING, TRACING};

pub use classes::Classes;
pub use counters::{COUNTERS, SAMPLE_BUFFER, SAMPLE_COUNTERS, SAMPLE_INTERVAL};
pub use part::{FROM, RankList, START_PAUSED, TO, TRACE_RANKS};
pub use syntax::bitset;

use crate::clock::Timer;
use crate::definitions::Properties;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub profiling: bool,
    pub tracing: bool,
    pub verbose: bool,
    pub timer: Timer,
    pub total_memory: u64,
    pub directory: Option<PathBuf>,
    pub overwrite: bool,
    pub machine_name: String,
    pub executable: Option<String>,
    pub profile_name: String,
    pub max_depth: u32,
    pub filter: Option<PathBuf>,
    pub unwinding: bool,
    /// The counters to read for each kernel. Sources use [`Self::counter_request`].
    pub counters: Option<String>,
    pub sample_counters: Option<String>,
    pub sample_interval: Duration,
    /// Bytes for samples that have not been read yet. `None` leaves that to the source.
    pub sample_buffer: Option<u64>,
    pub energy: bool,
    pub start_paused: bool,
    /// The times since the start of the run between which it is recorded.
    pub from: Option<Duration>,
    pub to: Option<Duration>,
    pub trace_ranks: Option<RankList>,
}

impl Default for Config {
    fn default() -> Self {
        let stored = Settings::default();
        Self {
            profiling: stored.profiling,
            tracing: stored.tracing,
            verbose: false,
            timer: Timer::Tsc,
            total_memory: 16_000 << 10,
            directory: None,
            overwrite: true,
            machine_name: stored.machine_name,
            executable: None,
            profile_name: stored.profile_name,
            max_depth: stored.max_depth,
            filter: None,
            unwinding: false,
            counters: None,
            sample_counters: None,
            sample_interval: Duration::from_millis(1),
            sample_buffer: None,
            energy: false,
            start_paused: false,
            from: None,
            to: None,
            trace_ranks: None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{variable}={value:?}: {cause}")]
pub struct BadVariable {
    variable: &'static str,
    value: OsString,
    pub cause: String,
}

impl BadVariable {
    pub fn new(variable: &'static str, value: OsString, cause: String) -> Self {
        Self {
            variable,
            value,
            cause,
        }
    }
}

pub struct ConfigVariable {
    pub name: &'static str,
    pub help: &'static str,
    set: fn(&mut Config, &OsStr) -> Result<(), String>,
    get: fn(&Config) -> String,
}

impl ConfigVariable {
    pub fn value(&self, config: &Config) -> String {
        (self.get)(config)
    }
}

/// A [`ConfigVariable`] for a field, with the functions that parse and spell its value.
macro_rules! variable {
    ($name:expr, $field:ident, $parse:expr, $spell:expr, $help:expr) => {
        ConfigVariable {
            name: $name,
            help: $help,
            set: |config, value| $parse(value).map(|value| config.$field = value),
            get: |config| $spell(&config.$field),
        }
    };
}

pub const DIRECTORY: &str = "SCOREP_EXPERIMENT_DIRECTORY";
pub const FILTER: &str = "SCOREP_FILTERING_FILE";
pub const ENERGY: &str = "ZESCORE_ENERGY";
pub const UNWINDING: &str = "SCOREP_ENABLE_UNWINDING";

#[rustfmt::skip]
pub const VARIABLES: &[ConfigVariable] = &[
    variable!(PROFILING, profiling, boolean, bool::to_string,
        "Write a Cube profile"),
    variable!(TRACING, tracing, boolean, bool::to_string,
        "Write an OTF2 trace"),
    variable!("SCOREP_VERBOSE", verbose, boolean, bool::to_string,
        "Say on standard error what the measurement does"),
    variable!("SCOREP_TIMER", timer, timer, timer_name,
        "The host's timer: tsc or clock_gettime"),
    variable!("SCOREP_TOTAL_MEMORY", total_memory, memory, u64::to_string,
        "Memory for buffers in each process; full buffers are written out"),
    variable!(DIRECTORY, directory, path, path_name,
        "Where the results go; without it, scorep-<date>_<time>_<number>"),
    variable!("SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY", overwrite, boolean, bool::to_string,
        "Move an earlier experiment aside; if false, refuse it"),
    variable!(MACHINE_NAME, machine_name, text, String::clone,
        "The root of the system tree"),
    variable!("SCOREP_EXECUTABLE", executable, |value| text(value).map(Some), name_or_nothing,
        "The program's name in the results; without it, the executable's"),
    variable!(PROFILE_NAME, profile_name, file_name, String::clone,
        "The profile's file name, without .cubex"),
    variable!(MAX_DEPTH, max_depth, depth, u32::to_string,
        "Deeper regions are listed side by side at this depth of the profile"),
    variable!(FILTER, filter, path, path_name,
        "A filter file, which names the functions, calls and kernels to leave out"),
    variable!(UNWINDING, unwinding, boolean, bool::to_string,
        "Record the callers and the line of each call"),
    variable!(COUNTERS, counters, counters::list, name_or_nothing,
        "Hardware counters to read for each kernel: names, groups and presets"),
    variable!(SAMPLE_COUNTERS, sample_counters, counters::list, name_or_nothing,
        "Hardware counters to sample over time instead"),
    variable!(SAMPLE_INTERVAL, sample_interval, counters::interval, counters::interval_name,
        "The time between samples, from 1us to 1s"),
    variable!(SAMPLE_BUFFER, sample_buffer, counters::buffer, counters::buffer_name,
        "Memory for each device's unread samples; without it, what suits the interval"),
    variable!(ENERGY, energy, boolean, bool::to_string,
        "Sample the energy, the power and the frequency of each device"),
    variable!(START_PAUSED, start_paused, boolean, bool::to_string,
        "Record nothing until the program switches recording on"),
    variable!(FROM, from, part::seconds, part::seconds_name,
        "Record nothing until this many seconds after the start"),
    variable!(TO, to, part::seconds, part::seconds_name,
        "Record nothing from this many seconds after the start"),
    variable!(TRACE_RANKS, trace_ranks, part::ranks, part::ranks_name,
        "Trace only these ranks, such as 0,4-7; all are profiled"),
];

impl Config {
    pub fn from_env() -> Result<Self, BadVariable> {
        Self::from_lookup(|name| std::env::var_os(name))
    }

    /// Reads the variables from `lookup`. One that is empty counts as not set.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self, BadVariable> {
        let mut config = Self::default();
        for variable in VARIABLES {
            if let Some(value) = lookup(variable.name).filter(|value| !value.is_empty()) {
                (variable.set)(&mut config, &value).map_err(|cause| BadVariable {
                    variable: variable.name,
                    value,
                    cause,
                })?;
            }
        }
        let from = config.from.unwrap_or_default();
        if config.to.is_some_and(|to| to <= from) {
            let cause = format!("the end has to be later than {} s", from.as_secs_f64());
            return Err(BadVariable::new(TO, lookup(TO).unwrap_or_default(), cause));
        }
        Ok(config)
    }

    /// The configuration of the process that has this rank.
    pub fn for_rank(self, rank: u32) -> Self {
        let is_listed = self.trace_ranks.as_ref().map(|it| it.contains(rank));
        Self {
            tracing: is_listed.unwrap_or(self.tracing),
            ..self
        }
    }

    /// Every variable with its value.
    pub fn settings(&self) -> Properties {
        let setting = |variable: &ConfigVariable| (variable.name.to_owned(), variable.value(self));
        VARIABLES.iter().map(setting).collect()
    }
}

/// Parses a variable of a source's. One that is empty counts as not set.
pub fn read<T>(
    variable: &'static str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, BadVariable> {
    let value = std::env::var_os(variable).filter(|value| !value.is_empty());
    let parse = |value: OsString| {
        parse(&value.to_string_lossy()).map_err(|cause| BadVariable::new(variable, value, cause))
    };
    value.map(parse).transpose()
}

fn text(value: &OsStr) -> Result<String, String> {
    Ok(value.to_string_lossy().into_owned())
}

pub fn boolean(value: &OsStr) -> Result<bool, String> {
    syntax::boolean(&text(value)?)
}

fn path(value: &OsStr) -> Result<Option<PathBuf>, String> {
    Ok(Some(value.into()))
}

fn memory(value: &OsStr) -> Result<u64, String> {
    match syntax::size(&text(value)?)? {
        ..8192 => Err("at least 8k are needed".to_owned()),
        bytes => Ok(bytes),
    }
}

fn depth(value: &OsStr) -> Result<u32, String> {
    let depth = text(value)?.trim().parse().ok().filter(|&depth| depth > 0);
    depth.ok_or_else(|| "expected a whole number above 0".to_owned())
}

fn file_name(value: &OsStr) -> Result<String, String> {
    match text(value)? {
        name if name.contains('/') => Err("expected a file name without a directory".to_owned()),
        name => Ok(name),
    }
}

fn timer(value: &OsStr) -> Result<Timer, String> {
    match text(value)?.trim().to_ascii_lowercase().as_str() {
        "tsc" => Ok(Timer::Tsc),
        // Wall time can step back, which no trace can hold.
        "clock_gettime" | "gettimeofday" => Ok(Timer::ClockGettime),
        _ => Err("expected tsc or clock_gettime".to_owned()),
    }
}

fn timer_name(timer: &Timer) -> String {
    match timer {
        Timer::Tsc => "tsc".to_owned(),
        Timer::ClockGettime => "clock_gettime".to_owned(),
    }
}

fn path_name(path: &Option<PathBuf>) -> String {
    path.iter().map(|path| path.to_string_lossy()).collect()
}

fn name_or_nothing(name: &Option<String>) -> String {
    name.clone().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Config, BadVariable> {
        Config::from_lookup(|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn settings_give_the_same_configuration_back() {
        for (name, value) in [
            ("SCOREP_TIMER", "clock_gettime"),
            ("SCOREP_TOTAL_MEMORY", "3M"),
            (DIRECTORY, "a b"),
            (SAMPLE_COUNTERS, "memory, GpuTime"),
            (SAMPLE_INTERVAL, "1.5us"),
            (SAMPLE_BUFFER, "16M"),
            (FROM, "0.25"),
            (TRACE_RANKS, "0, 4-7"),
        ] {
            let config = with(name, value).unwrap();
            assert_ne!(config, Config::default());
            let settings = config.settings();
            let stored =
                |name: &str| Some(settings.iter().find(|it| it.0 == name)?.1.clone().into());
            assert_eq!(Config::from_lookup(stored).unwrap(), config);
        }
    }

    #[test]
    fn an_error_names_variable_value_and_cause() {
        assert_eq!(
            with("SCOREP_TIMER", "sundial").unwrap_err().to_string(),
            "SCOREP_TIMER=\"sundial\": expected tsc or clock_gettime"
        );
    }
}
