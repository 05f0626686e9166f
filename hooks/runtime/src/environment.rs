//! The variables that a process hands down, so that its children join the same experiment.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};

use parking_lot::Mutex;
use zescore_adapter::config::DIRECTORY;
use zescore_experiment::job::Job;
use zescore_experiment::{Experiment, Owner, RunId};

use crate::symbols::library_at;

/// This variable is set if the run's first process is a rank. That process and its descendants, its
/// family, have to join the other ranks.
const JOB: &str = "ZESCORE_JOB";

/// This variable names the run's first process, where there is no `zescore run`.
const FIRST_PROCESS: &str = "ZESCORE_FIRST_PROCESS";

/// The id of this process, if it is the run's first. A forked child finds its parent's.
static FIRST_PID: AtomicU32 = AtomicU32::new(0);

pub(crate) fn is_first_process() -> bool {
    FIRST_PID.load(SeqCst) == std::process::id()
}

/// Whether the run's first process is another one on this host, and is still running.
pub(crate) fn first_process_outlasts_this() -> bool {
    !is_first_process() && first_process().and_then(Owner::is_alive) == Some(true)
}

fn first_process() -> Option<Owner> {
    Owner::parse(&std::env::var(FIRST_PROCESS).ok()?)
}

/// Gives the job that this process has to join, and the name of its family.
pub(crate) fn job_to_join() -> Option<(Job, String)> {
    let text = std::env::var(JOB).ok()?;
    let (job, family) = text.split_once('/')?;
    Some((Job::parse(job)?, family.to_owned()))
}

/// Makes a variable that names a file absolute, since the program may change its directory.
pub fn anchor_path(variable: &str) {
    let path = std::env::var_os(variable).and_then(|it| std::path::absolute(it).ok());
    path.inspect(|path| set_variable(variable, path.as_os_str()));
}

/// Does what `zescore run` would have done, where the library was preloaded without it.
pub(crate) fn name_the_run() {
    if RunId::from_env().is_some() {
        // The first process may have called `exec`.
        if first_process().is_some_and(|first| first == Owner::me()) {
            FIRST_PID.store(std::process::id(), SeqCst);
        }
        return;
    }
    FIRST_PID.store(std::process::id(), SeqCst);
    set_variable(FIRST_PROCESS, Owner::me().to_string().as_ref());
    let run = RunId::fresh();
    let named = std::env::var_os(DIRECTORY).filter(|name| !name.is_empty());
    let job = Job::from_env().filter(Job::has_other_ranks);
    let directory = match (named, &job) {
        (Some(named), _) => PathBuf::from(named),
        (None, Some(job)) => job.default_directory(),
        (None, None) => run.default_directory(),
    };
    job.iter()
        .for_each(|job| set_variable(JOB, format!("{job}/{}", job.root_process()).as_ref()));
    // The program may change its working directory before it first uses a device.
    let directory = std::path::absolute(&directory).unwrap_or(directory);
    set_variable(RunId::DIRECTORY_VARIABLE, directory.as_os_str());
    set_variable(RunId::VARIABLE, run.to_string().as_ref());
}

/// Leaves `wanted` to a tool that is starting, if it is the run's directory too.
pub fn cede_directory(wanted: &Path) {
    // That tool may start before our constructor has run.
    name_the_run();
    let (Some(run), Some(ours)) = (RunId::from_env(), RunId::directory_from_env()) else {
        return;
    };
    if let Some(instead) = Experiment::cede(&ours, wanted, &run) {
        set_variable(RunId::DIRECTORY_VARIABLE, instead.as_os_str());
    }
}

/// The file of our library, as an absolute path from the directory in which the process began.
pub fn own_path() -> Option<&'static Path> {
    static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || std::path::absolute(library_at(own_path as _)?).ok();
    PATH.get_or_init(find).as_deref()
}

/// This is null, or an array of terminated strings that ends with a null.
pub(crate) type Environment = *const *const c_char;

unsafe extern "C" {
    static environ: AtomicPtr<*const c_char>;
}

pub(crate) fn current_environment() -> Environment {
    // SAFETY: the C library defines it.
    unsafe { environ.load(SeqCst) }
}

/// The process has no environment before the C library has started, nor after `clearenv`.
pub fn has_environment() -> bool {
    !current_environment().is_null()
}

/// # Safety
/// `environment` is valid for as long as its entries are used.
pub(crate) unsafe fn entries<'a>(environment: Environment) -> impl Iterator<Item = &'a CStr> {
    (0..).map_while(move |index| {
        // SAFETY: the caller's promise, and nothing is read behind the first null.
        unsafe {
            let entry = (!environment.is_null()).then(|| *environment.add(index))?;
            (!entry.is_null()).then(|| CStr::from_ptr(entry))
        }
    })
}

/// Sets a variable. Other threads may be reading the environment, and `setenv` could free it under
/// them. So it is replaced with a copy, and the old one stays.
pub fn set_variable(name: &str, value: &OsStr) {
    /// A leak checker would complain of memory that nothing points to.
    static KEPT: Mutex<Vec<(CString, Vec<usize>)>> = Mutex::new(Vec::new());
    let prefix = [name.as_bytes(), b"="].concat();
    let Ok(setting) = CString::new([&prefix, value.as_bytes()].concat()) else {
        return;
    };
    if std::env::var_os(name).is_some_and(|old| old == value) {
        return;
    }
    let mut kept = KEPT.lock();
    // SAFETY: the environment is valid, and so is the copy, which is never freed.
    unsafe {
        let others =
            entries(current_environment()).filter(|it| !it.to_bytes().starts_with(&prefix));
        let all = others
            .chain([&*setting])
            .map(|it| it.as_ptr().expose_provenance());
        let mut copy: Vec<_> = all.chain([0]).collect();
        environ.store(copy.as_mut_ptr().cast(), SeqCst);
        kept.push((setting, copy));
    }
}
