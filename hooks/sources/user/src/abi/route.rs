//! Sends each exported name's calls either to us or to the program's real Score-P.
//!
//! An exported function is only a jump, like an entry of the dynamic linker's own table. So Score-P
//! finds registers and stack as the program has left them, however many arguments there are.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use zescore_runtime::{NextSymbol, NextSymbolCell};

/// Exports functions under C names: `"name" | "another" => function;`.
macro_rules! export {
    ($($($name:literal)|+ => $ours:expr;)*) => {
        $($($crate::abi::route::export!(@one $name, $ours);)+)*
    };
    (@one $name:expr, $ours:expr) => {
        const _: () = {
            use $crate::abi::route::Route;

            static ROUTE: Route = Route::new(concat!($name, "\0"), $ours as *mut _);

            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn exported() {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "lea r11, [rip + {route}]",
                    "jmp [r11]",
                    ".cfi_endproc",
                    route = sym ROUTE,
                )
            }
        };
    };
}
pub(super) use export;

#[repr(C)]
pub struct Route {
    /// Where the exported function jumps to. It has to be the first field.
    target: AtomicPtr<c_void>,
    ours: AtomicPtr<c_void>,
    next_symbol: NextSymbolCell,
}

impl Route {
    pub const fn new(terminated_name: &'static str, ours: *mut c_void) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(terminated_name.as_bytes()) else {
            panic!("the name is not terminated");
        };
        Self {
            target: AtomicPtr::new(first_call as *mut c_void),
            ours: AtomicPtr::new(ours),
            next_symbol: NextSymbolCell::new(name),
        }
    }

    /// Chooses the target. A handle can have only one owner, so any other library with this
    /// function gets it whole.
    extern "C" fn resolve(&self) -> *mut c_void {
        let target = match self.next_symbol.get() {
            NextSymbol::ScoreP(theirs) | NextSymbol::Other(theirs) => theirs,
            NextSymbol::None => self.ours.load(Relaxed),
        };
        self.target.store(target, Relaxed);
        target
    }
}

/// Resolves the [`Route`] in `r11` and follows it. Keeps all that the API passes arguments in: the
/// integer registers, `xmm0` for a metric's value, and `rax` for a variadic call.
#[unsafe(naked)]
unsafe extern "C" fn first_call() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 72",
        ".cfi_adjust_cfa_offset 72",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov [rsp + 48], rax",
        "movsd [rsp + 56], xmm0",
        "mov rdi, r11",
        "call {resolve}",
        "mov r11, rax",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "mov rdx, [rsp + 16]",
        "mov rcx, [rsp + 24]",
        "mov r8, [rsp + 32]",
        "mov r9, [rsp + 40]",
        "mov rax, [rsp + 48]",
        "movsd xmm0, [rsp + 56]",
        "add rsp, 72",
        ".cfi_adjust_cfa_offset -72",
        "jmp r11",
        ".cfi_endproc",
        resolve = sym Route::resolve,
    )
}
