//! Makes way for any other client of CUPTI, such as Score-P or PyTorch's profiler.
//!
//! CUPTI serves one client. A second subscriber is refused, and a second taker of buffers silently
//! gets the first one's. So the library stands in front of the functions with which a client
//! begins, and the program's own tool finds CUPTI free.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use zescore_runtime::symbols::{self, Address};
use zescore_runtime::{nestable_shield, shield};

use crate::tool::Tool;

static HAS_COME: AtomicBool = AtomicBool::new(false);

pub fn has_come() -> bool {
    HAS_COME.load(SeqCst)
}

/// Each of the functions takes at most four pointers.
type Begin = unsafe extern "C" fn(usize, usize, usize, usize) -> u32;

/// Exports functions that jump to [`begin`], with their caller and their name as more arguments.
macro_rules! export {
    ($($name:literal)*) => {
        pub const EXPORTS: &[&str] = &[$($name),*];
        $(zescore_runtime::stand_in_front!($name, begin);)*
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
    shield(make_way);
    // SAFETY: the name is one of ours, and terminated.
    let find = || symbols::next(unsafe { CStr::from_ptr(name) }, caller);
    // SAFETY: a function of this name has this type, and the arguments are the program's.
    let pass_on = |next| unsafe { std::mem::transmute::<Address, Begin>(next)(a, b, c, d) };
    nestable_shield(find)
        .flatten()
        .map_or(NOT_INITIALIZED, pass_on)
}

/// To be called before the process looks up `name`, which is how some clients begin.
pub fn observe_lookup(name: &CStr) {
    if EXPORTS
        .iter()
        .any(|ours| ours.as_bytes() == name.to_bytes())
    {
        shield(|| symbols::next(name, std::ptr::null_mut()).inspect(|_| make_way()));
    }
}

fn make_way() {
    HAS_COME.store(true, SeqCst);
    if let Some(tool) = Tool::get() {
        tool.stand_back();
    }
}
