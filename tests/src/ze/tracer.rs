//! A tracer of the program's own, beside zescore's.

use std::ffi::c_void;

use super::symbol;
use super::sys::*;

/// Registers a prologue and an epilogue for a function, named without its `ze`. Either may be null.
pub fn trace(function: &str, callbacks: [*const c_void; 2]) {
    type Create = extern "C" fn(&zel_tracer_desc_t, &mut zel_tracer_handle_t) -> ze_result_t;
    type Register =
        extern "C" fn(zel_tracer_handle_t, zel_tracer_reg_t, *const c_void) -> ze_result_t;
    type Enable = extern "C" fn(zel_tracer_handle_t, u8) -> ze_result_t;

    let desc = zel_tracer_desc_t {
        stype: ZEL_STRUCTURE_TYPE_TRACER_DESC,
        pNext: std::ptr::null(),
        pUserData: std::ptr::dangling_mut(),
    };
    // SAFETY: these are the functions' types.
    let (create, register, enable) = unsafe {
        (
            symbol::<Create>("zelTracerCreate"),
            symbol::<Register>(&format!("zelTracer{function}RegisterCallback")),
            symbol::<Enable>("zelTracerSetEnabled"),
        )
    };
    let mut tracer = zel_tracer_handle_t::NULL;
    let results = [
        create(&desc, &mut tracer),
        register(tracer, ZEL_REGISTER_PROLOGUE, callbacks[0]),
        register(tracer, ZEL_REGISTER_EPILOGUE, callbacks[1]),
        enable(tracer, 1),
    ];
    assert_eq!(results, [ZE_RESULT_SUCCESS; 4]);
}
