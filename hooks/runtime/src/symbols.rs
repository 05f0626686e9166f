//! Finds symbols in the program's libraries, also in those that it has opened locally.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::{linker, shield};

pub type Address = *mut c_void;

/// The C library's own `dlsym`.
///
/// Our look-ups must not go through another tool's, to which `RTLD_NEXT` could mean our library.
/// This needs neither memory nor thread-local storage.
///
/// # Safety
/// `scope` is an open library, `RTLD_DEFAULT` or `RTLD_NEXT`.
pub unsafe fn real_dlsym(scope: *mut c_void, name: &CStr) -> Address {
    type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> Address;
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    // SAFETY: the strings are terminated, and every C library for x86-64 has this version.
    unsafe {
        if REAL.load(Relaxed).is_null() {
            let real = look_up_in_libc(|scope| {
                libc::dlvsym(scope, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr())
            });
            REAL.store(real, Relaxed);
        }
        let dlsym = std::mem::transmute::<Address, Dlsym>(REAL.load(Relaxed));
        // After a tail call, `RTLD_NEXT` would be taken for our caller's.
        std::hint::black_box(dlsym(scope, name.as_ptr()))
    }
}

/// Looks up a function of the C library's. That comes before us in the search order if we were
/// loaded for another library.
fn look_up_in_libc(look_up: impl Fn(*mut c_void) -> Address) -> Address {
    let found = Some(look_up(libc::RTLD_NEXT)).filter(|it| !it.is_null());
    found.unwrap_or_else(|| look_up(libc::RTLD_DEFAULT))
}

/// A function of the C library's, or of the next preloaded tool that interposes it.
pub struct Next(&'static CStr, AtomicPtr<c_void>);

impl Next {
    pub const fn new(terminated_name: &'static str) -> Self {
        Self(
            c_name(terminated_name),
            AtomicPtr::new(std::ptr::null_mut()),
        )
    }

    pub fn address(&self) -> Address {
        if self.1.load(Relaxed).is_null() {
            // SAFETY: the scopes are special ones.
            let address = look_up_in_libc(|scope| unsafe { real_dlsym(scope, self.0) });
            self.1.store(address, Relaxed);
        }
        self.1.load(Relaxed)
    }

    /// Takes `substitute` if only our own library defines the function.
    pub(crate) fn fall_back_to(&self, substitute: Address) {
        if same_object(self.address(), substitute) {
            self.1.store(substitute, Relaxed);
        }
    }

    /// # Safety
    /// `Function` is the function's type, and the C library has it.
    pub unsafe fn get<Function: Copy>(&self) -> Function {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.address()) }
    }
}

pub const fn c_name(terminated: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("the name is not terminated"),
    }
}

/// The file of the loaded object that holds `address`.
#[expect(
    clippy::not_unsafe_ptr_arg_deref,
    reason = "the address is only looked up"
)]
pub fn library_at(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: all zeros are a valid `Dl_info`, and a name that the call finds is terminated.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &mut info) != 0;
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// Exports a function in assembly, which may use the operands `name` and `target`.
#[doc(hidden)]
#[macro_export]
macro_rules! export_assembly {
    ($name:expr, $target:path, $($line:literal,)*) => {
        const _: () = {
            static NAME: [u8; $name.len() + 1] =
                *concat!($name, "\0").as_bytes().first_chunk().unwrap();

            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn exported() {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    $($line,)*
                    ".cfi_endproc",
                    name = sym NAME,
                    target = sym $target,
                )
            }
        };
    };
}

/// Exports a function that calls `$prepare` with its caller and its name, and then jumps to the
/// address that this returns. All integer arguments stay as they were, however many there are.
#[macro_export]
macro_rules! precede {
    ($name:expr, $prepare:path) => {
        $crate::export_assembly!(
            $name,
            $prepare,
            ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "mov rdi, [rsp + 56]",
            "lea rsi, [rip + {name}]",
            "call {target}",
            "mov r11, rax",
            ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp r11",
        );
    };
}

