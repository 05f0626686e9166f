//! Functions that a program gets from `zeDriverGetExtensionFunctionAddress`.
//!
//! They bypass the tracing layer. For those that start device work, capture it, or make events with
//! timestamps, we hand out a wrapper that records them as the equivalent call of the core API. The
//! wrappers of other functions that take an event only take back the timestamps that we have added.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use level_zero_sys::*;
use zescore_runtime::shield;

use super::argument::Pointer;
use super::hook::Hooks;
use super::{Arguments, enter, leave};
use crate::state::LevelZeroState;

struct Wrapper {
    name: &'static CStr,
    wrapper: *const (),
    real: &'static AtomicPtr<c_void>,
}

/// Makes the wrapper of one function. Its `body` calls that function as `real`.
macro_rules! wrapper {
    ($name:literal, |$real:ident, $($argument:ident: $type:ty),*| $body:expr) => {{
        static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

        #[allow(non_snake_case, unused_mut)]
        unsafe extern "C" fn wrapper($(mut $argument: $type),*) -> ze_result_t {
            type Real = unsafe extern "C" fn($($type),*) -> ze_result_t;
            // SAFETY: the real function is stored before the wrapper is handed out.
            let $real = unsafe { std::mem::transmute::<*mut c_void, Real>(REAL.load(SeqCst)) };
            $body
        }

        Wrapper { name: $name, wrapper: wrapper as *const (), real: &REAL }
    }};
}

/// Each entry names a function, the arguments of its core equivalent, and its own arguments under
/// the equivalent's names.
macro_rules! as_core_calls {
    ($($name:literal as $core_call:ident($($argument:ident: $type:ty),*);)*) => {[$(
        wrapper!($name, |real, $($argument: $type),*| {
            let index = <$core_call<'static>>::INDEX;
            let mut core_call = $core_call { $($argument: &mut $argument,)* call: PhantomData };
            // SAFETY: the index is the core call's, and the arguments are the program's.
            unsafe {
                let state = enter(index, (&raw mut core_call).cast());
                let result = real($(*core_call.$argument),*);
                leave(index, (&raw mut core_call).cast(), result, state);
                result
            }
        })
    ),*]};
}

/// Each entry names a function, its arguments, and the one among them that is an event.
macro_rules! with_plain_events {
    ($($name:literal($($argument:ident: $type:ty),*) with $event:ident;)*) => {[$(
        wrapper!($name, |real, $($argument: $type),*| {
            shield(|| remove_added_timestamps(&mut $event));
            // SAFETY: the arguments are the program's.
            unsafe { real($($argument),*) }
        })
    ),*]};
}

type ListHandle = ze_command_list_handle_t;
type EventHandle = ze_event_handle_t;
type ExtensionChain = *const c_void;

