//! Declarations of the Level Zero 1.17 API, its driver tables and its tracing layer, and of the
//! metrics and the part of Sysman that zescore uses.
//!
//! Nothing is linked: a user opens the loader at run time and calls through the `ze_pfn*_t`
//! pointer types. `scripts/generate_level_zero.py` writes the files under `generated/`.

#![no_std]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

/// Declares an opaque handle that can be compared, hashed and sent to another thread.
macro_rules! handle {
    ($name:ident) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub *mut c_void);

        impl $name {
            pub const NULL: Self = Self(core::ptr::null_mut());

            pub fn is_null(self) -> bool {
                self.0.is_null()
            }
        }

        impl From<$name> for usize {
            fn from(handle: $name) -> Self {
                handle.0.addr()
            }
        }

        // SAFETY: a handle only names an object of the driver, for every thread alike.
        unsafe impl Send for $name {}
        // SAFETY: a handle is a plain value, which no shared reference can change.
        unsafe impl Sync for $name {}
    };
}

/// Declares what a callback gets: the arguments of a traced call, which a prologue may change.
macro_rules! arguments {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        #[repr(C)]
        pub struct $name<'call> {
            $(pub $field: &'call mut $type,)*
            pub call: core::marker::PhantomData<&'call ()>,
        }

        impl $name<'_> {
            /// The size of each argument, in bytes.
            pub const SIZES: &'static [usize] = &[$(size_of::<$type>()),*];
        }
    };
}

#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use core::ffi::*;

    include!("generated/api.rs");
    include!("generated/calls.rs");
}

pub use generated::*;
