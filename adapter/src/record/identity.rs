//! What a journal says of its process.

use crate::clock::{HostClock, Start};
use crate::config::Config;
use crate::definitions::ProcessIdentity;

pub(super) fn identity(config: &Config, clock: &HostClock, start: Start) -> ProcessIdentity {
    let arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut arguments: Vec<_> = arguments.collect();
    let started_as = (!arguments.is_empty()).then(|| arguments.remove(0));
    let executable = std::env::current_exe().map(|path| path.to_string_lossy().into_owned());
    // Under `ld.so program`, the kernel knows only the dynamic linker.
    let executable = executable.ok().filter(|path| !path.contains("/ld-linux"));
    let executable = config.executable.clone().or(executable).or(started_as);
    let in_force = Config {
        timer: clock.timer,
        ..config.clone()
    };
    ProcessIdentity {
        host: zescore_experiment::host::name(),
        pid: std::process::id(),
        executable: executable.unwrap_or_else(|| "PROGRAM".to_owned()),
        arguments,
        settings: in_force.settings(),
        timer: clock.timer,
        start: clock.start,
        start_date: start.date,
        calibration: clock.calibration,
    }
}