fn wrappers() -> impl Iterator<Item = Wrapper> {
    let recorded = as_core_calls! {
        c"zexCommandListAppendMemoryCopyWithParameters" as ze_command_list_append_memory_copy_with_parameters_params_t(
            phCommandList: ListHandle, pdstptr: *mut c_void, psrcptr: *const c_void, psize: usize, ppNext: ExtensionChain,
            pnumWaitEvents: u32, pphWaitEvents: *mut EventHandle, phSignalEvent: EventHandle);
        c"zexCommandListAppendMemoryFillWithParameters" as ze_command_list_append_memory_fill_with_parameters_params_t(
            phCommandList: ListHandle, pptr: *mut c_void, ppattern: *const c_void, ppattern_size: usize, psize: usize,
            ppNext: ExtensionChain, phSignalEvent: EventHandle, pnumWaitEvents: u32, pphWaitEvents: *mut EventHandle);
        c"zeCommandListAppendHostFunction" as ze_command_list_append_host_function_params_t(
            phCommandList: ListHandle, ppfnHostFunction: ze_host_function_callback_t, ppUserData: *mut c_void,
            ppNext: ExtensionChain, phSignalEvent: EventHandle, pnumWaitEvents: u32, pphWaitEvents: *mut EventHandle);
        c"zexCounterBasedEventCreate2" as ze_event_counter_based_create_params_t(
            phContext: ze_context_handle_t, phDevice: ze_device_handle_t,
            pdesc: *const ze_event_counter_based_desc_t, pphEvent: *mut EventHandle);
        c"zeCommandListBeginGraphCaptureExp" as ze_command_list_begin_graph_capture_ext_params_t(
            phCommandList: ListHandle, ppNext: ExtensionChain);
        c"zeCommandListBeginCaptureIntoGraphExp" as ze_command_list_begin_capture_into_graph_ext_params_t(
            phCommandList: ListHandle, phGraph: ze_graph_handle_t, ppNext: ExtensionChain);
        c"zeCommandListEndGraphCaptureExp" as ze_command_list_end_graph_capture_ext_params_t(
            phCommandList: ListHandle, pphGraph: *mut ze_graph_handle_t, ppNext: ExtensionChain);
        c"zeCommandListInstantiateGraphExp" as ze_graph_instantiate_ext_params_t(
            phGraph: ze_graph_handle_t, pphExecutableGraph: *mut ze_executable_graph_handle_t, ppNext: ExtensionChain);
        c"zeCommandListAppendGraphExp" as ze_command_list_append_graph_ext_params_t(
            phCommandList: ListHandle, phGraph: ze_executable_graph_handle_t, ppNext: ExtensionChain,
            phSignalEvent: EventHandle, pnumWaitEvents: u32, pphWaitEvents: *mut EventHandle);
        c"zeGraphDestroyExp" as ze_graph_destroy_ext_params_t(phGraph: ze_graph_handle_t);
        c"zeExecutableGraphDestroyExp" as ze_executable_graph_destroy_ext_params_t(
            phGraph: ze_executable_graph_handle_t);
    };
    let unrecorded = with_plain_events! {
        c"zexEventGetDeviceAddress"(event: EventHandle, value: *mut u64, address: *mut u64) with event;
        c"zexCommandListAppendWaitOnMemory"(
            list: ListHandle, desc: *mut c_void, address: *mut c_void, value: u32, signal: EventHandle) with signal;
        c"zexCommandListAppendWaitOnMemory64"(
            list: ListHandle, desc: *mut c_void, address: *mut c_void, value: u64, signal: EventHandle) with signal;
    };
    recorded.into_iter().chain(unrecorded)
}

/// Puts an event into `handle` that is as the program has created it, as far as that is possible.
fn remove_added_timestamps(handle: &mut EventHandle) -> Option<()> {
    let ze = LevelZeroState::get()?;
    let event = ze.timer.resolve(handle)?;
    *handle = event.replace_by_plain_event(&ze.context(event.pool.as_ref()?.context))?;
    Some(())
}

pub fn hook(hooks: &mut Hooks) {
    hooks.on_success::<ze_driver_get_extension_function_address_params_t>(|p, ze| {
        let real = p
            .pppFunctionAddress
            .value()
            .filter(|real| !real.is_null())?;
        // SAFETY: the driver has found a function by this name, so it is a terminated string.
        let name = unsafe { CStr::from_ptr(*p.pname) };
        if name == c"zexEventGetDeviceAddress" {
            ze.needs_plain_events.store(true, SeqCst);
        }
        let entry = wrappers().find(|entry| entry.name == name)?;
        // A wrapper serves one driver, the first to be asked.
        let first = entry
            .real
            .compare_exchange(std::ptr::null_mut(), real, SeqCst, SeqCst);
        if first.is_ok() || first == Err(real) {
            // SAFETY: the driver has just written there.
            unsafe { p.pppFunctionAddress.write(entry.wrapper.cast_mut().cast()) };
        }
        Some(())
    });
}
