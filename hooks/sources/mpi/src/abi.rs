//! What differs between Open MPI's ABI and MPICH's, which Intel MPI, Cray MPICH and MVAPICH share.

use std::ffi::c_int;

use zescore_runtime::symbols::{self, Address};

/// An MPI handle: a pointer in Open MPI, and an `int` in MPICH. A register carries either, and
/// either can be written over a zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct MpiHandle(pub usize);

#[derive(Clone, Copy)]
pub struct Constants {
    is_mpich: bool,
    pub comm_world: MpiHandle,
    pub comm_self: MpiHandle,
    pub comm_null: MpiHandle,
    datatype_null: MpiHandle,
    pub byte: MpiHandle,
    pub errors_return: MpiHandle,
    /// `MPI_STATUSES_IGNORE` has the same value.
    pub status_ignore: MpiHandle,
    pub in_place: usize,
    /// `MPI_ROOT`, which the root of a collective operation passes on an intercommunicator.
    pub root: c_int,
    pub proc_null: c_int,
}

/// Room for an `MPI_Status` of either ABI.
pub type StatusRoom = [u64; 3];

/// What an `MPI_Status` says.
pub struct Status {
    /// The source is negative if there was no message.
    pub source: c_int,
    pub tag: c_int,
    pub bytes: u64,
    pub is_cancelled: bool,
    /// This counts only after a call on several requests has failed.
    pub has_failed: bool,
}

impl Constants {
    const MPICH: Self = Self {
        is_mpich: true,
        comm_world: MpiHandle(0x4400_0000),
        comm_self: MpiHandle(0x4400_0001),
        comm_null: MpiHandle(0x0400_0000),
        datatype_null: MpiHandle(0x0c00_0000),
        byte: MpiHandle(0x4c00_010d),
        errors_return: MpiHandle(0x5400_0001),
        status_ignore: MpiHandle(1),
        in_place: usize::MAX,
        root: -3,
        proc_null: -1,
    };

    /// Each ABI is known by a symbol that its `mpi.h` makes programs use. The version string would
    /// not do: a library that translates between ABIs shows that of the library behind it.
    pub fn of(library: Address) -> Option<Self> {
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
            is_mpich: false,
            comm_world: object(c"ompi_mpi_comm_world")?,
            comm_self: object(c"ompi_mpi_comm_self")?,
            comm_null: object(c"ompi_mpi_comm_null")?,
            datatype_null: object(c"ompi_mpi_datatype_null")?,
            byte: object(c"ompi_mpi_byte")?,
            errors_return: object(c"ompi_mpi_errors_return")?,
            status_ignore: MpiHandle(0),
            in_place: 1,
            root: -4,
            proc_null: -2,
        })
    }

    /// Whether MPI can be asked about a datatype without calling an error handler.
    #[inline]
    pub fn is_datatype(&self, handle: MpiHandle) -> bool {
        const KIND_IN_MPICH: usize = 0x3c00_0000;
        let is_of_its_kind = !self.is_mpich || handle.0 & KIND_IN_MPICH == self.datatype_null.0;
        is_of_its_kind && handle.0 != 0 && handle != self.datatype_null
    }

    /// The handle in an argument's register, whose upper half an `int` leaves undefined.
    #[inline]
    pub fn handle(&self, register: usize) -> MpiHandle {
        MpiHandle(if self.is_mpich {
            register as u32 as usize
        } else {
            register
        })
    }

    /// # Safety
    /// `array` is the address of more than `index` handles.
    #[inline]
    pub unsafe fn handle_in(&self, array: usize, index: usize) -> MpiHandle {
        // SAFETY: the caller's promise.
        MpiHandle(unsafe {
            match self.is_mpich {
                true => (array as *const u32).add(index).read() as usize,
                false => (array as *const usize).add(index).read(),
            }
        })
    }

    /// # Safety
    /// `array` is the address of more than `index` statuses.
    #[inline]
    pub unsafe fn status_in(&self, array: usize, index: usize) -> Status {
        let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        if self.is_mpich {
            // SAFETY: the caller's promise.
            let [low, high, source, tag, error] =
                unsafe { (array as *const [u32; 5]).add(index).read() };
            Status {
                source: source.cast_signed(),
                tag: tag.cast_signed(),
                bytes: wide(low, high >> 1),
                is_cancelled: high & 1 != 0,
                has_failed: error != 0,
            }
        } else {
            // SAFETY: the caller's promise.
            let [source, tag, error, cancelled, low, high] =
                unsafe { (array as *const [u32; 6]).add(index).read() };
            Status {
                source: source.cast_signed(),
                tag: tag.cast_signed(),
                bytes: wide(low, high),
                is_cancelled: cancelled != 0,
                has_failed: error != 0,
            }
        }
    }
}
