//! What a source of events declares to the `zescore` command as well as to the measured process.
//!
//! The command cannot link a source, whose exports would replace functions of its own C library. So
//! a source that has variables or devices keeps its [`Setup`] in a small crate of its own.

mod doctor;

use std::ffi::{OsStr, OsString};

use zescore_adapter::config::BadVariable;
use zescore_adapter::counters::{Catalog, Obstacle};
use zescore_adapter::definitions::Api;

pub use doctor::{Check, CheckVerdict, DeviceTrials, Inspection, Preparation, Trial, Trials};

/// The static description of a source, which fills in what differs from [`Setup::new`].
pub struct Setup {
    /// The name as in prose, such as `Level Zero`.
    pub name: &'static str,
    /// The paradigm of its regions, such as `CUDA`. A writer uses it if its format has that paradigm.
    pub paradigm: &'static str,
    pub variables: &'static [Variable],
    /// Gives the variables that the program needs for the source to hear it. The command sets them
    /// as well as the library, since another library's constructor may run before ours.
    pub environment: fn() -> Vec<(&'static str, OsString)>,
    /// Gives a sentence if the user has asked for something that this machine does not have.
    pub warning: fn() -> Option<String>,
    pub devices: Option<&'static DeviceApi>,
}

impl Setup {
    pub const fn new(name: &'static str, paradigm: &'static str) -> Self {
        Self {
            name,
            paradigm,
            variables: &[],
            environment: Vec::new,
            warning: || None,
            devices: None,
        }
    }

    /// What the source's regions and devices are [filed under](zescore_adapter::definitions::Region::of).
    pub fn api(&self) -> Api {
        Api {
            name: self.name.to_owned(),
            tag: self.paradigm.to_owned(),
        }
    }
}

/// A variable that steers one source. The help, the man page and child processes get it from here.
pub struct Variable {
    pub name: &'static str,
    pub default: &'static str,
    pub help: &'static str,
    /// Fails if the environment has a bad value, which the command then refuses before the start.
    pub check: fn() -> Result<(), BadVariable>,
}

/// How `zescore doctor` and `zescore metrics` examine a source's devices. A driver may crash or hang,
/// so each function but [`Self::prepare_trials`] runs in a process of its own.
pub struct DeviceApi {
    /// The file name, without its version, of the library through which programs use the API.
    pub library: &'static str,
    /// Prepares the run of [`Self::run_trials`]. The argument says whether it is on the soft device.
    pub prepare_trials: fn(bool) -> Preparation,
    /// Gives each device a few fills, in a measured process.
    pub run_trials: fn() -> Trials,
    /// Looks at the drivers in a process that is not measured.
    pub inspect: fn() -> Inspection,
    /// Lists the devices' hardware counters.
    pub catalog: fn() -> Result<Catalog, Obstacle>,
    /// Lists the counters with the obstacles that show only in use, and so disturbs other users for
    /// a moment.
    pub tried_catalog: fn() -> Result<Catalog, Obstacle>,
    /// What `doctor` calls counters in which [`Self::tried_catalog`] finds no obstacle.
    pub usable_counters: &'static str,
    /// This is the main function of the process that the source itself starts as `zescore doctor
    /// --helper NAME ARGUMENT`.
    pub helper: fn(&OsStr),
    /// The variable that makes the soft device the API's only driver, if it is one.
    pub soft_device_variable: Option<&'static str>,
    /// The prefixes of the variables that belong into a bug report.
    pub variable_prefixes: &'static [&'static str],
    /// The kernel modules whose versions belong into a bug report.
    pub kernel_modules: &'static [&'static str],
}
