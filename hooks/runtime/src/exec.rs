//! The functions that start a program. Each passes the call on with an environment that has the
//! run's variables [restored](crate::inheritance), and an `exec` has finished work stored first.
//!
//! `system` is a cancellation point, so these may be unwound, and own nothing that would be dropped.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use crate::environment::{Environment, current_environment};
use crate::inheritance::MissingVariables;
use crate::symbols::Next;
use crate::{no_return, shield};

type CText = *const c_char;
type Argv = *const CText;
type Opaque = *const c_void;

/// Whether this module has a function of that name.
pub fn starts_a_program(name: &CStr) -> bool {
    const NAMES: &str = "execl execle execlp execv execve execveat execvp execvpe fexecve \
        posix_spawn posix_spawnp system popen";
    NAMES.split(' ').any(|it| it.as_bytes() == name.to_bytes())
}

/// Exports functions whose arguments include `environment`.
macro_rules! export_with_environment {
    ($($first:block $name:ident($($before:ident: $type:ty),* ; $($after:ident: $other:ty)?);)*) => {
        $(mod $name {
            pub static NEXT: super::Next = super::Next::new(concat!(stringify!($name), "\0"));
        }

        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(
            $($before: $type,)* environment: Environment $(, $after: $other)?
        ) -> c_int {
            type Function = unsafe extern "C-unwind" fn($($type,)* Environment $(, $other)?) -> c_int;
            $first
            // SAFETY: that is the function's type, and the arguments are the program's.
            unsafe {
                let start = |it| $name::NEXT.get::<Function>()($($before,)* it $(, $after)?);
                match MissingVariables::of(environment) {
                    Some(missing_variables) => missing_variables.with_restored(start),
                    None => start(environment),
                }
            }
        })*

        /// Looks up the real functions, since ours may be called in a signal handler or after a
        /// `vfork`, where no lookup is safe.
        pub(crate) fn look_up_functions() {
            $($name::NEXT.address();)*
            execveat::NEXT.fall_back_to(execveat_by_system_call as _);
            // SAFETY: this only takes the error of a function that an old C library lacks.
            unsafe { libc::dlerror() };
        }
    };
}

export_with_environment! {
    { no_return::store() } execve(file: CText, arguments: Argv;);
    { no_return::store() } execvpe(file: CText, arguments: Argv;);
    { no_return::store() } fexecve(file: c_int, arguments: Argv;);
    { no_return::store() } execveat(folder: c_int, file: CText, arguments: Argv; flags: c_int);
    {} posix_spawn(id: Opaque, file: CText, actions: Opaque, options: Opaque, arguments: Argv;);
    {} posix_spawnp(id: Opaque, file: CText, actions: Opaque, options: Opaque, arguments: Argv;);
}

/// The C library has `execveat` only from version 2.34 on, but a program may find ours with any.
unsafe extern "C-unwind" fn execveat_by_system_call(
    folder: c_int,
    file: CText,
    arguments: Argv,
    environment: Environment,
    flags: c_int,
) -> c_int {
    // SAFETY: the arguments are the program's.
    unsafe {
        libc::syscall(
            libc::SYS_execveat,
            folder,
            file,
            arguments,
            environment,
            flags,
        ) as c_int
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn execv(file: CText, arguments: Argv) -> c_int {
    // SAFETY: the arguments are the program's.
    unsafe { execve(file, arguments, current_environment()) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn execvp(file: CText, arguments: Argv) -> c_int {
    // SAFETY: the arguments are the program's.
    unsafe { execvpe(file, arguments, current_environment()) }
}

/// Implements `execle`, whose environment follows the null that ends the arguments.
unsafe extern "C-unwind" fn exec_with_environment(file: CText, arguments: Argv) -> c_int {
    // SAFETY: the arguments are the program's.
    unsafe {
        let count = crate::environment::entries(arguments).count();
        execve(file, arguments, *arguments.add(count + 1).cast())
    }
}

/// Exports functions that take a list of arguments, and passes that on as an array.
///
/// The first five come in registers. They go where the return address was, just below the others.
macro_rules! export_variadic {
    ($($name:ident => $with_array:ident),*) => {$(
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "pop r11",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push r11",
                "call {with_array}",
                "pop r11",
                "add rsp, 40",
                "push r11",
                "ret",
                with_array = sym $with_array,
            )
        }
    )*};
}

export_variadic!(execl => execv, execlp => execvp, execle => exec_with_environment);

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn system(command: CText) -> c_int {
    static NEXT: Next = Next::new("system\0");
    type System = unsafe extern "C-unwind" fn(CText) -> c_int;
    // SAFETY: that is the function's type, and the argument is the program's.
    unsafe { in_shell(command, |command| NEXT.get::<System>()(command)) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn popen(command: CText, mode: CText) -> Opaque {
    static NEXT: Next = Next::new("popen\0");
    type Open = unsafe extern "C-unwind" fn(CText, CText) -> Opaque;
    // SAFETY: that is the function's type, and the arguments are the program's.
    unsafe { in_shell(command, |command| NEXT.get::<Open>()(command, mode)) }
}

/// Starts a shell command. The C library gives its shell the process's environment, so the command
/// itself has to set what is missing there.
unsafe fn in_shell<R: Copy>(command: CText, start: impl Copy + FnOnce(CText) -> R) -> R {
    // SAFETY: the command is null or terminated, and the program leaves the environment alone.
    let prefixed = unsafe {
        let missing_variables =
            MissingVariables::of(current_environment()).filter(|_| !command.is_null());
        missing_variables
            .and_then(|it| shield(|| Some(it.prefix_command(CStr::from_ptr(command))?.into_raw()))?)
    };
    let result = start(prefixed.map_or(command, <*mut _>::cast_const));
    // SAFETY: the pointer is the one from `into_raw`.
    prefixed.map(|text| shield(|| drop(unsafe { CString::from_raw(text) })));
    result
}
