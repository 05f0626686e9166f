//! The ranges that a program pushes and pops with NVIDIA's Tools Extension.
//!
//! Each library that uses NVTX has tables of functions, which it lets a tool fill in.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use zescore_adapter::definitions::Role;
use zescore_runtime::symbols::Address;
use zescore_runtime::tool::{self, Handles};
use zescore_runtime::{Ranges, Session, Setup, Source, nestable_shield, shield};

static SETUP: Setup = Setup::new("NVTX", "NVTX");

pub static SOURCE: Source = Source {
    load: || tool::offer_library("NVTX_INJECTION64_PATH"),
    symbol_prefixes: &["InitializeInjectionNvtx2"],
    observe_lookup,
    ..Source::new(&SETUP)
};

static RANGES: Ranges = Ranges::new(&SETUP, "RANGE", Role::Range);

/// A push and a pop give this in place of a depth, as they do without a tool.
const NO_TRACKING: c_int = -2;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    _size: usize,
    /// This gives a module's table, whose entries point to the library's function pointers.
    table_of: unsafe extern "C" fn(c_int, *mut *const *mut Address, *mut c_uint) -> c_int,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    _category_colour_and_payload: [u64; 4],
    message_kind: c_int,
    message: *const c_void,
}

unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<Address> {
    let is_asked =
        name == c"InitializeInjectionNvtx2" && nestable_shield(|| tool::is_ours(library))?;
    is_asked.then(|| tool::answer(fill_tables as Address))
}

unsafe extern "C" fn fill_tables(
    export_table: unsafe extern "C" fn(u32) -> Option<&'static Callbacks>,
) -> c_int {
    const CALLBACKS: u32 = 1;
    const CORE: c_int = 1;
    const CORE2: c_int = 5;
    // Each function comes with its module and its index there.
    let functions = [
        (CORE, 4, start as Address),
        (CORE, 5, start as Address),
        (CORE, 6, start as Address),
        (CORE, 8, push as Address),
        (CORE, 9, push_text as Address),
        (CORE, 10, push_wide_text as Address),
        (CORE, 11, pop as Address),
        (CORE2, 2, start as Address),
        (CORE2, 4, push_in_domain as Address),
        (CORE2, 5, pop as Address),
        (CORE2, 10, register_text as Address),
        (CORE2, 11, register_wide_text as Address),
        (CORE2, 12, create_domain as Address),
        (CORE2, 13, create_domain as Address),
    ];
    // SAFETY: the library passes that function. Its tables have the sizes that it gives, and each of
    // our functions reads no more than the arguments of the one that it stands for.
    unsafe {
        let Some(callbacks) = export_table(CALLBACKS) else {
            return 0;
        };
        for (module, index, function) in functions {
            let (mut table, mut last) = (std::ptr::null(), 0);
            if (callbacks.table_of)(module, &mut table, &mut last) != 0 && index < last as usize {
                table
                    .add(index)
                    .read()
                    .as_mut()
                    .into_iter()
                    .for_each(|it| *it = function);
            }
        }
    }
    1
}

/// # Safety
/// `text` is null, or ends with a zero.
unsafe fn narrowed(text: *const u32) -> String {
    // SAFETY: the caller's promise, and nothing is read behind the zero.
    let units = (0..).map_while(|index| unsafe { text.as_ref().map(|_| text.add(index).read()) });
    let character = |unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
    units.take_while(|&unit| unit != 0).map(character).collect()
}

unsafe extern "C" fn push_text(text: *const c_char) -> c_int {
    // SAFETY: the program passes null or a terminated text.
    match unsafe { tool::bytes(text) } {
        [] => RANGES.begin(b"(unnamed range)"),
        name => RANGES.begin(name),
    }
    NO_TRACKING
}

unsafe extern "C" fn push_wide_text(text: *const u32) -> c_int {
    // SAFETY: the program passes null or a terminated text.
    RANGES.begin(
        shield(|| unsafe { narrowed(text) })
            .unwrap_or_default()
            .as_bytes(),
    );
    NO_TRACKING
}

unsafe extern "C" fn push(attributes: Option<&Attributes>) -> c_int {
    const TEXT: c_int = 1;
    const WIDE_TEXT: c_int = 2;
    const REGISTERED: c_int = 3;
    // SAFETY: the message is of its kind, and a registered one is a text of ours.
    unsafe {
        match attributes.map(|it| (it.message_kind, it.message)) {
            Some((TEXT | REGISTERED, text)) => push_text(text.cast()),
            Some((WIDE_TEXT, text)) => push_wide_text(text.cast()),
            _ => push_text(std::ptr::null()),
        }
    }
}

unsafe extern "C" fn push_in_domain(_domain: Address, attributes: Option<&Attributes>) -> c_int {
    // SAFETY: the attributes are the program's.
    unsafe { push(attributes) }
}

extern "C" fn pop() -> c_int {
    RANGES.end();
    NO_TRACKING
}

/// A range with a start and an end may cross others and change its thread, which a region cannot.
extern "C" fn start() -> u64 {
    const NOTICE: &str = "ranges of nvtxRangeStart were not recorded; those of nvtxRangePush are";
    shield(|| Session::running().map(|it| it.measurement.notice(NOTICE)));
    0
}

fn register(text: &[u8]) -> *const c_char {
    static TEXTS: Handles<&CStr> = Handles::new(|text| text);
    TEXTS.get(text).as_ptr()
}

unsafe extern "C" fn register_text(_domain: Address, text: *const c_char) -> *const c_char {
    // SAFETY: the program passes null or a terminated text.
    nestable_shield(|| register(unsafe { tool::bytes(text) })).unwrap_or_default()
}

unsafe extern "C" fn register_wide_text(_domain: Address, text: *const u32) -> *const c_char {
    // SAFETY: the program passes null or a terminated text.
    nestable_shield(|| register(unsafe { narrowed(text) }.as_bytes())).unwrap_or_default()
}

/// Domains are not told apart, but a library takes a null one for the absence of a tool.
extern "C" fn create_domain() -> *const c_char {
    c"".as_ptr()
}