/// Exports a function of at most four integer arguments that jumps to `$handler`, with its caller
/// and its name as the fifth and the sixth.
#[macro_export]
macro_rules! interpose {
    ($name:literal, $handler:ident) => {
        $crate::export_assembly!(
            $name,
            $handler,
            "mov r8, [rsp]",
            "lea r9, [rip + {name}]",
            "jmp {target}",
        );
    };
}

/// A `dlsym` that fails as the real one would without us, if no library but ours defines `name`.
pub fn hiding_dlsym(name: &CStr) -> Option<Address> {
    unsafe extern "C" fn fail(_: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: the name is terminated. The look-up leaves its error for the program's `dlerror`.
        shield(|| unsafe { real_dlsym(libc::RTLD_NEXT, CStr::from_ptr(name)) });
        std::ptr::null_mut()
    }
    let is_only_ours = shield(|| next(name, std::ptr::null_mut()))?.is_none();
    is_only_ours.then_some(fail as Address)
}

/// Whether code that came with the library `file` would find `name` without us.
pub fn is_defined_for(file: &CStr, name: &CStr) -> bool {
    let theirs = |address: &Address| !same_object(*address, next as Address);
    let in_file = || (!file.is_empty()).then(|| seen_from_file(file, name).filter(theirs))?;
    look_up(libc::RTLD_NEXT, name).or_else(in_file).is_some()
}

/// The definition that the code at `user` would get without us.
pub fn next(name: &CStr, user: Address) -> Option<Address> {
    let not_ours = |&address: &Address| !same_object(address, next as Address);
    let in_file = |file: CString| seen_from_file(&file, name).filter(not_ours);
    let loaded_files = || linker::objects(|object| object.file().to_owned());
    look_up(libc::RTLD_NEXT, name)
        .or_else(|| seen_from(user, name).filter(not_ours))
        // After a tail call, `user` is somebody else.
        .or_else(|| loaded_files().into_iter().find_map(in_file))
}

/// The first definition among the global libraries that come after ours.
pub fn after_us(name: &CStr) -> Option<Address> {
    look_up(libc::RTLD_NEXT, name)
}

/// The first definition among the program and its global libraries.
pub fn global(name: &CStr) -> Option<Address> {
    look_up(libc::RTLD_DEFAULT, name)
}

/// The definition in an open library or in one that it needs. The special handles of `dlsym` give
/// `None`, since they would mean something else here than to the program.
///
/// # Safety
/// `library` is what the process hands to `dlsym`.
pub unsafe fn in_library(library: *mut c_void, name: &CStr) -> Option<Address> {
    let is_special = library == libc::RTLD_DEFAULT || library == libc::RTLD_NEXT;
    (!is_special).then(|| look_up(library, name))?
}

/// The definition in the very object that holds `neighbour`.
pub fn beside(neighbour: Address, name: &CStr) -> Option<Address> {
    seen_from(neighbour, name).filter(|&address| same_object(address, neighbour))
}

fn same_object(one: Address, other: Address) -> bool {
    library_at(one) == library_at(other)
}

/// The definition in the object that holds `user`, or in one that it needs.
pub fn seen_from(user: Address, name: &CStr) -> Option<Address> {
    let file = CString::new(library_at(user)?.as_os_str().as_bytes()).ok()?;
    seen_from_file(&file, name)
}

fn seen_from_file(file: &CStr, name: &CStr) -> Option<Address> {
    // SAFETY: the name is terminated. Nothing is loaded, and so nothing is unloaded. Reading the
    // error keeps it from the program.
    unsafe {
        let object = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if object.is_null() {
            libc::dlerror();
            return None;
        }
        let address = look_up(object, name);
        libc::dlclose(object);
        address
    }
}

fn look_up(scope: *mut c_void, name: &CStr) -> Option<Address> {
    // SAFETY: the scope is open, and the name is terminated. Reading the error keeps it from the
    // program.
    let address = unsafe {
        let address = real_dlsym(scope, name);
        libc::dlerror();
        address
    };
    (!address.is_null()).then_some(address)
}
