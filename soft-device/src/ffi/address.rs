//! Memory and functions that a program names for the device to use later.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// From this size on, a copy or fill leaves alone the pieces that are right already. Memory that
/// was never written then stays uncommitted, so a test can move more than the machine has.
const SPARSE: usize = 256 << 20;
const PIECE: usize = 64 << 10;

/// An address that the program keeps valid while a command that names it runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(pub(super) usize);

impl Address {
    /// The value of a kernel argument that the kernel takes as a pointer.
    pub fn from_argument(value: u64) -> Self {
        Self(value as usize)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    pub fn offset_from(self, base: Self) -> usize {
        self.0 - base.0
    }

    pub fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// Reads a value. `T` must be plain numbers.
    pub fn read<T: Copy>(self) -> T {
        // SAFETY: the program promises that the memory is valid.
        unsafe { self.pointer::<T>().read_unaligned() }
    }

    pub fn write<T: Copy>(self, value: T) {
        // SAFETY: the program promises that the memory is valid.
        unsafe { self.pointer::<T>().write_unaligned(value) }
    }

    pub fn to_vec(self, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        Self(bytes.as_mut_ptr().expose_provenance()).copy_from(self, size);
        bytes
    }

    pub fn increment(self) {
        // SAFETY: the program promises that the counter is valid and aligned.
        unsafe { AtomicU32::from_ptr(self.pointer()) }.fetch_add(1, SeqCst);
    }

    pub fn copy_from(self, source: Self, size: usize) {
        if size < SPARSE {
            return self.copy_piece(source, size, false);
        }
        for offset in (0..size).step_by(PIECE) {
            self.add(offset)
                .copy_piece(source.add(offset), PIECE.min(size - offset), true);
        }
    }

    pub fn fill(self, pattern: &[u8], size: usize) {
        let piece = pattern.repeat(PIECE.min(size).div_ceil(pattern.len()).max(1));
        let source = Self(piece.as_ptr().expose_provenance());
        for offset in (0..size).step_by(piece.len()) {
            self.add(offset)
                .copy_piece(source, piece.len().min(size - offset), size >= SPARSE);
        }
    }

    fn copy_piece(self, source: Self, size: usize, unless_equal: bool) {
        // SAFETY: the program promises that both ranges are valid. They may overlap.
        unsafe {
            if !unless_equal || libc::memcmp(self.pointer(), source.pointer(), size) != 0 {
                std::ptr::copy(source.pointer::<u8>(), self.pointer(), size);
            }
        }
    }
}

impl std::fmt::Debug for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

/// A function of the program, with its argument.
#[derive(Clone, Copy)]
pub struct Callback {
    pub(super) function: unsafe extern "C" fn(*mut c_void),
    pub(super) data: Address,
}

impl Callback {
    pub fn with(self, data: Address) -> Self {
        Self { data, ..self }
    }

    pub fn call(self) {
        // SAFETY: the program handed over the function to be called with this argument.
        unsafe { (self.function)(self.data.pointer()) }
    }
}

#[cfg(test)]
mod tests {
    use super::super::os::Mapping;
    use super::*;

    #[test]
    fn a_fill_repeats_its_pattern_across_pieces_and_stops_at_the_end() {
        let size = 3 * PIECE + 1;
        let memory = Mapping::new(size + 1, 0).unwrap();
        memory.base().fill(&[1, 2, 3], size);
        let expected: Vec<u8> = [1, 2, 3]
            .into_iter()
            .cycle()
            .take(size)
            .chain([0])
            .collect();
        assert_eq!(memory.base().to_vec(size + 1), expected);
    }

    #[test]
    fn a_sparse_copy_moves_what_differs() {
        let [to, from] = [(); 2].map(|()| Mapping::new(SPARSE + 1, 0).unwrap());
        to.base().write(7u8);
        from.base().add(SPARSE).write(9u8);
        to.base().copy_from(from.base(), SPARSE + 1);
        assert_eq!(
            [0, SPARSE].map(|offset| to.base().add(offset).read::<u8>()),
            [0, 9]
        );
    }
}
