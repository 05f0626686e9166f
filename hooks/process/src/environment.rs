//! The variables that a process hands down, so that its children join the same experiment.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zescore_adapter::config::{DIRECTORY, FILTER};
use zescore_adapter::experiment::{Experiment, RunId};
use zescore_adapter::job::Job;

/// Set where the run's first process is a rank, whose family has to join the other ranks.
const JOB: &str = "ZESCORE_JOB";

/// With the name of the family.
pub(crate) fn job_to_join() -> Option<(Job, String)> {
    let text = std::env::var(JOB).ok()?;
    let (job, family) = text.split_once('/')?;
    Some((Job::parse(job)?, family.to_owned()))
}

/// Does what `zescore run` would have done, where the library was preloaded without it.
pub(crate) fn name_the_run() {
    if RunId::from_env().is_some() {
        return;
    }
    let run = RunId::fresh();
    let named = std::env::var_os(DIRECTORY).filter(|name| !name.is_empty());
    let job = Job::from_env().filter(Job::has_other_ranks);
    let directory = match (named, &job) {
        (Some(named), _) => PathBuf::from(named),
        (None, Some(job)) => job.default_directory(),
        (None, None) => run.default_directory(),
    };
    job.iter()
        .for_each(|job| set_variable(JOB, format!("{job}/{}", job.family()).as_ref()));
    // The program may change its working directory before it first uses a device.
    let directory = std::path::absolute(&directory).unwrap_or(directory);
    set_variable(RunId::DIRECTORY_VARIABLE, directory.as_os_str());
    let filter = std::env::var_os(FILTER).and_then(|file| std::path::absolute(file).ok());
    filter
        .iter()
        .for_each(|file| set_variable(FILTER, file.as_os_str()));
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

/// Sets a variable. Only for the process's start, when no other thread can be reading.
pub fn set_variable(name: &str, value: &OsStr) {
    type SetEnv = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;
    let (Ok(name), Ok(value)) = (CString::new(name), CString::new(value.as_bytes())) else {
        return;
    };
    // Bash defines a `setenv` of its own, which does not work before its `main` has run.
    // SAFETY: the symbol has this type wherever it exists, and both strings are terminated.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_NEXT, c"setenv".as_ptr());
        if let Some(setenv) = std::mem::transmute::<*mut c_void, Option<SetEnv>>(symbol) {
            setenv(name.as_ptr(), value.as_ptr(), 1);
        }
    }
}
