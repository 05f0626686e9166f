//! The arguments of a call, whatever its function.

use std::ffi::c_int;

use smallvec::SmallVec;
use zescore_runtime::symbols::Address;

use crate::abi::{Constants, MpiHandle, StatusRoom};
use crate::function::Function;

/// No function of any binding has more arguments. All are integers or pointers.
pub const MOST_ARGUMENTS: usize = 14;

/// A call's first six registers, and the words on its stack. Those beyond its own mean nothing.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Words(pub [usize; MOST_ARGUMENTS]);

/// The two registers in which a function returns an integer or, as `MPI_Wtime` does, a `double`.
#[repr(C)]
pub struct Returned(usize, f64);

impl Returned {
    pub fn code(&self) -> c_int {
        self.0 as c_int
    }

    pub fn is_success(&self) -> bool {
        self.code() == 0
    }
}

impl Words {
    /// # Safety
    /// `function` takes these arguments.
    #[inline(always)]
    pub unsafe fn pass_to(&self, function: Address) -> Returned {
        type W = usize;
        // An error handler may throw an exception.
        type Any =
            unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> Returned;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = self.0;
        // SAFETY: the caller's promise. The C convention lets a function ignore further arguments.
        unsafe {
            std::mem::transmute::<Address, Any>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n)
        }
    }
}

/// The arguments of a call in C, by their positions.
///
/// What lies behind a pointer is read only where the standard says that the call reads it too, or
/// has written it. The program vouches for those, so the methods are safe for the right positions.
pub struct Arguments<'a> {
    pub words: &'a mut Words,
    function: &'static Function,
    pub abi: &'static Constants,
    /// These statuses take the place of `MPI_STATUS_IGNORE`.
    statuses: SmallVec<[StatusRoom; 8]>,
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `words` are those of the program's call of `function`, and are only read as its types.
    #[inline]
    pub unsafe fn new(
        words: &'a mut Words,
        function: &'static Function,
        abi: &'static Constants,
    ) -> Self {
        Self {
            words,
            function,
            abi,
            statuses: SmallVec::new(),
        }
    }

    #[inline]
    pub fn last(&self) -> usize {
        self.function.arguments - 1
    }

    #[inline]
    pub fn int(&self, at: usize) -> c_int {
        self.words.0[at] as c_int
    }

    #[inline]
    pub fn count(&self, at: usize) -> i64 {
        match self.function.has_large_counts {
            true => self.words.0[at] as i64,
            false => self.int(at).into(),
        }
    }

    #[inline]
    pub fn handle(&self, at: usize) -> MpiHandle {
        self.abi.handle(self.words.0[at])
    }

    pub fn is_in_place(&self, at: usize) -> bool {
        self.words.0[at] == self.abi.in_place
    }

    /// An element of an array of `int`, or with the index 0 an `int` that the call has written.
    #[inline]
    pub fn int_in(&self, at: usize, index: usize) -> c_int {
        // SAFETY: the promise of `new`.
        unsafe { (self.words.0[at] as *const c_int).add(index).read() }
    }

    pub fn count_in(&self, at: usize, index: usize) -> i64 {
        match self.function.has_large_counts {
            // SAFETY: the promise of `new`.
            true => unsafe { (self.words.0[at] as *const i64).add(index).read() },
            false => self.int_in(at, index).into(),
        }
    }

    /// An element of an array of handles. A null pointer, which MPI refuses, gives no valid one.
    #[inline]
    pub fn handle_in(&self, at: usize, index: usize) -> MpiHandle {
        match self.words.0[at] {
            0 => MpiHandle::default(),
            // SAFETY: the promise of `new`.
            array => unsafe { self.abi.handle_in(array, index) },
        }
    }

    /// Has the call fill in `count` statuses at its last argument, even if the program ignores them.
    /// From then on `self` must not move.
    #[inline(always)]
    pub fn ask_for_statuses(&mut self, count: usize) {
        let at = self.last();
        if self.words.0[at] == self.abi.status_ignore.0 {
            self.statuses.resize(count, StatusRoom::default());
            self.words.0[at] = self.statuses.as_mut_ptr() as usize;
        }
    }

    /// One of the statuses that were [asked for](Self::ask_for_statuses).
    #[inline]
    pub fn status(&self, index: usize) -> crate::abi::Status {
        // SAFETY: the call has succeeded, and so has written them.
        unsafe { self.abi.status_in(self.words.0[self.last()], index) }
    }
}
