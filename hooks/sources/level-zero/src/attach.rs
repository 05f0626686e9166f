//! Puts our tracer on the tracing layer while the loader is still setting itself up.
//!
//! `zelTracerCreate` works only after an init call, and a tool that makes that call itself takes
//! it away from the program, flags and all. So we wait for the loader to ask the layer for its
//! table, and ask the layer for the same.

use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use level_zero_sys::*;
use libloading::os::unix::Library;
use zescore_level_zero_setup::{ENABLE, TRACING_LAYER, classes};
use zescore_runtime::{Session, linker, shield};

use crate::{bypass, calls, counters, driver, metrics_user};

const TRACER_TABLE: &CStr = c"zelGetTracerApiProcAddrTable";

static LOADER_STARTED: AtomicBool = AtomicBool::new(false);

/// Attaches when the loader sets its layer up. Gives a `dlsym` to answer in place of the real one, if
/// the lookup is for a table of the layer's or for the activation of metrics.
///
/// # Safety
/// `library` is what the process hands to `dlsym`.
pub unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    if name == c"zeGetGlobalProcAddrTable" {
        LOADER_STARTED.store(true, Relaxed);
        shield(counters::prepare_driver);
    } else if name == TRACER_TABLE {
        // SAFETY: the handle is the caller's, and so is never closed here.
        let library = ManuallyDrop::new(unsafe { Library::from_raw(library) });
        // A static stub asks the loader for the same table.
        shield(|| is_layer(&library).then(|| driver::ATTACHED.get_or_init(|| attach(&library))));
    }
    // SAFETY: the caller's promise.
    unsafe { own_dlsym(library, name) }
}

unsafe fn own_dlsym(library: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    unsafe extern "C" fn answer(library: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: the name is the one that was looked at before.
        let name = unsafe { CStr::from_ptr(name) };
        shield(|| bypass::replacement_for(library, name))
            .flatten()
            .unwrap_or_default()
    }
    // The special handles mean something else to a `dlsym` of ours.
    let is_special = library.is_null() || library == libc::RTLD_NEXT;
    if is_special || !(name.to_bytes().ends_with(b"ProcAddrTable") || name == metrics_user::NAME) {
        return None;
    }
    shield(|| {
        // SAFETY: the handle is the caller's, and so is never closed here.
        let opened = ManuallyDrop::new(unsafe { Library::from_raw(library) });
        if name == metrics_user::NAME {
            return metrics_user::dlsym_for(&opened);
        }
        (driver::has_symbol(&opened, TRACER_TABLE) && is_layer(&opened)).then_some(())?;
        bypass::replacement_for(library, name).map(|_| answer as *mut c_void)
    })?
}

/// Tells the user if a loader has run without us.
pub fn explain_gaps() {
    let cause = match () {
        _ if driver::is_attached() => return,
        _ if LOADER_STARTED.load(Relaxed) => {
            "the Level Zero loader did not load libze_tracing_layer.so.1; install it beside libze_loader.so.1"
        }
        _ if has_loader_in_another_namespace() => {
            "the program has opened the Level Zero loader with dlmopen, where zescore cannot follow"
        }
        _ => return,
    };
    Session::get().inspect(|session| give_up(session, cause));
}

fn has_loader_in_another_namespace() -> bool {
    const LOADER: &str = "libze_loader.";
    let is_here = || linker::objects(|it| it.file().to_string_lossy().contains(LOADER));
    let maps = || std::fs::read("/proc/self/maps").unwrap_or_default();
    linker::has_other_namespaces()
        && !is_here().contains(&true)
        && String::from_utf8_lossy(&maps()).contains(LOADER)
}

fn is_layer(library: &Library) -> bool {
    !driver::has_symbol(library, c"zeLoaderInit")
}

fn attach(layer: &Library) {
    if let Some(session) = Session::get()
        && let Err(cause) = trace(session, layer)
    {
        give_up(session, &cause);
    }
}

fn give_up(session: &Session, cause: &str) {
    static SAID: Once = Once::new();
    let message = format!("nothing was measured: {cause}");
    SAID.call_once(|| match session.journal_folder() {
        Some(_) => {
            session.measurement.notice(&message);
            (session.measurement).declare_incomplete("its use of Level Zero was not measured");
        }
        None => log::error!("{message}"),
    });
}

fn trace(session: &Session, layer: &Library) -> Result<(), String> {
    let classes = classes().map_err(|error| error.to_string())?;
    session.note_setting(ENABLE, &classes.spelled());
    if std::env::var_os(TRACING_LAYER).is_none_or(|value| value != "1") {
        return Err(format!(
            "{TRACING_LAYER} was not 1 when Level Zero started; set it"
        ));
    }
    driver::open()?;
    let refused = |call: &str| format!("the Level Zero tracing layer refused {call}");
    let table = tracer_table(layer).ok_or_else(|| refused("every API version"))?;

    let desc = zel_tracer_desc_t {
        stype: ZEL_STRUCTURE_TYPE_TRACER_DESC,
        pNext: std::ptr::null(),
        // No callback looks at it, but the layer refuses null.
        pUserData: std::ptr::dangling_mut(),
    };
    let mut tracer = zel_tracer_handle_t::NULL;
    // SAFETY: both pointers are valid for the call.
    let created = table
        .pfnCreate
        .map(|create| unsafe { create(&desc, &mut tracer) });
    if created != Some(ZE_RESULT_SUCCESS) {
        return Err(refused("zelTracerCreate"));
    }
    calls::register(layer, tracer);
    // SAFETY: the tracer is the layer's own.
    match unsafe { table.pfnSetEnabled.map(|enable| enable(tracer, 1)) } {
        Some(ZE_RESULT_SUCCESS) => Ok(()),
        _ => Err(refused("zelTracerSetEnabled")),
    }
}

/// Asks for the table in each API version, since old layers refuse a version below their own and
/// new ones a version above it.
fn tracer_table(layer: &Library) -> Option<zel_tracer_dditable_t> {
    // SAFETY: that is the type that the API declares for the name.
    let get =
        unsafe { driver::symbol::<zel_pfnGetTracerApiProcAddrTable_t>(layer, TRACER_TABLE) }??;
    (ZE_API_VERSION_1_0..=ZE_API_VERSION_CURRENT).find_map(|version| {
        let mut table = zel_tracer_dditable_t::default();
        // SAFETY: the table is valid for writing, and has had one layout in all versions.
        (unsafe { get(version, &mut table) } == ZE_RESULT_SUCCESS).then_some(table)
    })
}
