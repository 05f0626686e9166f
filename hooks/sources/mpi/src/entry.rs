//! `MPI_Init`, `MPI_Comm_spawn` and their variants, under their names in C and Fortran.
//!
//! Open MPI's Fortran goes straight to `PMPI_Init`, so the C names are not enough. Plain `mpi_init`
//! is left out, because libraries of multi-precision integers have a function of that name.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use zescore_runtime::symbols::{self, Address};
use zescore_runtime::{Session, nestable_shield, shield};

use crate::rank::Starting;

/// Each of the functions takes at most four pointers or integers.
type Init = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;

const FAILURE: c_int = 1;

/// Exports functions that go to [`init`] and [`spawn`].
macro_rules! export {
    (init: $($init:literal)*; spawn: $($spawn:literal)*;) => {
        pub const EXPORTS: &[&str] = &[$($init,)* $($spawn),*];
        $(zescore_runtime::interpose!($init, init);)*
        $(zescore_runtime::precede!($spawn, spawn);)*
    };
}

export! {
    init: "MPI_Init" "mpi_init_" "mpi_init__" "MPI_INIT" "mpi_init_f08_"
        "MPI_Init_thread" "mpi_init_thread_" "mpi_init_thread__" "MPI_INIT_THREAD" "mpi_init_thread_f08_";
    spawn: "MPI_Comm_spawn" "mpi_comm_spawn_" "mpi_comm_spawn_f08_"
        "MPI_Comm_spawn_multiple" "mpi_comm_spawn_multiple_" "mpi_comm_spawn_multiple_f08_";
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

    // SAFETY: the name is one of ours, and terminated.
    let Some(next) = (unsafe { find(name, caller) }) else {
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

/// Notes that the program spawns workers. They are measured only if their launcher runs under
/// zescore.
unsafe extern "C" fn spawn(caller: Address, name: *const c_char) -> Address {
    extern "C" fn fail() -> c_int {
        FAILURE
    }
    shield(|| Session::get().map(|it| it.measurement.note_spawn()));
    // SAFETY: the name is one of ours, and terminated.
    unsafe { find(name, caller) }.unwrap_or(fail as Address)
}

unsafe fn find(name: *const c_char, caller: Address) -> Option<Address> {
    // SAFETY: the caller passes a terminated name.
    let name = unsafe { CStr::from_ptr(name) };
    nestable_shield(|| {
        let next = symbols::next(name, caller);
        if next.is_none() {
            eprintln!("zescore: the program calls {name:?}, but has no MPI library");
        }
        next
    })?
}
