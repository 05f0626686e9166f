//! The functions that we call in the program's MPI library.

use std::ffi::{CStr, c_int};

use zescore_runtime::symbols::{self, Address};

use crate::abi::{Constants, MpiHandle};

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
    error_class = c"PMPI_Error_class"(c_int, *mut c_int);
    error_string = c"PMPI_Error_string"(c_int, *mut u8, *mut c_int);
    comm_rank = c"PMPI_Comm_rank"(MpiHandle, *mut c_int);
    comm_size = c"PMPI_Comm_size"(MpiHandle, *mut c_int);
    comm_test_inter = c"PMPI_Comm_test_inter"(MpiHandle, *mut c_int);
    comm_remote_size = c"PMPI_Comm_remote_size"(MpiHandle, *mut c_int);
    comm_group = c"PMPI_Comm_group"(MpiHandle, *mut MpiHandle);
    comm_remote_group = c"PMPI_Comm_remote_group"(MpiHandle, *mut MpiHandle);
    group_translate_ranks = c"PMPI_Group_translate_ranks"(MpiHandle, c_int, *const c_int, MpiHandle, *mut c_int);
    group_free = c"PMPI_Group_free"(*mut MpiHandle);
    type_size = c"PMPI_Type_size_x"(MpiHandle, *mut i64);
    comm_dup = c"PMPI_Comm_dup"(MpiHandle, *mut MpiHandle);
    comm_free = c"PMPI_Comm_free"(*mut MpiHandle);
    comm_set_errhandler = c"PMPI_Comm_set_errhandler"(MpiHandle, MpiHandle);
    comm_create_keyval = c"PMPI_Comm_create_keyval"(CopyAttribute, DeleteAttribute, *mut c_int, usize);
    comm_free_keyval = c"PMPI_Comm_free_keyval"(*mut c_int);
    comm_set_attr = c"PMPI_Comm_set_attr"(MpiHandle, c_int, usize);
    allgather = c"PMPI_Allgather"(*const u64, c_int, MpiHandle, *mut u64, c_int, MpiHandle, MpiHandle);
    ibarrier = c"PMPI_Ibarrier"(MpiHandle, *mut MpiHandle);
    send = c"PMPI_Send"(*const u64, c_int, MpiHandle, c_int, c_int, MpiHandle);
    iprobe = c"PMPI_Iprobe"(c_int, c_int, MpiHandle, *mut c_int, MpiHandle);
    recv = c"PMPI_Recv"(*mut u64, c_int, MpiHandle, c_int, c_int, MpiHandle, MpiHandle);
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

    /// The bytes of `count` elements. The type is not looked at without any, since it may be null then.
    #[inline]
    pub fn bytes(&self, count: i64, datatype: MpiHandle) -> u64 {
        let mut size = 0;
        if count > 0 && self.constants.is_datatype(datatype) {
            // SAFETY: the program has passed the type to MPI, and `size` is valid for writing.
            unsafe { (self.type_size)(datatype, &mut size) };
        }
        count.saturating_mul(size).try_into().unwrap_or(0)
    }

    /// The library's own words for the class of an error.
    pub fn error_name(&self, code: c_int) -> Option<String> {
        // `MPI_MAX_ERROR_STRING` is at most 512.
        let (mut class, mut text, mut length) = (0, [0; 1024], 0);
        // SAFETY: MPI has returned the code, and all three are valid for writing.
        unsafe {
            check((self.error_class)(code, &mut class)).ok()?;
            check((self.error_string)(class, text.as_mut_ptr(), &mut length)).ok()?;
        }
        Some(
            CStr::from_bytes_until_nul(&text)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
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
