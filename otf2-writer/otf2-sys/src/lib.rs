//! Declarations of the part of OTF2 that reads and writes archives, linked to the real library.
//!
//! They are those of OTF2 3.0, which every later 3.x keeps; [`LIBRARY_VERSION`] tells which one is
//! linked. From 3.2 on, its further kinds of event are declared too.
//! `scripts/generate_otf2.py` writes the files under `generated/`.

#![no_std]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

use core::ffi::{c_char, c_int, c_void};
use core::marker::{PhantomData, PhantomPinned};

/// Major and minor version of the linked library: at least `(3, 0)`.
pub const LIBRARY_VERSION: (u32, u32) = include!(concat!(env!("OUT_DIR"), "/version.rs"));

/// The role of a region that runs on an accelerator, if the linked library knows it.
pub const REGION_ROLE_KERNEL: Option<OTF2_RegionRole> = match LIBRARY_VERSION {
    (3, 0) => None,
    _ => Some(40),
};

/// Declares a type that is only ever met behind a pointer.
macro_rules! opaque {
    ($name:ident) => {
        #[repr(C)]
        pub struct $name {
            _data: [u8; 0],
            _foreign: PhantomData<(*mut u8, PhantomPinned)>,
        }
    };
}

/// Declares a C struct or union whose default is all zeros.
macro_rules! record {
    ($keyword:ident $name:ident $fields:tt) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub $keyword $name $fields

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the fields are numbers and nullable pointers.
                unsafe { core::mem::zeroed() }
            }
        }
    };
}

include!("generated/types.rs");
include!("generated/constants.rs");
include!("generated/functions.rs");
include!("generated/definitions.rs");
#[cfg(not(otf2_3_2))]
include!("generated/events_3_0.rs");
#[cfg(otf2_3_2)]
include!("generated/events_3_2.rs");
