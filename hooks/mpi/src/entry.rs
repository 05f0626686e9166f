//! `MPI_Init` and `MPI_Init_thread`, under their names in C and Fortran.
//!
//! Open MPI's Fortran goes straight to `PMPI_Init`, so the C names are not enough. Plain `mpi_init`
//! is left out, because libraries of multi-precision integers have a function of that name.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use zescore_process::shield;

use crate::rank::Starting;
use zescore_process::symbols::{self, Address};

/// Each of the functions takes at most four pointers or integers.
type Init = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;

/// Exports functions that jump to [`init`], with their caller and their name as more arguments.
macro_rules! export {
    ($($name:literal)*) => {
        const NAMES: &[&str] = &[$($name),*];
        $(zescore_process::stand_in_front!($name, init);)*
    };
}

export! {
    "MPI_Init" "mpi_init_" "mpi_init__" "MPI_INIT" "mpi_init_f08_"
    "MPI_Init_thread" "mpi_init_thread_" "mpi_init_thread__" "MPI_INIT_THREAD" "mpi_init_thread_f08_"
}

unsafe extern "C" fn init(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    caller: Address,
    name: *const c_char,
) -> c_int {
    /// One binding may call another, and only the outermost counts.
    static INSIDE: AtomicBool = AtomicBool::new(false);
    const FAILURE: c_int = 1;

    // SAFETY: the name is one of ours, and terminated.
    let name = unsafe { CStr::from_ptr(name) };
    let find = || symbols::next(name, caller);
    let Some(next) = shield(find).unwrap_or_else(find) else {
        shield(|| eprintln!("zescore: the program calls {name:?}, but has no MPI library"));
        return FAILURE;
    };
    // SAFETY: a function of this name has this type, and the arguments are the program's.
    let pass_on = || unsafe { std::mem::transmute::<Address, Init>(next)(a, b, c, d) };
    if INSIDE.swap(true, SeqCst) {
        return pass_on();
    }
    let starting = shield(|| Starting::announce(next)).flatten();
    // Outside the shield, since a GPU-aware MPI starts Level Zero here.
    let result = pass_on();
    shield(|| starting.map(Starting::join));
    INSIDE.store(false, SeqCst);
    result
}

/// A program that asks `dlsym` for `MPI_Init` to learn whether it has an MPI must not find ours.
/// So if no library but ours defines `name`, this gives a `dlsym` that fails as it would have.
pub fn dlsym_that_hides(name: &CStr) -> Option<*mut c_void> {
    let is_ours = NAMES.iter().any(|ours| ours.as_bytes() == name.to_bytes());
    let is_only_ours = is_ours && shield(|| symbols::next(name, std::ptr::null_mut()))?.is_none();
    is_only_ours.then(symbols::failing_dlsym)
}
