//! Kokkos's regions, labelled loops, fences and deep copies, through its tools interface.
//!
//! Kokkos looks its callbacks up in one library: the user's tool if there is one, and else ours. Either
//! way it gets our functions, which pass each event on to the tool's.

mod default_label;

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use zescore_adapter::definitions::{Region, Role};
use zescore_runtime::device::{KernelLabel, set_kernel_label};
use zescore_runtime::symbols::{self, Address};
use zescore_runtime::tool::{self, Handles};
use zescore_runtime::{Ranges, Setup, Source, library_at, set_variable, shield};

static SETUP: Setup = Setup::new("Kokkos", "KOKKOS");

pub static SOURCE: Source = Source {
    load,
    symbol_prefixes: &["kokkosp_"],
    observe_lookup,
    ..Source::new(&SETUP)
};

const LIBRARIES: &str = "KOKKOS_TOOLS_LIBS";
/// Kokkos aborts if this older name of [`LIBRARIES`] has another value.
const OLD_LIBRARIES: &str = "KOKKOS_PROFILE_LIBRARY";

static REGIONS: Ranges = Ranges::new(&SETUP, "REGION", Role::Range);
static LOOPS: Ranges = Ranges::new(&SETUP, "LOOP", Role::Range);
static FENCES: Ranges = Ranges::new(&SETUP, "SYNC", Role::Call);
static COPIES: Ranges = Ranges::new(&SETUP, "MEMCPY", Role::CopyCall);

/// Kokkos opens only the first library of the list, so ours is named only if it is the only one.
fn load() {
    let others = tool::other_libraries(LIBRARIES, b';');
    match std::env::var_os(OLD_LIBRARIES) {
        _ if !others.is_empty() => set_variable(LIBRARIES, &others.join(";".as_ref())),
        Some(old) => set_variable(LIBRARIES, &old),
        None => tool::offer_library(LIBRARIES),
    }
}

/// The name of a memory space, which is passed by value.
#[derive(Clone, Copy)]
#[repr(C)]
struct Space([c_char; 64]);

/// Defines each callback with what we do at it, and [`callback`] to find it by its name.
macro_rules! callbacks {
    ($($name:ident($($argument:ident: $type:ty),*) $ours:block)*) => {
        /// Gives our function of this name, and the place for that of the user's tool.
        fn callback(name: &[u8]) -> Option<(Address, &'static AtomicPtr<c_void>)> {
            $(if name == stringify!($name).as_bytes() {
                static THEIRS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
                unsafe extern "C-unwind" fn ours($($argument: $type),*) {
                    $ours
                    type Theirs = Option<unsafe extern "C-unwind" fn($($type),*)>;
                    // SAFETY: the tool's function of the same name has the same type.
                    unsafe {
                        let theirs = std::mem::transmute::<Address, Theirs>(THEIRS.load(Relaxed));
                        theirs.into_iter().for_each(|theirs| theirs($($argument),*));
                    }
                }
                return Some((ours as Address, &THEIRS));
            })*
            None
        }
    };
}

callbacks! {
    kokkosp_push_profile_region(name: *const c_char) { REGIONS.begin(label(name)) }
    kokkosp_pop_profile_region() { REGIONS.end() }
    kokkosp_begin_parallel_for(name: *const c_char, device: u32, id: *mut u64) { begin_loop(label(name)) }
    kokkosp_begin_parallel_reduce(name: *const c_char, device: u32, id: *mut u64) { begin_loop(label(name)) }
    kokkosp_begin_parallel_scan(name: *const c_char, device: u32, id: *mut u64) { begin_loop(label(name)) }
    kokkosp_end_parallel_for(id: u64) { end_loop() }
    kokkosp_end_parallel_reduce(id: u64) { end_loop() }
    kokkosp_end_parallel_scan(id: u64) { end_loop() }
    kokkosp_begin_fence(name: *const c_char, device: u32, id: *mut u64) { begin_fence(label(name)) }
    kokkosp_end_fence(id: u64) { FENCES.end() }
    kokkosp_begin_deep_copy(
        to_space: Space, to: *const c_char, to_address: Address,
        from_space: Space, from: *const c_char, from_address: Address, bytes: u64
    ) { begin_copy(label(from), label(to)) }
    kokkosp_end_deep_copy() { COPIES.end() }
}

/// The text that Kokkos passes to a callback.
fn label<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: only the callbacks call this, and their texts are terminated and outlast them.
    unsafe { tool::bytes(text) }
}

/// Kokkos's kernels get the loop's label as their name, unless their own tells more.
fn begin_loop(label: &[u8]) {
    static LABELS: Handles<Option<Cow<str>>> =
        Handles::new(|it| Some(it.to_string_lossy()).filter(|it| !default_label::is_obscure(it)));
    LOOPS.begin(label);
    let name = shield(|| LABELS.get(label).as_deref()).flatten();
    set_kernel_label(name.map(|name| KernelLabel {
        name,
        mark: "Kokkos",
    }));
}

fn end_loop() {
    set_kernel_label(None);
    LOOPS.end();
}

fn begin_fence(label: &[u8]) {
    FENCES.begin_keyed(label, |region| Region {
        name: match String::from_utf8_lossy(label) {
            own if own.starts_with("Kokkos::") => own.into_owned(),
            label => format!("Kokkos::fence: {label}"),
        },
        ..region
    });
}

fn begin_copy(from: &[u8], to: &[u8]) {
    let name = shield(|| [b"Kokkos::deep_copy: ", from, b" to ", to].concat());
    COPIES.begin(&name.unwrap_or_default());
}

/// By default Kokkos fences all devices around each loop for a tool's sake.
unsafe extern "C" fn request_settings(_count: u32, requires_global_fencing: *mut bool) {
    // SAFETY: the settings begin with that field.
    unsafe { requires_global_fencing.write(false) };
}

unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<Address> {
    /// The library that Kokkos has opened. A tool may in turn look the same names up in further ones.
    static OPENED: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    let find = || {
        let is_special = library == libc::RTLD_DEFAULT || library == libc::RTLD_NEXT;
        let first = (!is_special)
            .then(|| OPENED.compare_exchange(std::ptr::null_mut(), library, Relaxed, Relaxed))?;
        first
            .map_or_else(|opened| opened == library, |_| true)
            .then_some(())?;
        if name == c"kokkosp_request_tool_settings" {
            // The user's tool gets the fences that it gets without us.
            return tool::is_ours(library).then_some(request_settings as Address);
        }
        let (ours, theirs) = callback(name.to_bytes())?;
        // SAFETY: the handle is the one that Kokkos has passed.
        let look_up = |name| unsafe { symbols::in_library(library, name) };
        let file = look_up(c"kokkosp_init_library").and_then(|it| library_at(it));
        let is_scoreps = file.is_some_and(|it| it.to_string_lossy().contains("/libscorep"));
        theirs.store(look_up(name).unwrap_or_default(), Relaxed);
        (!is_scoreps).then_some(ours)
    };
    shield(find)?.map(tool::answer)
}
