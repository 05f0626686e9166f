//! The tasks of Intel's Instrumentation and Tracing Technology API, and its pause and resume.
//!
//! Each library that uses ITT has a table of functions, which it lets a collector fill in.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::Relaxed};

use zescore_adapter::definitions::Role;
use zescore_runtime::symbols::Address;
use zescore_runtime::tool::{self, Handles};
use zescore_runtime::{Ranges, Session, Setup, Source, nestable_shield};

static SETUP: Setup = Setup::new("ITT", "ITT");

pub static SOURCE: Source = Source {
    load: || tool::offer_library("INTEL_LIBITTNOTIFY64"),
    symbol_prefixes: &["__itt_api_init"],
    observe_lookup,
    ..Source::new(&SETUP)
};

static TASKS: Ranges = Ranges::new(&SETUP, "TASK", Role::Range);

/// `__itt_global`, as far as a collector needs it.
#[repr(C)]
struct Global {
    _state: [usize; 15],
    /// The table, which ends with an entry that has no name.
    functions: *const TableEntry,
    _next_and_threads: [usize; 2],
    domains: Option<&'static Domain>,
}

/// `__itt_api_info`.
#[repr(C)]
struct TableEntry {
    name: *const c_char,
    pointer: *mut Address,
    _initial: Address,
    /// What the pointer is without a collector.
    fallback: Address,
    _group: c_int,
}

/// `__itt_domain`. The program reads the flags, and may clear them to switch the domain off.
#[repr(C)]
struct Domain {
    flags: AtomicI32,
    name: usize,
    _reserved: [AtomicUsize; 3],
    next: Option<&'static Domain>,
}

/// `__itt_string_handle`. A library may have made some itself before it met us.
#[repr(C)]
struct StringHandle {
    text: usize,
    _reserved: [AtomicUsize; 4],
}

/// `__itt_id`, which is passed by value.
#[repr(C)]
struct Id([u64; 3]);

unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<Address> {
    let is_asked = name == c"__itt_api_init" && nestable_shield(|| tool::is_ours(library))?;
    is_asked.then(|| tool::answer(fill_table as Address))
}

unsafe extern "C" fn fill_table(global: &Global, _groups: c_int) {
    // SAFETY: the library passes its table, which ends as it should, and whose pointers are for us.
    unsafe {
        let entries = (0..).map(|index| &*global.functions.add(index));
        for entry in entries.take_while(|it| !it.name.is_null()) {
            entry
                .pointer
                .write(function(tool::bytes(entry.name)).unwrap_or(entry.fallback));
        }
    }
    for domain in std::iter::successors(global.domains, |it| it.next) {
        // SAFETY: a domain's name is null or terminated.
        let name = unsafe { tool::bytes(domain.name as *const c_char) };
        domain.flags.store(flags_for(name), Relaxed);
    }
}

/// The domains of oneTBB stay off. Its tasks are its scheduler's, come by the million, and have only
/// names such as `tbb_custom`.
fn flags_for(domain: &[u8]) -> i32 {
    i32::from(domain != b"tbb" && !domain.starts_with(b"tbb."))
}

fn function(name: &[u8]) -> Option<Address> {
    Some(match name.strip_prefix(b"__itt_")? {
        b"domain_create" => create_domain as Address,
        b"string_handle_create" => create_string as Address,
        b"task_begin" => begin_task as Address,
        b"task_begin_fn" => begin_unnamed_task as Address,
        b"task_end" => end_task as Address,
        b"pause" | b"detach" => switch::<false> as Address,
        b"resume" => switch::<true> as Address,
        _ => return None,
    })
}

unsafe extern "C" fn create_domain(name: *const c_char) -> Option<&'static Domain> {
    static DOMAINS: Handles<Domain> = Handles::new(|name| Domain {
        flags: AtomicI32::new(flags_for(name.to_bytes())),
        name: name.as_ptr().expose_provenance(),
        _reserved: Default::default(),
        next: None,
    });
    // SAFETY: the program passes null or a terminated name.
    nestable_shield(|| DOMAINS.get(unsafe { tool::bytes(name) }))
}

unsafe extern "C" fn create_string(text: *const c_char) -> Option<&'static StringHandle> {
    static STRINGS: Handles<StringHandle> = Handles::new(|text| StringHandle {
        text: text.as_ptr().expose_provenance(),
        _reserved: Default::default(),
    });
    // SAFETY: the program passes null or a terminated text.
    nestable_shield(|| STRINGS.get(unsafe { tool::bytes(text) }))
}

unsafe extern "C" fn begin_task(_: &Domain, _id: Id, _parent: Id, name: Option<&StringHandle>) {
    // SAFETY: a handle's text is null or terminated, and is never freed.
    let name = name.map(|it| unsafe { tool::bytes(it.text as *const c_char) });
    TASKS.begin(name.unwrap_or(b"(unnamed task)"));
}

/// The task has the address of a function in place of a name.
unsafe extern "C" fn begin_unnamed_task(domain: &Domain, id: Id, parent: Id, _function: Address) {
    // SAFETY: there is no handle to vouch for.
    unsafe { begin_task(domain, id, parent, None) };
}

extern "C" fn end_task(_: &Domain) {
    TASKS.end();
}

extern "C" fn switch<const IS_ON: bool>() {
    Session::switch_recording(IS_ON);
}
