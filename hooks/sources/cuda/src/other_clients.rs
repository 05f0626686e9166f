//! Hands CUPTI over to any other client, such as Score-P or PyTorch's profiler.
//!
//! CUPTI serves one client. A second subscriber is refused, and a second taker of buffers silently
//! gets the first one's. So the library interposes the functions with which a client begins, and
//! the program's own tool finds CUPTI free.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use zescore_runtime::symbols::{self, Address};
use zescore_runtime::{nestable_shield, shield};

use crate::state::CudaState;

static IS_PRESENT: AtomicBool = AtomicBool::new(false);

pub fn is_present() -> bool {
    IS_PRESENT.load(SeqCst)
}

/// Each of the functions takes at most four pointers.
type Begin = unsafe extern "C" fn(usize, usize, usize, usize) -> u32;

/// Exports functions that jump to [`begin`], with their caller and their name as more arguments.
macro_rules! export {
    ($($name:literal)*) => {
        pub const EXPORTS: &[&str] = &[$($name),*];
        $(zescore_runtime::interpose!($name, begin);)*
    };
}

export! {
    "cuptiSubscribe" "cuptiSubscribe_v2" "cuptiActivityRegisterCallbacks"
    "cuptiActivityRegisterTimestampCallback"
}

unsafe extern "C" fn begin(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    caller: Address,
    name: *const c_char,
) -> u32 {
    const NOT_INITIALIZED: u32 = 15;
    shield(release_cupti);
    // SAFETY: the name is one of ours, and terminated.
    let find = || symbols::next(unsafe { CStr::from_ptr(name) }, caller);
    // SAFETY: a function of this name has this type, and the arguments are the program's.
    let pass_on = |next| unsafe { std::mem::transmute::<Address, Begin>(next)(a, b, c, d) };
    nestable_shield(find)
        .flatten()
        .map_or(NOT_INITIALIZED, pass_on)
}

/// Releases CUPTI if the process is about to look up one of [`EXPORTS`], which is how some clients
/// begin.
pub fn observe_lookup(name: &CStr) {
    if EXPORTS
        .iter()
        .any(|ours| ours.as_bytes() == name.to_bytes())
    {
        shield(|| symbols::next(name, std::ptr::null_mut()).inspect(|_| release_cupti()));
    }
}

fn release_cupti() {
    IS_PRESENT.store(true, SeqCst);
    if let Some(cuda) = CudaState::get() {
        cuda.cede_cupti();
    }
}
