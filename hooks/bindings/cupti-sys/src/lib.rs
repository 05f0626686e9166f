//! Declarations of the parts of CUPTI and of the CUDA driver that zescore uses.
//!
//! Nothing is linked: a user opens the libraries at run time and fills the tables of functions.
//! `scripts/generate_cupti.py` writes the files under `generated/`.

#![no_std]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

/// A call's parameters, which tell their version by their size.
pub trait Versioned {
    /// Gives parameters that are all zeros, but for their size.
    fn empty() -> Self;
}

/// Implements [`Versioned`]. The size runs to the end of the last field, without padding.
macro_rules! sized {
    ($name:ident, $last:ident) => {
        impl Versioned for $name {
            fn empty() -> Self {
                let zeros = Self::default();
                Self {
                    structSize: core::mem::offset_of!(Self, $last) + size_of_val(&zeros.$last),
                    ..zeros
                }
            }
        }
    };
}

/// Declares a table of functions, any of which a library may lack.
macro_rules! functions {
    ($table:ident: $($name:ident($($_parameter:ident: $argument:ty),*) -> $result:ty;)*) => {
        pub struct $table {
            $(pub $name: Option<unsafe extern "C" fn($($argument),*) -> $result>,)*
        }

        impl $table {
            /// # Safety
            /// `find` must give null, or the address of the function that it is asked for.
            pub unsafe fn load(find: impl Fn(&CStr) -> *mut c_void) -> Self {
                let find = |name: &str| find(CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or(c""));
                Self {
                    // SAFETY: the caller vouches for the address.
                    $($name: unsafe {
                        core::mem::transmute::<
                            *mut c_void,
                            Option<unsafe extern "C" fn($($argument),*) -> $result>,
                        >(find(concat!(stringify!($name), "\0")))
                    },)*
                }
            }
        }
    };
}

#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use core::ffi::*;

    use crate::Versioned;

    include!("generated/api.rs");
    include!("generated/streams.rs");
}

pub use generated::*;
