//! The variables under which a process was measured, as far as a reader acts on them.

use std::str::FromStr;

use crate::definitions::Properties;

pub const PROFILING: &str = "SCOREP_ENABLE_PROFILING";
pub const TRACING: &str = "SCOREP_ENABLE_TRACING";
pub const MACHINE_NAME: &str = "SCOREP_MACHINE_NAME";
pub const PROFILE_NAME: &str = "SCOREP_PROFILING_BASE_NAME";
pub const MAX_DEPTH: &str = "SCOREP_PROFILING_MAX_CALLPATH_DEPTH";

/// The stored variables of a process, with those that a reader acts on parsed.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub profiling: bool,
    pub tracing: bool,
    pub machine_name: String,
    pub profile_name: String,
    pub max_depth: u32,
    stored: Properties,
}

impl Default for Settings {
    fn default() -> Self {
        Self::of(Properties::new())
    }
}

impl Settings {
    /// Parses the `stored` variables. A value that is missing or damaged counts as its default.
    pub fn of(stored: Properties) -> Self {
        fn value<T: FromStr>(stored: &Properties, name: &str) -> Option<T> {
            stored.iter().find(|it| it.0 == name)?.1.parse().ok()
        }
        let is_file_name = |name: &String| !name.is_empty() && !name.contains('/');
        Self {
            profiling: value(&stored, PROFILING).unwrap_or(true),
            tracing: value(&stored, TRACING).unwrap_or(false),
            machine_name: value(&stored, MACHINE_NAME).unwrap_or_else(|| "Linux".to_owned()),
            profile_name: (value(&stored, PROFILE_NAME).filter(is_file_name))
                .unwrap_or_else(|| "profile".to_owned()),
            max_depth: (value(&stored, MAX_DEPTH).filter(|&depth| depth > 0)).unwrap_or(100),
            stored,
        }
    }

    /// Every stored variable with its value.
    pub fn variables(&self) -> Properties {
        let present = |(name, value): &(String, String)| match name.as_str() {
            PROFILING => (name.clone(), self.profiling.to_string()),
            TRACING => (name.clone(), self.tracing.to_string()),
            _ => (name.clone(), value.clone()),
        };
        self.stored.iter().map(present).collect()
    }
}
