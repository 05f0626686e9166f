//! What every callback needs of its thread. In a shared library each thread-local variable costs a
//! call, so this is only one.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr;

use zescore_adapter::record::{Measurement, ThreadRecorder};

pub(crate) struct OwnedRecorder {
    /// The measurement that the recorder belongs to, which is another one in a forked child.
    pub measurement: *const Measurement,
    /// A recorder that was inherited through a fork must not be dropped.
    pub inner: ManuallyDrop<ThreadRecorder>,
}

/// The runtime's state of one thread. It has no destructor, so that it still serves calls from the
/// program's own destructors.
pub(crate) struct Local {
    /// The thread is in our code.
    pub is_inside: Cell<bool>,
    /// While the thread forks, this keeps the earlier value of `is_inside`.
    pub was_inside: Cell<bool>,
    /// The thread is in a subscriber's code, which ours has called.
    pub is_in_subscriber: Cell<bool>,
    /// The thread's end will put our exit handler first.
    pub is_watched: Cell<bool>,
    errno: Cell<*mut c_int>,
    pub recorder: RefCell<Option<OwnedRecorder>>,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            is_inside: Cell::new(false),
            was_inside: Cell::new(false),
            is_in_subscriber: Cell::new(false),
            is_watched: Cell::new(false),
            errno: Cell::new(ptr::null_mut()),
            recorder: RefCell::new(None),
        }
    };
}

impl Local {
    /// Gives the calling thread's state. Unlike with `LocalKey::with`, what the caller does with it
    /// is inlined.
    #[inline(always)]
    pub fn get() -> &'static Self {
        // SAFETY: it lasts as long as this thread, and being no `Sync` cannot reach another.
        unsafe { &*LOCAL.with(ptr::from_ref) }
    }

    #[inline(always)]
    pub fn errno(&self) -> &Cell<c_int> {
        // SAFETY: the address is that of this thread's `errno`, and a cell has its value's layout.
        unsafe {
            if self.errno.get().is_null() {
                self.errno.set(libc::__errno_location());
            }
            &*self.errno.get().cast()
        }
    }
}
