//! Switches metrics on before the driver starts, if it survives that.
//!
//! With the variable set and its metric libraries unusable, Intel's driver fails to start, and a
//! process has only one try. So two other processes go first, one with the variable and one without,
//! and it is set only if both find the same number of devices. The one without also tries the call that
//! switches metrics on later, in which Intel's driver can crash.

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use level_zero_sys::*;

use crate::{Failure, MetricApi};

pub const VARIABLE: &str = "ZET_ENABLE_METRICS";
/// Starts the line with a trial's answer, which a driver may surround with anything.
const MARK: &str = "zescore devices: ";
const SURVIVED: &str = "zescore has survived";
const DEADLINE: Duration = Duration::from_secs(30);

static OUTCOME: OnceLock<TrialOutcome> = OnceLock::new();
static MAY_ENABLE_LATER: AtomicBool = AtomicBool::new(false);

pub(crate) enum TrialOutcome {
    Harmless,
    Fatal,
    /// The trials have given no answer, for this reason.
    Unknown(String),
}

pub fn is_on() -> bool {
    std::env::var_os(VARIABLE).is_some_and(|value| value == "1")
}

pub(crate) fn outcome() -> Option<&'static TrialOutcome> {
    OUTCOME.get()
}

/// Whether [`VARIABLE`] is to be set. The loader must be open, and must not have started its
/// drivers. `zescore` is the command.
pub fn may_turn_on(zescore: &Path) -> bool {
    !is_on()
        && matches!(
            OUTCOME.get_or_init(|| try_out(zescore)),
            TrialOutcome::Harmless
        )
}

/// Switches metrics on for a device, unless they are on or no trial has survived that.
pub(crate) fn enable(api: &MetricApi, device: ze_device_handle_t) -> Result<(), Failure> {
    match (is_on(), MAY_ENABLE_LATER.load(SeqCst)) {
        (true, _) => Ok(()),
        (_, true) => api.enable(device),
        _ => Err(Failure("the trial", ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)),
    }
}

/// Runs one trial, in the process that was started for it. `start` starts Level Zero, and gives its
/// devices.
pub fn run_trial(start: impl FnOnce() -> Vec<ze_device_handle_t>) {
    let none = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: this only keeps a crash, which is an answer, from leaving a core file.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
    let devices = start();
    _ = writeln!(std::io::stdout(), "\n{MARK}{}", devices.len());
    if let (false, false, Some(api)) = (is_on(), devices.is_empty(), MetricApi::open()) {
        devices
            .into_iter()
            .for_each(|device| _ = api.enable(device));
        _ = writeln!(std::io::stdout(), "\n{SURVIVED}");
    }
}

fn try_out(zescore: &Path) -> TrialOutcome {
    let start = |setting| {
        let mut command = Command::new(zescore);
        command
            .args(["doctor", "--helper", "Level Zero"])
            .arg(loader_path());
        command
            .env(VARIABLE, setting)
            .env("LD_PRELOAD", other_preloads());
        command.stdin(Stdio::null()).stderr(Stdio::null());
        command.stdout(Stdio::piped()).spawn()
    };
    let deadline = Instant::now() + DEADLINE;
    match ["0", "1"]
        .map(start)
        .map(|trial| trial.map(|child| finish(child, deadline)))
    {
        [Err(error), _] | [_, Err(error)] => {
            TrialOutcome::Unknown(format!("{zescore:?} could not be run to try it ({error})"))
        }
        [Ok(0), _] => {
            TrialOutcome::Unknown("a process that was to try it found no device".to_owned())
        }
        [Ok(without), Ok(with)] if with < without => TrialOutcome::Fatal,
        _ => TrialOutcome::Harmless,
    }
}

/// Waits for a trial, and gives its number of devices, which is 0 after a crash or a hang.
fn finish(mut trial: Child, deadline: Instant) -> usize {
    // An error means that the program ignores SIGCHLD or has reaped the trial, which is over.
    while let Ok(None) = trial.try_wait() {
        if Instant::now() >= deadline {
            // The trial is not waited for, since a process that is stuck in a driver may not even
            // die.
            _ = trial.kill();
            return 0;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    let mut output = Vec::new();
    _ = trial.stdout.map(|mut pipe| pipe.read_to_end(&mut output));
    let output = String::from_utf8_lossy(&output);
    MAY_ENABLE_LATER.fetch_or(output.contains(SURVIVED), SeqCst);
    let mut answers = output.lines().filter_map(|line| line.strip_prefix(MARK));
    answers.find_map(|count| count.parse().ok()).unwrap_or(0)
}

/// Gives the file of this process's loader, which a program may have found where the trial would
/// not.
fn loader_path() -> OsString {
    // SAFETY: the symbol is only an address here, and a name that `dladdr` finds is terminated.
    let found = crate::api::loader().and_then(|loader| unsafe {
        let address = *loader.get::<*const c_void>(b"zeInit").ok()?;
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))
    });
    OsStr::from_bytes(found.unwrap_or(c"libze_loader.so.1").to_bytes()).to_owned()
}

fn other_preloads() -> OsString {
    let all = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let entries = all.as_bytes().split(|byte| b": ".contains(byte));
    let others: Vec<_> = entries.filter(|e| !e.ends_with(b"libzescore.so")).collect();
    OsStr::from_bytes(&others.join(&b':')).to_owned()
}
