//! Takes the calls that we have no callback for past the tracing layer.
//!
//! Once any tracer is enabled, the layer costs some 100 ns on every call, whether that tracer wants
//! the call or not. The loader has the layer fill in its tables of functions, and we watch that.
//! For a call that is of no use to us we put in a jump to what the layer would have called, and
//! point that back at the layer as soon as anybody else creates a tracer, or subscribes to all
//! calls.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use level_zero_sys::*;
use libloading::os::unix::Library;
use zescore_runtime::{Session, nestable_shield, shield};

use crate::names::{Index, NAMES};
use crate::{calls, driver};

type Address = *mut c_void;
type Getter = unsafe extern "C" fn(ze_api_version_t, *mut Address) -> ze_result_t;
type AtomicAddresses<const N: usize> = [AtomicPtr<c_void>; N];

const fn addresses<const N: usize>() -> AtomicAddresses<N> {
    [const { AtomicPtr::new(null_mut()) }; N]
}

/// Where each call's jump leads.
static TARGETS: AtomicAddresses<{ NAMES.len() }> = addresses();
/// The layer's function for each call.
static TRACED: AtomicAddresses<{ NAMES.len() }> = addresses();
static LAYER: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static CREATE_TRACER: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static HAS_OTHER_TRACERS: AtomicBool = AtomicBool::new(false);

macro_rules! jumps {
    ($($name:ident: $arguments:ident, $registrar:literal;)*) => {
        const JUMPS: &[unsafe extern "C" fn()] = &[$(jump::<{ Index::$name as usize }>),*];
    };
}
traceable_calls!(jumps);

#[unsafe(naked)]
unsafe extern "C" fn jump<const CALL: usize>() {
    std::arch::naked_asm!("jmp [rip + {} + 8 * {}]", sym TARGETS, const CALL)
}

macro_rules! tables {
    ($($getter:ident: $($call:ident)*;)*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        enum TableIndex { $($getter),* }

        /// The name of each table's getter, our getter, and the calls in the table.
        const TABLES: &[(&str, Getter, &[&str])] = &[$(
            (stringify!($getter), get_table::<{ TableIndex::$getter as usize }>, &[$(stringify!($call)),*])
        ),*];
    };
}
function_tables!(tables);

/// What the process is to get in place of the layer's function `name`, if anything.
pub fn replacement_for(layer: Address, name: &CStr) -> Option<Address> {
    let name = name.to_str().ok()?;
    let ours = match name {
        "zelGetTracerApiProcAddrTable" => get_tracer_table,
        _ => TABLES.iter().find(|table| table.0 == name)?.1,
    };
    let first = LAYER.compare_exchange(null_mut(), layer, SeqCst, SeqCst);
    let is_ours = first.is_ok() || first == Err(layer);
    (is_ours && getter(name).is_some()).then_some(ours as Address)
}

fn with_layer<R>(look: impl FnOnce(&Library) -> R) -> R {
    // SAFETY: the handle is the loader's, and so is never closed here.
    look(&std::mem::ManuallyDrop::new(unsafe {
        Library::from_raw(LAYER.load(SeqCst))
    }))
}

fn getter(name: &str) -> Option<Getter> {
    let name = std::ffi::CString::new(name).ok()?;
    // SAFETY: all getters of tables have this type.
    with_layer(|layer| unsafe { driver::symbol(layer, &name) })
}

unsafe extern "C" fn get_table<const TABLE: usize>(
    version: ze_api_version_t,
    table: *mut Address,
) -> ze_result_t {
    // SAFETY: these are the loader's arguments.
    unsafe { fill(TABLES[TABLE].0, TABLES[TABLE].2, version, table) }
}

unsafe fn fill(
    name: &str,
    calls: &[&str],
    version: ze_api_version_t,
    table: *mut Address,
) -> ze_result_t {
    let Some(get) = nestable_shield(|| getter(name)).flatten() else {
        return ZE_RESULT_ERROR_UNINITIALIZED;
    };
    let unwanted = shield(|| unwanted(calls))
        .flatten()
        .filter(|_| !table.is_null());
    let unwanted = unwanted.unwrap_or_default().into_iter();
    // SAFETY: the layer knows these calls, so its loader's table has their entries.
    unsafe {
        let below: Vec<_> = unwanted
            .map(|(position, call)| (position, call, *table.add(position)))
            .collect();
        let result = get(version, table);
        for (position, call, below) in below {
            let (traced, jump) = (*table.add(position), JUMPS[call] as Address);
            if traced != below && !below.is_null() && below != jump {
                TRACED[call].store(traced, SeqCst);
                TARGETS[call].store(below, SeqCst);
                *table.add(position) = jump;
            }
        }
        end_if_others_trace();
        result
    }
}

/// The position in the table and the index of those `calls` that the layer traces and we do not
/// need.
fn unwanted(calls: &[&str]) -> Option<Vec<(usize, usize)>> {
    let classes = Session::get().and(zescore_level_zero_setup::classes().ok())?;
    let index = |name| NAMES.iter().position(|known| *known == name);
    let calls = calls.iter().enumerate();
    let calls = calls.filter_map(|(position, &name)| Some((position, index(name)?)));
    let is_traced = |call| with_layer(|layer| calls::is_known_to(layer, call));
    Some(
        calls
            .filter(|&(_, call)| !calls::is_needed(call, classes) && is_traced(call))
            .collect(),
    )
}

/// Wraps the layer's getter, to notice when anybody else creates a tracer. Ours is made through a
/// table that we get from the layer directly.
unsafe extern "C" fn get_tracer_table(
    version: ze_api_version_t,
    table: *mut Address,
) -> ze_result_t {
    const NAME: &str = "zelGetTracerApiProcAddrTable";
    let Some(get) = nestable_shield(|| getter(NAME)).flatten() else {
        return ZE_RESULT_ERROR_UNINITIALIZED;
    };
    // SAFETY: these are the loader's arguments, and the table starts with the creating function.
    unsafe {
        let result = get(version, table);
        if result == ZE_RESULT_SUCCESS && !(*table).is_null() {
            CREATE_TRACER.store(table.replace(create_tracer as Address), SeqCst);
        }
        result
    }
}

unsafe extern "C" fn create_tracer(desc: Address, tracer: Address) -> ze_result_t {
    type Create = unsafe extern "C" fn(Address, Address) -> ze_result_t;
    end_bypass();
    // SAFETY: that is the function that this one has replaced.
    unsafe { std::mem::transmute::<Address, Create>(CREATE_TRACER.load(SeqCst))(desc, tracer) }
}

/// From now on, all calls go through the layer.
pub fn end_bypass() {
    if !HAS_OTHER_TRACERS.swap(true, SeqCst) {
        end_if_others_trace();
    }
}

fn end_if_others_trace() {
    if HAS_OTHER_TRACERS.load(SeqCst) {
        for (target, traced) in TARGETS.iter().zip(&TRACED) {
            target.store(traced.load(SeqCst), SeqCst);
        }
    }
}
