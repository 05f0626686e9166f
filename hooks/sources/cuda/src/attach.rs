//! Has the driver call us when it starts.
//!
//! `cuInit` opens the library that a variable names, however the program has reached the driver.
//! So a process that never uses CUDA pays for setting that variable, and for nothing else.

use std::ffi::{OsString, c_int};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};

use zescore_adapter::config::Classes;
use zescore_adapter::definitions::Annotation;
use zescore_cuda_setup::{ENABLE, SETUP, classes};
use zescore_cupti::{ActivityRecord, BufferHandler, Cupti, Driver, Subscription};
use zescore_experiment::RunId;
use zescore_runtime::{Session, anchor_path, nestable_shield, own_path, set_variable, shield};

use crate::other_clients;
use crate::state::{ANOTHER_CLIENT, CudaState};

const INJECTION: &str = "CUDA_INJECTION64_PATH";

static DRIVER_STARTED: AtomicBool = AtomicBool::new(false);
static REPORTS_ALL: AtomicBool = AtomicBool::new(false);

pub fn load() {
    anchor_path(zescore_cupti::FILE);
    if let Some(ours) = own_path().filter(|_| is_wanted() && other_injection().is_none()) {
        set_variable(INJECTION, ours.as_os_str());
    }
}

pub fn explain_gaps() {
    if DRIVER_STARTED.load(Relaxed) {
        return;
    }
    if let Some(other) = other_injection().filter(|_| is_wanted() && Driver::is_loaded()) {
        give_up(&format!("{INJECTION} belongs to another tool, {other:?}"));
    } else if let Some(session) = Session::running()
        // `zescore run` has said it already.
        && std::env::var_os(RunId::LAUNCHER_VARIABLE).is_none()
        && let Some(message) = (SETUP.warning)()
    {
        session.measurement.notice(&message);
    }
}

/// Whether CUDA is to be measured. A bad value counts as yes, so that the user is told of it.
fn is_wanted() -> bool {
    !classes().is_ok_and(|classes| classes.is_empty())
}

fn other_injection() -> Option<OsString> {
    let is_ours = |path: &OsString| Path::new(path).file_name() == Some("libzescore.so".as_ref());
    std::env::var_os(INJECTION).filter(|path| !path.is_empty() && !is_ours(path))
}

/// The driver calls this within the program's first `cuInit`.
#[unsafe(export_name = "InitializeInjection")]
extern "C" fn driver_starts() -> c_int {
    const SUCCESS: c_int = 1;
    if !DRIVER_STARTED.swap(true, Relaxed) {
        shield(|| attach().inspect_err(|cause| give_up(cause)));
    }
    SUCCESS
}

pub fn report_all_calls() {
    if !REPORTS_ALL.swap(true, SeqCst)
        && let Some(cuda) = CudaState::get().filter(|it| it.client.has_cupti())
    {
        cuda.subscription.enable(|_| true);
    }
}

fn attach() -> Result<(), String> {
    let classes = classes().map_err(|error| error.to_string())?;
    let Some(session) = (!classes.is_empty()).then(Session::get).flatten() else {
        return Ok(());
    };
    let given = std::env::var(ENABLE).ok().filter(|value| !value.is_empty());
    session.note_setting(ENABLE, given.as_deref().unwrap_or("default"));
    start(session, classes)
}

fn give_up(cause: &str) {
    if let Some(session) = Session::get() {
        let measurement = &session.measurement;
        measurement.annotate(None, Annotation::SOURCE, "");
        measurement.notice(&format!("CUDA was not measured: {cause}"));
        measurement.declare_incomplete("its use of CUDA was not measured");
    }
}

/// Subscribes to CUPTI and starts its recording. The error says why CUDA cannot be measured.
fn start(session: &'static Session, classes: Classes) -> Result<(), String> {
    if other_clients::is_present() {
        return Err(ANOTHER_CLIENT.to_owned());
    }
    let driver = Driver::open().ok_or("the driver is not called libcuda.so.1")?;
    let cupti = Cupti::open(Some(&driver)).map_err(|missing| missing.to_string())?;
    let subscription = Subscription::new::<CudaState>(cupti).map_err(|failure| {
        match failure.is_for_another_client() {
            true => ANOTHER_CLIENT.to_owned(),
            false => failure.to_string(),
        }
    })?;
    let cuda = CudaState::create(session, classes, driver, cupti, subscription);
    if let Err(failure) = cupti.start_recording::<CudaState>(classes) {
        cuda.client.release();
        cupti.stop_recording(classes);
        subscription.cancel();
        return Err(failure.to_string());
    }
    subscription.enable(|function| REPORTS_ALL.load(SeqCst) || cuda.needs(function));
    session.add_collector(cuda);
    Ok(())
}

/// CUPTI also calls these from within calls of ours.
impl BufferHandler for CudaState {
    fn lend() -> Option<NonNull<[u64]>> {
        nestable_shield(|| Self::get().and_then(|cuda| cuda.buffers.lend(cuda.clock())))?
    }

    fn take_back(
        used: NonNull<[u8]>,
        records: &mut dyn Iterator<Item = (usize, ActivityRecord)>,
        dropped: u64,
    ) {
        nestable_shield(|| {
            let cuda = Self::get()?;
            cuda.buffers
                .take_back(used, records, dropped, &cuda.regions)
        });
    }
}
