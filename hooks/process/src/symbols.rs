//! Finds symbols in the program's libraries, also in those that it has opened locally.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use crate::{library_at, shield};

pub type Address = *mut c_void;

/// Exports a function of at most four integer arguments that jumps to `$handler`, with its caller
/// and its name as the fifth and the sixth.
#[macro_export]
macro_rules! stand_in_front {
    ($name:literal, $handler:ident) => {
        const _: () = {
            static NAME: [u8; $name.len() + 1] =
                *concat!($name, "\0").as_bytes().first_chunk().unwrap();

            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn exported() {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "mov r8, [rsp]",
                    "lea r9, [rip + {name}]",
                    "jmp {handler}",
                    ".cfi_endproc",
                    name = sym NAME,
                    handler = sym $handler,
                )
            }
        };
    };
}

/// A `dlsym` that fails as the real one would without us, for a name that only we define.
pub fn failing_dlsym() -> Address {
    unsafe extern "C" fn fail(_: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: the name is terminated.
        shield(|| unsafe { libc::dlsym(libc::RTLD_NEXT, name) });
        std::ptr::null_mut()
    }
    fail as Address
}

/// The definition that the code at `user` would get without us.
pub fn next(name: &CStr, user: Address) -> Option<Address> {
    let not_ours = |&address: &Address| !same_object(address, next as Address);
    let in_file = |file: CString| seen_from_file(&file, name).filter(not_ours);
    look_up(libc::RTLD_NEXT, name)
        .or_else(|| seen_from(user, name).filter(not_ours))
        // After a tail call, `user` is somebody else.
        .or_else(|| loaded_files().into_iter().find_map(in_file))
}

/// The first definition among the program and its global libraries.
pub fn global(name: &CStr) -> Option<Address> {
    look_up(libc::RTLD_DEFAULT, name)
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
        let address = libc::dlsym(scope, name.as_ptr());
        libc::dlerror();
        address
    };
    (!address.is_null()).then_some(address)
}

fn loaded_files() -> Vec<CString> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the name is terminated, and `files` is the vector below.
        let (name, files) = unsafe {
            let name = CStr::from_ptr((*info).dlpi_name);
            (name, &mut *files.cast::<Vec<CString>>())
        };
        files.push(name.to_owned());
        0
    }
    let mut files = Vec::<CString>::new();
    // SAFETY: `add` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}
