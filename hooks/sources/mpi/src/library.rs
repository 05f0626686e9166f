//! The program's MPI library, in Open MPI's ABI or in MPICH's.

use std::ffi::{CStr, c_int};

use zescore_runtime::symbols::{self, Address};

/// An MPI handle: a pointer in Open MPI, and an `int` in MPICH. A register carries either, and
/// either can be written over a zero.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct MpiHandle(usize);

#[derive(Clone, Copy)]
pub struct Constants {
    pub comm_world: MpiHandle,
    pub comm_self: MpiHandle,
    pub byte: MpiHandle,
    pub errors_return: MpiHandle,
    pub status_ignore: MpiHandle,
}

impl Constants {
    /// The constants of MPICH, which Intel MPI, Cray MPICH and MVAPICH share.
    const MPICH: Self = Self {
        comm_world: MpiHandle(0x4400_0000),
        comm_self: MpiHandle(0x4400_0001),
        byte: MpiHandle(0x4c00_010d),
        errors_return: MpiHandle(0x5400_0001),
        status_ignore: MpiHandle(1),
    };

    /// Each ABI is known by a symbol that its `mpi.h` makes programs use. The version string would
    /// not do: a library that translates between ABIs shows that of the library behind it.
    fn of(library: Address) -> Option<Self> {
        let mpich = || symbols::beside(library, c"MPIR_Dup_fn").map(|_| Self::MPICH);
        Self::of_open_mpi(library).or_else(mpich)
    }

    fn of_open_mpi(library: Address) -> Option<Self> {
        let object = |name| {
            let own = symbols::beside(library, name)?;
            // The executable may hold a copy, which the library then uses too.
            Some(MpiHandle(symbols::global(name).unwrap_or(own) as usize))
        };
        Some(Self {
            comm_world: object(c"ompi_mpi_comm_world")?,
            comm_self: object(c"ompi_mpi_comm_self")?,
            byte: object(c"ompi_mpi_byte")?,
            errors_return: object(c"ompi_mpi_errors_return")?,
            status_ignore: MpiHandle(0),
        })
    }
}

/// A callback whose last argument tells MPI whether a communicator's duplicate gets an attribute.
pub type CopyAttribute =
    unsafe extern "C" fn(MpiHandle, c_int, usize, usize, usize, *mut c_int) -> c_int;
/// The callback for the deletion of an attribute, without the arguments that we do not read.
pub type DeleteAttribute = extern "C" fn() -> c_int;

macro_rules! functions {
    ($($field:ident = $name:literal ($($argument:ty),*);)*) => {
        #[derive(Clone, Copy)]
        pub struct MpiLibrary {
            pub constants: Constants,
            /// Open MPI's switch for yielding the processor in calls that find nothing to do. It
            /// returns the setting that it replaces.
            pub set_yielding: Option<unsafe extern "C" fn(bool) -> bool>,
            $(pub $field: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl MpiLibrary {
            /// The library that holds `address`, if we know its ABI and it has all of MPI 3.0.
            pub fn at(address: Address) -> Option<Self> {
                Some(Self {
                    constants: Constants::of(address)?,
                    // SAFETY: the function has had this type in every release.
                    set_yielding: unsafe { function(address, c"opal_progress_set_yield_when_idle") },
                    // SAFETY: the standard gives each function this type.
                    $($field: unsafe { function(address, $name) }?,)*
                })
            }
        }
    };
}

functions! {
    initialized = c"PMPI_Initialized"(*mut c_int);
    comm_rank = c"PMPI_Comm_rank"(MpiHandle, *mut c_int);
    comm_size = c"PMPI_Comm_size"(MpiHandle, *mut c_int);
    comm_dup = c"PMPI_Comm_dup"(MpiHandle, *mut MpiHandle);
    comm_free = c"PMPI_Comm_free"(*mut MpiHandle);
    comm_set_errhandler = c"PMPI_Comm_set_errhandler"(MpiHandle, MpiHandle);
    comm_create_keyval = c"PMPI_Comm_create_keyval"(CopyAttribute, DeleteAttribute, *mut c_int, usize);
    comm_free_keyval = c"PMPI_Comm_free_keyval"(*mut c_int);
    comm_set_attr = c"PMPI_Comm_set_attr"(MpiHandle, c_int, usize);
    allgather = c"PMPI_Allgather"(*const u64, c_int, MpiHandle, *mut u64, c_int, MpiHandle, MpiHandle);
    ibarrier = c"PMPI_Ibarrier"(MpiHandle, *mut MpiHandle);
    send = c"PMPI_Send"(*const u64, c_int, MpiHandle, c_int, c_int, MpiHandle);
    irecv = c"PMPI_Irecv"(*mut u64, c_int, MpiHandle, c_int, c_int, MpiHandle, *mut MpiHandle);
    test = c"PMPI_Test"(*mut MpiHandle, *mut c_int, MpiHandle);
}

/// # Safety
/// `F` is the type of the function `name`.
unsafe fn function<F>(library: Address, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    symbols::seen_from(library, name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// An MPI call has failed.
pub struct MpiError;

pub fn check(code: c_int) -> Result<(), MpiError> {
    if code == 0 { Ok(()) } else { Err(MpiError) }
}

/// A process's rank in `MPI_COMM_WORLD`, and the size of that.
#[derive(Clone, Copy)]
pub struct WorldRank {
    pub rank: u32,
    pub size: u32,
}

impl MpiLibrary {
    /// An address in the MPI library behind the function `init`. Serial stubs have none.
    pub fn behind(init: Address) -> Option<Address> {
        // Unlike `PMPI_Init`, no tool stands in front of this.
        symbols::next(c"PMPI_Comm_rank", init)
    }

    pub fn is_initialized(&self) -> bool {
        let mut flag = 0;
        // SAFETY: this may be called at any time, and `flag` is valid for writing.
        unsafe { (self.initialized)(&mut flag) };
        flag != 0
    }

    /// Gives this process's rank, or `None` if `MPI_Init` has not started this library.
    pub fn world(&self) -> Option<WorldRank> {
        self.is_initialized().then(|| {
            let (mut rank, mut size) = (0, 0);
            // SAFETY: MPI is running, and both are valid for writing.
            unsafe {
                (self.comm_rank)(self.constants.comm_world, &mut rank);
                (self.comm_size)(self.constants.comm_world, &mut size);
            }
            let (rank, size) = (rank.cast_unsigned(), size.cast_unsigned());
            WorldRank { rank, size }
        })
    }
}
