//! Makes a handle of an archive one of a rank other than 0, as in a parallel program.
//!
//! Such a handle writes only the files of its own locations. With the POSIX substrate its one
//! collective operation is to learn whether rank 0 has made the folders, which it has by then.

use std::ffi::c_void;

use otf2_sys::*;

type Context = *mut OTF2_CollectiveContext;
type Data = *mut c_void;

pub(super) static SECONDARY: OTF2_CollectiveCallbacks = OTF2_CollectiveCallbacks {
    otf2_release: None,
    otf2_get_size: Some(answer::<2>),
    otf2_get_rank: Some(answer::<1>),
    otf2_create_local_comm: None,
    otf2_free_local_comm: None,
    otf2_barrier: Some(barrier),
    otf2_bcast: Some(broadcast_success),
    otf2_gather: Some(gather),
    otf2_gatherv: Some(gatherv),
    otf2_scatter: Some(gather),
    otf2_scatterv: Some(scatterv),
};

unsafe extern "C" fn answer<const N: u32>(_: Data, _: Context, out: *mut u32) -> OTF2_CallbackCode {
    // SAFETY: libotf2 passes the place for the answer.
    unsafe { *out = N };
    OTF2_CALLBACK_SUCCESS
}

unsafe extern "C" fn broadcast_success(
    _: Data,
    _: Context,
    out: Data,
    count: u32,
    kind: OTF2_Type,
    _root: u32,
) -> OTF2_CallbackCode {
    if (count, kind) != (1, OTF2_TYPE_INT64) {
        return OTF2_CALLBACK_ERROR;
    }
    // SAFETY: `out` has room for one value of that kind.
    unsafe { *out.cast::<i64>() = OTF2_SUCCESS.into() };
    OTF2_CALLBACK_SUCCESS
}

/// Defines the callbacks that libotf2 requires and never calls.
macro_rules! unused {
    ($($name:ident($($parameter:ty),*);)*) => {$(
        extern "C" fn $name(_: Data, _: Context, $(_: $parameter),*) -> OTF2_CallbackCode {
            OTF2_CALLBACK_ERROR
        }
    )*};
}

unused! {
    barrier();
    gather(*const c_void, Data, u32, OTF2_Type, u32);
    gatherv(*const c_void, u32, Data, *const u32, OTF2_Type, u32);
    scatterv(*const c_void, *const u32, Data, u32, OTF2_Type, u32);
}
