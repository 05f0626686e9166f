//! The program's MPI library, in Open MPI's ABI or in MPICH's.

use std::ffi::{CStr, c_int};

use zescore_runtime::symbols::{self, Address};

/// A pointer in Open MPI, an `int` in MPICH. A register carries either, and either can be written
/// over a zero.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Handle(usize);

#[derive(Clone, Copy)]
pub struct Constants {
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub byte: Handle,
    pub errors_return: Handle,
    pub status_ignore: Handle,
}

impl Constants {
    /// Also those of Intel MPI, Cray MPICH and MVAPICH.
    const MPICH: Self = Self {
        comm_world: Handle(0x4400_0000),
        comm_self: Handle(0x4400_0001),
        byte: Handle(0x4c00_010d),
        errors_return: Handle(0x5400_0001),
        status_ignore: Handle(1),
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
            Some(Handle(symbols::global(name).unwrap_or(own) as usize))
        };
        Some(Self {
            comm_world: object(c"ompi_mpi_comm_world")?,
            comm_self: object(c"ompi_mpi_comm_self")?,
            byte: object(c"ompi_mpi_byte")?,
            errors_return: object(c"ompi_mpi_errors_return")?,
            status_ignore: Handle(0),
        })
    }
}

/// Says in its last argument whether a communicator's duplicate gets an attribute too.
pub type CopyAttribute =
    unsafe extern "C" fn(Handle, c_int, usize, usize, usize, *mut c_int) -> c_int;
/// Its arguments are left out.
pub type DeleteAttribute = extern "C" fn() -> c_int;

macro_rules! functions {
    ($($field:ident = $name:literal ($($argument:ty),*);)*) => {
        #[derive(Clone, Copy)]
        pub struct Library {
            pub constants: Constants,
            /// Open MPI's switch for yielding the processor in calls that find nothing to do. It
            /// returns the setting that it replaces.
            pub set_yielding: Option<unsafe extern "C" fn(bool) -> bool>,
            $(pub $field: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Library {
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
    comm_rank = c"PMPI_Comm_rank"(Handle, *mut c_int);
    comm_size = c"PMPI_Comm_size"(Handle, *mut c_int);
    comm_dup = c"PMPI_Comm_dup"(Handle, *mut Handle);
    comm_free = c"PMPI_Comm_free"(*mut Handle);
    comm_set_errhandler = c"PMPI_Comm_set_errhandler"(Handle, Handle);
    comm_create_keyval = c"PMPI_Comm_create_keyval"(CopyAttribute, DeleteAttribute, *mut c_int, usize);
    comm_free_keyval = c"PMPI_Comm_free_keyval"(*mut c_int);
    comm_set_attr = c"PMPI_Comm_set_attr"(Handle, c_int, usize);
    allgather = c"PMPI_Allgather"(*const u64, c_int, Handle, *mut u64, c_int, Handle, Handle);
    ibarrier = c"PMPI_Ibarrier"(Handle, *mut Handle);
    send = c"PMPI_Send"(*const u64, c_int, Handle, c_int, c_int, Handle);
    irecv = c"PMPI_Irecv"(*mut u64, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    test = c"PMPI_Test"(*mut Handle, *mut c_int, Handle);
}

/// # Safety
/// `F` is the type of the function `name`.
unsafe fn function<F>(library: Address, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    symbols::seen_from(library, name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// An MPI call has failed.
pub struct Failed;

pub fn check(code: c_int) -> Result<(), Failed> {
    if code == 0 { Ok(()) } else { Err(Failed) }
}

/// A rank's place in `MPI_COMM_WORLD`.
#[derive(Clone, Copy)]
pub struct Place {
    pub rank: u32,
    pub size: u32,
}

impl Library {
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

    /// For right after `MPI_Init`; `None` if that has not started this library.
    pub fn place(&self) -> Option<Place> {
        self.is_initialized().then(|| {
            let (mut rank, mut size) = (0, 0);
            // SAFETY: MPI is running, and both are valid for writing.
            unsafe {
                (self.comm_rank)(self.constants.comm_world, &mut rank);
                (self.comm_size)(self.constants.comm_world, &mut size);
            }
            let (rank, size) = (rank.cast_unsigned(), size.cast_unsigned());
            Place { rank, size }
        })
    }
}
