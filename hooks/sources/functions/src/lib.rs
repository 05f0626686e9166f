//! Records the program's own functions, through the hooks that `-finstrument-functions` calls.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed, Ordering::SeqCst};

use zescore_adapter::record::RegionRef;
use zescore_runtime::symbols::{Address, Next};
use zescore_runtime::{
    NextSymbol, NextSymbolCell, Session, Setup, Source, functions, is_inside, light_shield, linker,
};

type CompilerHook = unsafe extern "C" fn(*mut c_void, *mut c_void);

pub static SOURCE: Source = Source {
    load,
    on_import: Some((ENTER_HOOK, expect_calls)),
    ..Source::new(&Setup::new("Functions", "COMPILER"))
};

const ENTER_HOOK: &CStr = c"__cyg_profile_func_enter";
static ENTER_NEXT: NextSymbolCell = NextSymbolCell::new(ENTER_HOOK);
static EXIT_NEXT: NextSymbolCell = NextSymbolCell::new(c"__cyg_profile_func_exit");

static IS_LOADED: AtomicBool = AtomicBool::new(false);
static EXPECTS_CALLS: AtomicBool = AtomicBool::new(false);

fn load() {
    IS_LOADED.store(true, SeqCst);
    if EXPECTS_CALLS.load(SeqCst) {
        expect_calls();
    }
}

/// Begins the measurement for instrumented code that has been loaded. Its first call may be in an
/// allocator or a signal handler, where no thread can be started.
fn expect_calls() {
    EXPECTS_CALLS.store(true, SeqCst);
    let hidden = [ENTER_NEXT.get(), EXIT_NEXT.get()];
    if IS_LOADED.load(SeqCst) && !matches!(hidden[0], NextSymbol::ScoreP(_)) {
        Session::unless_forked();
    }
}

/// The C library's `pthread_setcanceltype`, once the program has called it. From then on a thread may
/// be cancelled at any instruction, and our code cannot be unwound from there.
static SET_CANCEL_TYPE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

zescore_runtime::precede!("pthread_setcanceltype", note_cancel_type);

extern "C" fn note_cancel_type() -> Address {
    static NEXT: Next = Next::new("pthread_setcanceltype\0");
    SET_CANCEL_TYPE.store(NEXT.address(), SeqCst);
    NEXT.address()
}

/// Exports a hook, which defers cancellation before it enters any Rust code if it has to.
macro_rules! export {
    ($name:ident => $hook:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "cmp qword ptr [rip + {set_type}], 0",
                "je {hook}",
                "sub rsp, 24",
                ".cfi_adjust_cfa_offset 24",
                "mov [rsp], rdi",
                "mov [rsp + 8], rsi",
                "xor edi, edi",
                "lea rsi, [rsp + 16]",
                "call qword ptr [rip + {set_type}]",
                "mov rdi, [rsp]",
                "mov rsi, [rsp + 8]",
                "call {hook}",
                "mov edi, [rsp + 16]",
                "lea rsi, [rsp + 16]",
                "call qword ptr [rip + {set_type}]",
                "add rsp, 24",
                ".cfi_adjust_cfa_offset -24",
                "ret",
                ".cfi_endproc",
                set_type = sym SET_CANCEL_TYPE,
                hook = sym $hook,
            )
        }
    };
}

export!(__cyg_profile_func_enter => enter);
export!(__cyg_profile_func_exit => exit);

unsafe extern "C" fn enter(function: *mut c_void, caller: *mut c_void) {
    // SAFETY: these are the compiler's arguments.
    if unsafe { pass_on(&ENTER_NEXT, function, caller) } {
        with_region(function, |session, region| {
            session.on_thread(|thread| thread.enter_function(region, function.addr()))
        });
    }
}

unsafe extern "C" fn exit(function: *mut c_void, caller: *mut c_void) {
    // SAFETY: these are the compiler's arguments.
    if unsafe { pass_on(&EXIT_NEXT, function, caller) } {
        let mut has_left = false;
        light_shield(|| {
            Session::if_on_thread(|_, thread| has_left = thread.leave_function(function.addr()))
        });
        if !has_left {
            leave_outer(function);
        }
    }
}

/// Leaves a function that is filtered, or has others open inside it after a `longjmp`.
#[inline(never)]
fn leave_outer(function: *mut c_void) {
    with_region(function, |session, region| {
        _ = session.on_thread(|thread| thread.leave_region(region.id))
    });
}

/// Calls the hook that ours hides, and says whether the function is still ours to record.
#[inline]
unsafe fn pass_on(
    next_symbol: &NextSymbolCell,
    function: *mut c_void,
    caller: *mut c_void,
) -> bool {
    // An instrumented allocator comes here from our own calls, the look-up of the next symbol among
    // them.
    if !next_symbol.is_known_to_be_none() && is_inside() {
        return false;
    }
    let next_symbol = next_symbol.get();
    if let NextSymbol::ScoreP(hook) | NextSymbol::Other(hook) = next_symbol {
        // SAFETY: a function by this name has this type.
        unsafe { std::mem::transmute::<*mut c_void, CompilerHook>(hook)(function, caller) };
    }
    !matches!(next_symbol, NextSymbol::ScoreP(_))
}

#[inline(always)]
fn with_region(function: *mut c_void, record: impl FnOnce(&'static Session, RegionRef)) {
    light_shield(|| {
        let session = Session::running().or_else(|| begin_session(function))?;
        let region = functions::function(session, function.addr())?;
        record(session, region);
        Some(())
    });
}

/// Begins the session, unless it is too early. The constructor of a library may come before ours.
/// So may the C library's calls of an allocator that the executable defines, and those are too
/// early for a session.
#[cold]
fn begin_session(function: *mut c_void) -> Option<&'static Session> {
    let is_in_executable =
        || linker::objects(|it| it.holds(function.addr())).first() == Some(&true);
    (IS_LOADED.load(Relaxed) || !is_in_executable()).then(Session::unless_forked)?
}

/// Forgets the known addresses, since another library may come to lie where this one was.
///
/// # Safety
/// As for the C library's `dlclose`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    static NEXT: Next = Next::new("dlclose\0");
    // SAFETY: that is the function's type, and the argument is the program's.
    let result = unsafe { NEXT.get::<Close>()(library) };
    functions::forget_addresses();
    result
}
