//! The stubs to which the program's imports of MPI are bound.
//!
//! Each import has a stub of its own, since two objects may mean different libraries by one name: a
//! serial stand-in, and a real MPI. At its first call a stub finds where the import would have led.
//! From then on it jumps either straight there, or to [`measure`].

use std::ffi::{CStr, CString, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_runtime::linker::{self, Import};
use zescore_runtime::symbols::{self, Address};
use zescore_runtime::{Session, library_at, nestable_shield, shield, tool};

use crate::arguments::{Returned, Words};
use crate::call::Callee;
use crate::function;
use crate::library::MpiLibrary;

/// mpi4py takes 600 stubs, and a Fortran binding 150.
const STUBS: usize = 16_384;
/// A stub is a `mov` and a `jmp`.
const STUB_BYTES: usize = 11;

struct Stub {
    symbol: CString,
    callee: Callee,
    /// An address in the object that has the import.
    user: AtomicPtr<c_void>,
    /// Where the import would have led, if that is known.
    next: AtomicPtr<c_void>,
}

static ALL: [OnceLock<Box<Stub>>; STUBS] = [const { OnceLock::new() }; STUBS];
/// Where each stub jumps to, or 0 before its first call.
static TARGETS: [AtomicUsize; STUBS] = [const { AtomicUsize::new(0) }; STUBS];

/// The stubs lie one behind the other. Each puts its number into `r11`, which no call preserves.
#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".set number, 0",
        ".rept {count}",
        "mov r11d, offset number",
        ".byte 0xe9",
        ".long 2f - . - 4",
        ".set number, number + 1",
        ".endr",
        "2:",
        "lea r10, [rip + {targets}]",
        "mov r10, [r10 + 8 * r11]",
        "test r10, r10",
        "jz 3f",
        "jmp r10",
        "3:",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r11, r11",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov edi, r11d",
        "call {resolve}",
        ".irp register, r11, r11, rax, r9, r8, rcx, rdx, rsi, rdi",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "jmp 2b",
        ".cfi_endproc",
        count = const STUBS,
        targets = sym TARGETS,
        resolve = sym resolve,
    )
}

/// Puts the arguments from the stack and from the registers into one [`Words`], for [`measure`].
#[unsafe(naked)]
unsafe extern "C" fn gather() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        ".rept 8",
        "push qword ptr [rsp + 72]",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov edi, r11d",
        "mov rsi, rsp",
        "call {measure}",
        "add rsp, 120",
        ".cfi_adjust_cfa_offset -120",
        "ret",
        ".cfi_endproc",
        measure = sym measure,
    )
}

fn stub(number: usize) -> &'static Stub {
    ALL[number]
        .get()
        .expect("only stubs that are filled in are handed out")
}

unsafe extern "C-unwind" fn measure(number: usize, words: &mut Words) -> Returned {
    let stub = stub(number);
    // SAFETY: the stub stands for this function, and the program has called it with these words.
    unsafe { stub.callee.call(stub.next.load(Acquire), words) }
}

extern "C" fn resolve(number: usize) {
    let stub = stub(number);
    let Some((next, is_measured)) = nestable_shield(|| stub.resolve()).flatten() else {
        // This is what the dynamic linker would have done.
        eprintln!(
            "symbol lookup error: undefined symbol: {}",
            stub.symbol.to_string_lossy()
        );
        // SAFETY: the call has no preconditions.
        unsafe { libc::_exit(127) }
    };
    stub.next.store(next, Release);
    let target = if is_measured { gather as Address } else { next };
    TARGETS[number].store(target.expose_provenance(), Release);
}

impl Stub {
    /// Gives where the import would have led, and whether its calls are to be measured.
    fn resolve(&self) -> Option<(Address, bool)> {
        let (name, user) = (&*self.symbol, self.user.load(Relaxed));
        // An executable's own address of a function may be the very import that has led here.
        let global = || symbols::global(name).filter(|&it| library_at(it) != library_at(user));
        let bound = Some(self.next.load(Relaxed)).filter(|it| !it.is_null());
        let next = bound
            .or_else(global)
            .or_else(|| symbols::next(name, user))?;
        let is_real = MpiLibrary::behind(next).is_some();
        Some((
            next,
            is_real && self.callee.matters() && !is_measured_by_scorep(next),
        ))
    }
}

/// Whether Score-P wraps this MPI, from a library of its own or from within the executable. It also
/// measures the clocks' offsets then, and they correct our events too.
fn is_measured_by_scorep(function: Address) -> bool {
    let is_scoreps = |address: Address| {
        let library = library_at(address).unwrap_or_default();
        library
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes()
            .starts_with(b"libscorep")
    };
    let is_in_executable = linker::objects(|it| it.holds(function.addr()))[0];
    is_in_executable || is_scoreps(function) || symbols::global(c"MPI_Init").is_some_and(is_scoreps)
}

/// Gives the stub for `symbol` as `file` knows it, if that is a function of MPI.
fn stub_for(file: &CStr, symbol: &CStr, user: Address, next: Option<Address>) -> Option<Address> {
    /// An object that is loaded again gets the stubs that it had.
    static NUMBERS: Mutex<Option<HashMap<(CString, CString), usize>>> = Mutex::new(None);
    let (index, binding) = function::identify(symbol.to_bytes())?;
    let callee = Callee::of(index, binding)?;
    let number = {
        let numbers = &mut *NUMBERS.lock();
        let numbers = numbers.get_or_insert_default();
        let count = numbers.len();
        *numbers
            .entry((file.to_owned(), symbol.to_owned()))
            .or_insert(count)
    };
    let Some(slot) = ALL.get(number) else {
        let cause = "it has too many imports of MPI, so some of its calls are missing";
        Session::get()?.measurement.declare_incomplete(cause);
        return None;
    };
    let stub = slot.get_or_init(|| {
        Box::new(Stub {
            symbol: symbol.to_owned(),
            callee,
            user: AtomicPtr::default(),
            next: AtomicPtr::default(),
        })
    });
    stub.user.store(user, Relaxed);
    stub.next.store(next.unwrap_or_default(), Release);
    TARGETS[number].store(0, Release);
    Some((stubs as Address).wrapping_byte_add(number * STUB_BYTES))
}

/// No symbol is looked up here, since that could run constructors ahead of their turn.
pub fn redirect_import(import: &Import) -> Option<Address> {
    let object = import.object();
    // A lazy import still points into its own object, and a weak one without a definition is null.
    let target = Some(import.target()).filter(|it| !it.is_null())?;
    let next = Some(target).filter(|it| !object.holds(it.addr()));
    stub_for(object.file(), import.name(), import.slot(), next)
}

/// Gives a `dlsym` that answers with a stub, as for Julia's calls and Python's `ctypes`.
///
/// # Safety
/// `library` is what the process hands to `dlsym`.
pub unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<Address> {
    let find = || {
        function::identify(name.to_bytes())?;
        // SAFETY: the caller's promise.
        let next = unsafe { symbols::in_library(library, name) }?;
        let file = CString::new(format!("{next:?}")).ok()?;
        stub_for(&file, name, next, Some(next))
    };
    shield(find)?.map(tool::answer)
}
