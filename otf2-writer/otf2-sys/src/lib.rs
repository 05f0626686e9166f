//! Declarations of the part of OTF2 that reads and writes archives, linked to the real library.
//!
//! They are those of OTF2 3.0, which every later 3.x keeps; [`LIBRARY_VERSION`] tells which one is
//! linked. From 3.2 on, its further kinds of event are declared too.
//! `scripts/generate_otf2.py` writes the files under `generated/`.

#![no_std]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

/// Major and minor version of the linked library: at least `(3, 0)`.
pub const LIBRARY_VERSION: (u32, u32) = include!(concat!(env!("OUT_DIR"), "/version.rs"));

/// The role of a region that runs on an accelerator, if the linked library knows it.
pub const REGION_ROLE_KERNEL: Option<OTF2_RegionRole> = match LIBRARY_VERSION {
    (3, 0) => None,
    _ => Some(40),
};

#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use core::ffi::*;

    include!("generated/api.rs");
    include!("generated/definitions.rs");
    #[cfg(not(otf2_3_2))]
    include!("generated/events_3_0.rs");
    #[cfg(otf2_3_2)]
    include!("generated/events_3_2.rs");
}

pub use generated::*;
