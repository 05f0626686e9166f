//! Extension functions that take an event, to whose pool zescore may have added timestamps.

use std::ffi::{CStr, c_void};

use zescore_tests::ze::EventKind::Plain;
use zescore_tests::ze::*;
use zescore_tests::{US, cases, ze_get};

use crate::support::{pairs, verify_on_card};

fn look_up(gpu: Gpu, name: &CStr) -> *mut c_void {
    ze_get!(DriverGetExtensionFunctionAddress(gpu.driver, name.as_ptr()))
}

fn address_of(gpu: Gpu, event: Event) -> u64 {
    type Function = extern "C" fn(sys::ze_event_handle_t, &mut u64, &mut u64) -> sys::ze_result_t;
    let function = look_up(gpu, c"zexEventGetDeviceAddress");
    // SAFETY: this is the function's type.
    let function = unsafe { std::mem::transmute::<*mut c_void, Function>(function) };
    let (mut value, mut address) = (0, 0);
    assert_eq!(function(event.handle, &mut value, &mut address), 0);
    address
}

/// Has `list` wait until `flag` is 1, and then signal `event`.
fn wait_on_memory(gpu: Gpu, list: List, flag: Memory, event: Event) {
    type Function = extern "C" fn(
        sys::ze_command_list_handle_t,
        &[u32; 2],
        *mut c_void,
        u32,
        sys::ze_event_handle_t,
    ) -> sys::ze_result_t;
    const UNTIL_EQUAL: [u32; 2] = [1, 0];
    let function = look_up(gpu, c"zexCommandListAppendWaitOnMemory");
    // SAFETY: this is the function's type.
    let function = unsafe { std::mem::transmute::<*mut c_void, Function>(function) };
    let result = function(list.0, &UNTIL_EQUAL, flag.address(), 1, event.handle);
    assert_eq!(result, 0);
}

/// What has happened to an event before the program first looks a function up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Past {
    Nothing,
    SignalledByTheHost,
    SignalledByAKernel,
    SignalledAndReset,
}

#[test]
fn an_event_from_before_the_lookup_has_an_address_and_keeps_its_state() {
    use Past::*;
    let pasts = [
        Nothing,
        SignalledByTheHost,
        SignalledByAKernel,
        SignalledAndReset,
    ];
    verify_on_card(cases(pasts, |past| {
        let gpu = Gpu::open();
        let (kernel, event) = (gpu.kernel("work").lasting(100 * US), gpu.event(Plain));
        let (list, neighbour) = (gpu.immediate(OUT_OF_ORDER), gpu.event(Plain));
        match past {
            Nothing => {}
            SignalledByTheHost => event.signal(),
            SignalledByAKernel | SignalledAndReset => {
                list.launch(kernel, event);
                event.wait();
            }
        }
        if past == SignalledAndReset {
            event.reset();
        }
        let address = address_of(gpu, event);
        let is_signalled = matches!(past, SignalledByTheHost | SignalledByAKernel);
        assert_eq!(event.is_signalled(), is_signalled);
        event.reset();
        list.launch(kernel, event);
        event.wait();
        assert_eq!(address_of(gpu, event), address);
        assert_ne!(address_of(gpu, neighbour), address);
        event.destroy();
    }));
}

/// A pool that is created after the lookup gets no timestamps.
#[test]
fn the_program_asks_for_the_address_of_an_event_that_is_in_use() {
    verify_on_card(cases([false, true], |is_recorded| {
        let gpu = Gpu::open();
        look_up(gpu, c"zexEventGetDeviceAddress");
        let list = match is_recorded {
            true => gpu.regular(OUT_OF_ORDER),
            false => gpu.immediate(OUT_OF_ORDER),
        };
        let event = gpu.event(Plain);
        list.launch(gpu.kernel("work"), event);
        assert_ne!(address_of(gpu, event), 0);
        if is_recorded {
            gpu.queue(OUT_OF_ORDER).run(list.close());
        }
        event.wait();
    }));
}

/// An in-order immediate list converts the event, for which a regular list would then wait for ever
/// if it had timestamps.
#[test]
fn a_wait_on_memory_signals_an_event_for_another_list() {
    let kinds = pairs([IN_ORDER, OUT_OF_ORDER], [false, true]);
    verify_on_card(cases(kinds, |(style, was_used)| {
        let gpu = Gpu::open();
        let (kernel, event) = (gpu.kernel("work").lasting(100 * US), gpu.event(Plain));
        let (list, flag) = (gpu.immediate(style), gpu.host_memory(4));
        if was_used {
            list.launch(kernel, event);
            event.wait();
            event.reset();
        }
        flag.write(0u32);
        wait_on_memory(gpu, list, flag, event);
        let second = gpu.regular(OUT_OF_ORDER);
        second.launch(kernel, after([event]));
        flag.write(1u32);
        gpu.queue(OUT_OF_ORDER).run(second.close());
        assert!(event.is_signalled());
    }));
}
