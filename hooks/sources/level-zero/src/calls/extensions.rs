//! Functions that a program gets from `zeDriverGetExtensionFunctionAddress`.
//!
//! They bypass the tracing layer. For those that start device work, capture it, or make events with
//! timestamps, we hand out a wrapper that passes them off as their twin in the API proper.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use level_zero_sys::*;

use super::argument::Pointer;
use super::hook::Hooks;
use super::{Arguments, enter, leave};

struct Wrapper {
    name: &'static CStr,
    wrapper: *const (),
    real: &'static AtomicPtr<c_void>,
}

/// Each entry names a function, its twin's arguments, and its own under the twin's names.
macro_rules! wrappers {
    ($($name:literal as $twin:ident($($argument:ident: $type:ty),*);)*) => {[$({
        static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

        #[allow(non_snake_case)]
        unsafe extern "C" fn wrapper($(mut $argument: $type),*) -> ze_result_t {
            type Real = unsafe extern "C" fn($($type),*) -> ze_result_t;
            let index = <$twin<'static>>::INDEX;
            let mut twin = $twin { $($argument: &mut $argument,)* call: PhantomData };
            // SAFETY: the index is the twin's, and the real function is stored before the wrapper
            // is handed out.
            unsafe {
                let real = std::mem::transmute::<*mut c_void, Real>(REAL.load(SeqCst));
                let state = enter(index, (&raw mut twin).cast());
                let result = real($(*twin.$argument),*);
                leave(index, (&raw mut twin).cast(), result, state);
                result
            }
        }

        Wrapper { name: $name, wrapper: wrapper as *const (), real: &REAL }
    }),*]};
}

type List = ze_command_list_handle_t;
type Event = ze_event_handle_t;
type Next = *const c_void;

fn wrappers() -> impl IntoIterator<Item = Wrapper> {
    wrappers! {
        c"zexCommandListAppendMemoryCopyWithParameters" as ze_command_list_append_memory_copy_with_parameters_params_t(
            phCommandList: List, pdstptr: *mut c_void, psrcptr: *const c_void, psize: usize, ppNext: Next,
            pnumWaitEvents: u32, pphWaitEvents: *mut Event, phSignalEvent: Event);
        c"zexCommandListAppendMemoryFillWithParameters" as ze_command_list_append_memory_fill_with_parameters_params_t(
            phCommandList: List, pptr: *mut c_void, ppattern: *const c_void, ppattern_size: usize, psize: usize,
            ppNext: Next, phSignalEvent: Event, pnumWaitEvents: u32, pphWaitEvents: *mut Event);
        c"zeCommandListAppendHostFunction" as ze_command_list_append_host_function_params_t(
            phCommandList: List, ppfnHostFunction: ze_host_function_callback_t, ppUserData: *mut c_void,
            ppNext: Next, phSignalEvent: Event, pnumWaitEvents: u32, pphWaitEvents: *mut Event);
        c"zexCounterBasedEventCreate2" as ze_event_counter_based_create_params_t(
            phContext: ze_context_handle_t, phDevice: ze_device_handle_t,
            pdesc: *const ze_event_counter_based_desc_t, pphEvent: *mut Event);
        c"zeCommandListBeginGraphCaptureExp" as ze_command_list_begin_graph_capture_ext_params_t(
            phCommandList: List, ppNext: Next);
        c"zeCommandListBeginCaptureIntoGraphExp" as ze_command_list_begin_capture_into_graph_ext_params_t(
            phCommandList: List, phGraph: ze_graph_handle_t, ppNext: Next);
        c"zeCommandListEndGraphCaptureExp" as ze_command_list_end_graph_capture_ext_params_t(
            phCommandList: List, pphGraph: *mut ze_graph_handle_t, ppNext: Next);
        c"zeCommandListInstantiateGraphExp" as ze_graph_instantiate_ext_params_t(
            phGraph: ze_graph_handle_t, pphExecutableGraph: *mut ze_executable_graph_handle_t, ppNext: Next);
        c"zeCommandListAppendGraphExp" as ze_command_list_append_graph_ext_params_t(
            phCommandList: List, phGraph: ze_executable_graph_handle_t, ppNext: Next,
            phSignalEvent: Event, pnumWaitEvents: u32, pphWaitEvents: *mut Event);
        c"zeGraphDestroyExp" as ze_graph_destroy_ext_params_t(phGraph: ze_graph_handle_t);
        c"zeExecutableGraphDestroyExp" as ze_executable_graph_destroy_ext_params_t(
            phGraph: ze_executable_graph_handle_t);
    }
}

pub fn hook(hooks: &mut Hooks) {
    hooks.on_success::<ze_driver_get_extension_function_address_params_t>(|p, tool| {
        let real = p
            .pppFunctionAddress
            .value()
            .filter(|real| !real.is_null())?;
        // SAFETY: the driver has found a function by this name, so it is a terminated string.
        let name = unsafe { CStr::from_ptr(*p.pname) };
        if name == c"zexEventGetDeviceAddress" {
            tool.needs_plain_events.store(true, SeqCst);
        }
        let entry = wrappers().into_iter().find(|entry| entry.name == name)?;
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
