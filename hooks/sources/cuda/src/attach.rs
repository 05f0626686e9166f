//! Has the driver call us when it starts.
//!
//! `cuInit` opens the library that a variable names, however the program has reached the driver.
//! So a process that never uses CUDA pays for setting that variable, and for nothing else.

use std::ffi::{OsString, c_int};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zescore_adapter::definitions::Annotation;
use zescore_cupti::{Driver, ENABLE, Wish};
use zescore_experiment::RunId;
use zescore_runtime::{Session, anchor_path, own_path, set_variable, shield};

use crate::tool::Tool;

const INJECTION: &str = "CUDA_INJECTION64_PATH";

static DRIVER_STARTED: AtomicBool = AtomicBool::new(false);

/// To be called by the library's constructor.
pub fn load() {
    anchor_path(zescore_cupti::FILE);
    if let Some(ours) = own_path().filter(|_| is_wanted() && other_injection().is_none()) {
        set_variable(INJECTION, ours.as_os_str());
    }
}

/// To be called by the library's destructor.
pub fn unload() {
    if DRIVER_STARTED.load(Relaxed) {
        return;
    }
    if let Some(other) = other_injection().filter(|_| is_wanted() && Driver::is_loaded()) {
        give_up(&format!("{INJECTION} belongs to another tool, {other:?}"));
    } else if let Some(session) = Session::running()
        // `zescore run` has said it already.
        && std::env::var_os(RunId::LAUNCHER_VARIABLE).is_none()
        && let Some(message) = Wish::from_env().ok().and_then(|wish| wish.disappointment())
    {
        session.measurement.notice(&message);
    }
}

/// A bad value counts, so that the user is told of it.
fn is_wanted() -> bool {
    !Wish::from_env().is_ok_and(|wish| wish.classes.is_empty())
}

fn other_injection() -> Option<OsString> {
    let is_ours = |path: &OsString| Path::new(path).file_name() == Some("libzescore.so".as_ref());
    std::env::var_os(INJECTION).filter(|path| !path.is_empty() && !is_ours(path))
}

/// What the driver calls, within the program's first `cuInit`.
#[unsafe(export_name = "InitializeInjection")]
extern "C" fn driver_starts() -> c_int {
    const SUCCESS: c_int = 1;
    if !DRIVER_STARTED.swap(true, Relaxed) {
        shield(|| attach().inspect_err(|cause| give_up(cause)));
    }
    SUCCESS
}

fn attach() -> Result<(), String> {
    let wish = Wish::from_env().map_err(|error| error.to_string())?;
    let Some(session) = (!wish.classes.is_empty()).then(Session::get).flatten() else {
        return Ok(());
    };
    let setting = format!("{ENABLE}={}", wish.given.as_deref().unwrap_or("default"));
    session
        .measurement
        .annotate(None, Annotation::SETTING, &setting);
    Tool::start(session, wish.classes)
}

fn give_up(cause: &str) {
    if let Some(session) = Session::get() {
        let measurement = &session.measurement;
        measurement.annotate(None, Annotation::SOURCE, "");
        measurement.notice(&format!("CUDA was not measured: {cause}"));
        measurement.declare_incomplete("its use of CUDA was not measured");
    }
}
