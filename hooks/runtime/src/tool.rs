//! Lets another library open `libzescore.so` as its tool, and look functions up in it.
//!
//! Those functions are not exported. Our `dlsym` answers for them, so that they cannot get in the way
//! of another tool's, and a program finds none of them.

use std::cell::Cell;
use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::record::Measurement;

use crate::environment::{own_path, set_variable};
use crate::fork::PerProcess;
use crate::symbols::Address;

const LIBRARY: &CStr = c"libzescore.so";

/// Names our library in `variable`, unless the user has set that, even to nothing.
pub fn offer_library(variable: &str) {
    if let Some(ours) = own_path().filter(|_| std::env::var_os(variable).is_none()) {
        set_variable(variable, ours.as_os_str());
    }
}

/// Gives the libraries that a variable lists, other than ours. A script may have added one to the
/// value that it has inherited from us.
pub fn other_libraries(variable: &str, separator: u8) -> Vec<OsString> {
    let value = std::env::var_os(variable).unwrap_or_default();
    let entries = value
        .as_bytes()
        .split(|&it| it == separator)
        .map(OsStr::from_bytes);
    let is_other = |it: &&OsStr| {
        Path::new(it)
            .file_name()
            .is_some_and(|name| name.as_bytes() != LIBRARY.to_bytes())
    };
    entries.filter(is_other).map(OsStr::to_owned).collect()
}

/// Whether `library` is the handle of our own.
pub fn is_ours(library: *mut c_void) -> bool {
    static OURS: OnceLock<usize> = OnceLock::new();
    // SAFETY: the name is terminated, and the library is loaded already and never unloaded.
    let open =
        || unsafe { libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.addr();
    !library.is_null() && library.addr() == *OURS.get_or_init(open)
}

/// Gives a `dlsym` whose next answer on this thread is `address`, for
/// [`Source::observe_lookup`](crate::Source::observe_lookup).
pub fn answer(address: Address) -> Address {
    thread_local! {
        static ANSWER: Cell<Address> = const { Cell::new(std::ptr::null_mut()) };
    }
    extern "C" fn dlsym(_: *mut c_void, _: *const c_char) -> Address {
        ANSWER.get()
    }
    ANSWER.set(address);
    dlsym as Address
}

/// The bytes of a text that the program passes. Null counts as an empty one.
///
/// # Safety
/// `text` is null, or terminated and valid for `'a`.
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    match text.is_null() {
        true => &[],
        // SAFETY: the caller's promise.
        false => unsafe { CStr::from_ptr(text) }.to_bytes(),
    }
}

/// Objects that the program gets for names, and may keep for good. Equal names get the same one, and
/// once there are too many, all further names do.
pub struct Handles<T: Send + Sync + 'static> {
    make: fn(&'static CStr) -> T,
    known: PerProcess<Mutex<KnownHandles<T>>>,
}

struct KnownHandles<T: 'static> {
    by_name: HashMap<&'static [u8], &'static T>,
    bytes: usize,
}

impl<T: Send + Sync> Handles<T> {
    const MOST_BYTES: usize = 16 << 20;
    /// This is the memory that a handle takes beyond its name.
    const OVERHEAD: usize = 128;

    pub const fn new(make: fn(&'static CStr) -> T) -> Self {
        let known = PerProcess::new();
        Self { make, known }
    }

    pub fn get(&self, name: &[u8]) -> &'static T {
        let empty = || KnownHandles {
            by_name: HashMap::new(),
            bytes: 0,
        };
        let known = &mut *self.known.get_or_init(|| empty().into()).lock();
        let has_room = known.bytes < Self::MOST_BYTES || known.by_name.contains_key(name);
        let name = if has_room {
            name
        } else {
            Measurement::OTHERS.as_bytes()
        };
        known.by_name.get(name).copied().unwrap_or_else(|| {
            let name: &CStr = Box::leak(CString::new(name).unwrap_or_default().into());
            let handle: &T = Box::leak(Box::new((self.make)(name)));
            known.bytes += name.count_bytes() + Self::OVERHEAD;
            known.by_name.insert(name.to_bytes(), handle);
            handle
        })
    }
}
