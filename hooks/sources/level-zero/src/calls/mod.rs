//! The callbacks. Every call is a region; the modules below hook those that mean more to us.

mod appends;
mod argument;
mod devices;
mod events;
mod extensions;
mod graphs;
mod hook;
mod hook_state;
mod kernels;
mod lists;
mod memory;
mod mutable;
mod observed;
mod replays;
mod transfers;
mod waits;

use std::ffi::{CStr, c_void};
use std::sync::LazyLock;

use level_zero_sys::*;
use libloading::os::unix::Library;
use zescore_adapter::config::Classes;
use zescore_runtime::light_shield;
use zescore_runtime::symbols::c_name;

use self::hook::{Call, Hooks};
use crate::driver;
use crate::names::{Index, NAMES};
use crate::regions::classify;
use crate::state::LevelZeroState;

/// The arguments of a traceable call.
trait Arguments: 'static {
    const INDEX: usize;
}

type TracerCallback = unsafe extern "C" fn(*mut c_void, ze_result_t, *mut c_void, *mut *mut c_void);

macro_rules! table {
    ($($name:ident: $arguments:ident, $registrar:literal;)*) => {
        $(impl Arguments for $arguments<'static> { const INDEX: usize = Index::$name as usize; })*

        const C_NAMES: &[&CStr] = &[$(c_name(concat!(stringify!($name), "\0"))),*];

        /// The sizes of each call's arguments.
        const SIZES: &[&[usize]] = &[$($arguments::SIZES),*];

        const CALLBACKS: &[(&CStr, TracerCallback, TracerCallback)] = &[$((
            $registrar,
            prologue::<{ Index::$name as usize }>,
            epilogue::<{ Index::$name as usize }>,
        )),*];
    };
}

traceable_calls!(table);

static HOOKS: LazyLock<Hooks> = LazyLock::new(|| {
    let mut hooks = Hooks::new(NAMES.len());
    appends::hook(&mut hooks);
    devices::hook(&mut hooks);
    events::hook(&mut hooks);
    extensions::hook(&mut hooks);
    graphs::hook(&mut hooks);
    kernels::hook(&mut hooks);
    lists::hook(&mut hooks);
    memory::hook(&mut hooks);
    mutable::hook(&mut hooks);
    replays::hook(&mut hooks);
    transfers::hook(&mut hooks);
    waits::hook(&mut hooks);
    hooks
});

type Registrar =
    unsafe extern "C" fn(zel_tracer_handle_t, zel_tracer_reg_t, TracerCallback) -> ze_result_t;

/// Whether the call with this index is recorded, or means something to us even if it is not.
pub fn is_needed(index: usize, classes: Classes) -> bool {
    HOOKS.get(index).is_some()
        || observed::is_always_observed(index)
        || classes.contains(classify(NAMES[index]).0)
}

pub fn is_known_to(layer: &Library, index: usize) -> bool {
    driver::has_symbol(layer, CALLBACKS[index].0)
}

/// Registers the callbacks of all calls that the layer knows. Those that are not needed bypass
/// it, until a subscriber wants them.
pub fn register(layer: &Library, tracer: zel_tracer_handle_t) {
    for &(name, prologue, epilogue) in CALLBACKS {
        // SAFETY: all registrars have this type.
        if let Some(registrar) = unsafe { driver::symbol::<Registrar>(layer, name) } {
            // SAFETY: the tracer is this layer's, and each callback is for that registrar's call.
            unsafe {
                registrar(tracer, ZEL_REGISTER_PROLOGUE, prologue);
                registrar(tracer, ZEL_REGISTER_EPILOGUE, epilogue);
            }
        }
    }
}

unsafe extern "C" fn prologue<const INDEX: usize>(
    arguments: *mut c_void,
    _: ze_result_t,
    _: *mut c_void,
    slot: *mut *mut c_void,
) {
    // SAFETY: the layer passes this call's arguments, and a slot that lasts until the epilogue.
    unsafe {
        *slot =
            match const { observed::is_always_observed(INDEX) } || zescore_callbacks::is_wanted() {
                true => observed::enter(INDEX, arguments),
                false => enter(INDEX, arguments),
            }
    };
}

unsafe extern "C" fn epilogue<const INDEX: usize>(
    arguments: *mut c_void,
    result: ze_result_t,
    _: *mut c_void,
    slot: *mut *mut c_void,
) {
    // SAFETY: as for the prologue, which has filled the slot.
    unsafe {
        match observed::is_observation(*slot) {
            true => observed::leave(INDEX, arguments, result, *slot),
            false => leave(INDEX, arguments, result, *slot),
        }
    };
}

/// Returns the state to be passed to [`leave`].
///
/// # Safety
/// `arguments` must point at the [`Arguments`] with this index.
#[inline(never)]
unsafe fn enter(index: usize, arguments: *mut c_void) -> *mut c_void {
    let state = light_shield(|| {
        let ze = LevelZeroState::get()?;
        let Some(hook) = HOOKS.get(index) else {
            // Apart from the rest, so that the compiler knows that there is no note.
            Call::new(ze, index).enter();
            return None;
        };
        // SAFETY: the caller's promise.
        let mut call = unsafe { Call::with_arguments(ze, index, arguments) };
        // SAFETY: the hook at an index is for the arguments with that index.
        let state = unsafe { hook.before(arguments, &mut call) };
        call.enter();
        Some(state)
    });
    state.flatten().unwrap_or_default()
}

/// # Safety
/// As for [`enter`], which must have given `state`.
#[inline(never)]
unsafe fn leave(index: usize, arguments: *mut c_void, result: ze_result_t, state: *mut c_void) {
    light_shield(|| {
        let ze = LevelZeroState::get()?;
        let Some(hook) = HOOKS.get(index) else {
            let mut call = Call::new(ze, index);
            call.result = result;
            call.leave();
            return None;
        };
        // SAFETY: the caller's promise.
        let mut call = unsafe { Call::with_arguments(ze, index, arguments) };
        call.result = result;
        // SAFETY: as in `enter`.
        unsafe { hook.after(arguments, &mut call, state) };
        // Runtimes ask for many extensions, and "no" is an answer rather than a failure.
        if index == Index::zeDriverGetExtensionFunctionAddress as usize {
            call.result = ZE_RESULT_SUCCESS;
        }
        call.leave();
        Some(())
    });
}
