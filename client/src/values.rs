//! The header's enums. Later libraries add values, so a `match` on one needs a `_` arm.

use std::ffi::CStr;
use std::fmt;

macro_rules! values {
    ($($(#[$doc:meta])* $type:ident { $($(#[$about:meta])* $name:ident = $value:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(pub u32);

        impl $type {
            $($(#[$about])* pub const $name: Self = Self($value);)*

            /// The value's name in the header, without the prefix.
            pub fn name(self) -> &'static CStr {
                let name = match self {
                    $(Self::$name => concat!(stringify!($name), "\0"),)*
                    _ => "UNKNOWN\0",
                };
                CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default()
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str(&self.name().to_string_lossy())
            }
        }
    )*};
}

values! {
    /// A kind of record. Each variant of [`crate::Record`] names its domains and phases.
    Domain {
        /// Every domain at once, for enabling and disabling only.
        ALL = 0,
        DEVICE_CREATED = 1,
        DEVICE_DESTROYED = 2,
        CONTEXT_CREATED = 3,
        CONTEXT_DESTROYED = 4,
        QUEUE_CREATED = 5,
        QUEUE_DESTROYED = 6,
        MODULE_LOADED = 7,
        MODULE_UNLOADED = 8,
        KERNEL_CREATED = 9,
        KERNEL_DESTROYED = 10,
        OPERATION_APPENDED = 11,
        OPERATION_DISPATCHED = 12,
        OPERATION_COMPLETED = 13,
        HOST_SYNCHRONIZED = 14,
        DRIVER_CALL = 15,
        THREAD_STARTED = 16,
        THREAD_ENDED = 17,
        WARNING = 18,
    }

    Phase {
        /// The record comes on the calling thread, before the driver gets the call.
        ENTER = 1,
        /// The record comes on the thread of the `ENTER`, after the driver has returned.
        EXIT = 2,
        /// The only phase of its domain.
        INSTANT = 3,
    }

    Cause {
        CALL = 1,
        /// The object is new to this subscriber, though no call has just created it.
        FOUND = 2,
        /// The program has not destroyed the object, but its context or the process is going.
        ABANDONED = 3,
    }

    QueueKind { COMMAND_QUEUE = 1, IN_ORDER_LIST = 2, OUT_OF_ORDER_LIST = 3, CUDA_STREAM = 4 }

    OperationKind { KERNEL = 1, COPY = 2, FILL = 3, BARRIER = 4, OTHER = 5 }

    Direction {
        NONE = 0,
        HOST_TO_DEVICE = 1,
        DEVICE_TO_HOST = 2,
        DEVICE_TO_DEVICE = 3,
        HOST_TO_HOST = 4,
    }

    ListKind {
        /// The operation is dispatched at once.
        IMMEDIATE = 1,
        /// The operation is kept for later runs, by a regular list or by a graph that is being
        /// captured.
        RECORDING = 2,
    }

    Outcome { TIMED = 1, LOST = 2 }

    WaitKind { EVENT = 1, FENCE = 2, COMMAND_QUEUE = 3, COMMAND_LIST = 4, DEVICE = 5 }

    /// The result of one of the library's functions. An `Err` never holds `OK`.
    Status {
        OK = 0,
        BAD_ARGUMENT = 1,
        BAD_DOMAIN = 2,
        BAD_SUBSCRIBER = 3,
        NOT_LOADED = 4,
        TOO_LATE = 5,
        IN_CALLBACK = 6,
        INTERNAL = 7,
    }
}

impl Status {
    pub fn message(self) -> &'static CStr {
        match self {
            Self::OK => c"no error",
            Self::BAD_ARGUMENT => c"a pointer that is needed is null",
            Self::BAD_DOMAIN => c"this libzescore.so has no such domain",
            Self::BAD_SUBSCRIBER => c"this process has no such subscriber",
            Self::NOT_LOADED => {
                c"libzescore.so does not come before the C library: \
                use `zescore run`, put it into LD_PRELOAD, or link the program itself to it"
            }
            Self::TOO_LATE => c"the measurement has begun, or the process is exiting",
            Self::IN_CALLBACK => c"that cannot be done from a callback",
            Self::INTERNAL => c"zescore met an internal error",
            _ => c"an unknown status",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message().to_string_lossy())
    }
}

impl std::error::Error for Status {}
