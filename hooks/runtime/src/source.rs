//! The one interface of a source of events. `hooks/sources/src/lib.rs` has the table of all of them.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use zescore_setup::Setup;

use crate::linker::Import;
use crate::symbols::Address;

/// A source of events in the measured process. Each has a `SOURCE` of this type, and fills in what
/// differs from [`Source::new`].
///
/// None of this begins a measurement, so a source costs nothing in a program that does not use it.
/// Once the program does, the source calls [`Session::get`](crate::Session::get) and records. If its
/// device work finishes in the background, it also adds a [`Collector`](crate::Collector).
pub struct Source {
    /// The source's name, paradigm, variables and checks, which the command knows too.
    pub setup: &'static Setup,
    /// The library's constructor calls this, after it has set the [`Setup::environment`].
    pub load: fn(),
    /// The functions that the source exports only to interpose on a library which the program may
    /// lack. They are hidden from a program that looks for them to learn whether it has that one.
    pub optional_exports: &'static [&'static str],
    /// The prefixes, in either case, of [`Self::optional_exports`] and of the names for
    /// [`Self::observe_lookup`].
    pub symbol_prefixes: &'static [&'static str],
    /// Our `dlsym` calls this first, with its arguments. It may give a `dlsym` to answer instead.
    pub observe_lookup: unsafe fn(*mut c_void, &CStr) -> Option<Address>,
    /// A symbol, and what to call before the constructors of an object that imports it.
    pub on_import: Option<(&'static CStr, fn())>,
    /// This sees each import of each object, before that object's constructors run. It may give a
    /// function to bind the import to, which has to do what the imported one does.
    pub redirect_import: Option<fn(&Import) -> Option<Address>>,
    /// A name under which another tool opens `libzescore.so` as its plug-in.
    pub plugin_file: Option<&'static CStr>,
    /// Gives a better name for a kernel whose symbol the source's compiler has made.
    pub name_kernel: fn(&str) -> Option<String>,
    /// This is called when a subscriber of the callback API wants all calls from now on, also those
    /// that are not recorded.
    pub report_all_calls: fn(),
    /// Tells the user what has gone unmeasured. The exit calls this, maybe more than once.
    pub explain_gaps: fn(),
}

impl Source {
    pub const fn new(setup: &'static Setup) -> Self {
        Self {
            setup,
            load: || (),
            optional_exports: &[],
            symbol_prefixes: &[],
            observe_lookup: |_, _| None,
            on_import: None,
            redirect_import: None,
            plugin_file: None,
            name_kernel: |_| None,
            report_all_calls: || (),
            explain_gaps: || (),
        }
    }
}

static SOURCES: OnceLock<&'static [&'static Source]> = OnceLock::new();

pub fn register_sources(sources: &'static [&'static Source]) {
    SOURCES.get_or_init(|| sources);
}

/// All sources, once the first object's start-up code has run.
pub fn sources() -> &'static [&'static Source] {
    SOURCES.get().copied().unwrap_or_default()
}
