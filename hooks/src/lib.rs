//! `libzescore.so`, which a measured program preloads.
//!
//! It does next to nothing until the program first uses a device API. The process's side of the
//! work is in `zescore-process`, and each API has a crate of its own.

mod lookup;
mod scorep;

use zescore_process::shield;
// Linked for the functions that it exports.
use zescore_user as _;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = constructor;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = destructor;

extern "C" fn constructor() {
    shield(|| {
        zescore_process::load();
        zescore_level_zero::load();
        zescore_cuda::load();
        zescore_callbacks::load(zescore_callbacks::Sources {
            show_all_calls: zescore_level_zero::end_bypass,
            take_stock,
        });
        zescore_scorep::load();
        zescore_sycl::load();
    });
}

extern "C" fn destructor() {
    shield(|| {
        take_stock();
        zescore_cuda::unload();
        zescore_process::unload();
    });
}

fn take_stock() {
    zescore_level_zero::take_stock();
    zescore_sycl::take_stock();
}
