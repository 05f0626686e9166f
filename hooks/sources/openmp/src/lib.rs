//! OpenMP's target regions and their data transfers, through the tools interface OMPT.

mod kernels;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;

use zescore_adapter::definitions::{Region, Role};
use zescore_runtime::symbols::Address;
use zescore_runtime::{
    Ranges, Setup, Source, functions, linker, own_path, set_variable, shield, tool,
};

static SETUP: Setup = Setup::new("OpenMP", "OPENMP");

pub static SOURCE: Source = Source {
    load,
    symbol_prefixes: &["ompt_start_tool"],
    observe_lookup,
    name_kernel: kernels::name,
    ..Source::new(&SETUP)
};

const LIBRARIES: &str = "OMP_TOOL_LIBRARIES";

static TARGETS: Ranges = Ranges::new(&SETUP, "TARGET", Role::Range);
static TRANSFERS: Ranges = Ranges::new(&SETUP, "MEMCPY", Role::CopyCall);

/// The runtime takes the first tool that accepts, so ours goes last. A tool that is linked or
/// preloaded, such as Score-P, comes before the whole list.
fn load() {
    let mut libraries = tool::other_libraries(LIBRARIES, b':');
    libraries.extend(own_path().map(|it| it.as_os_str().to_owned()));
    set_variable(LIBRARIES, &libraries.join(":".as_ref()));
}

unsafe fn observe_lookup(library: *mut c_void, name: &CStr) -> Option<Address> {
    let is_asked = name == c"ompt_start_tool" && shield(|| tool::is_ours(library))?;
    is_asked.then(|| tool::answer(start_tool as Address))
}

type Lookup = unsafe extern "C" fn(*const c_char) -> Option<SetCallback>;
type SetCallback = unsafe extern "C" fn(c_int, Address) -> c_int;

/// `ompt_start_tool_result_t`, whose last field the runtime may write to.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup) -> c_int,
    finalize: extern "C" fn(),
    data: u64,
}

/// A tool slows each parallel region down a little, so we decline in a program that cannot offload.
extern "C" fn start_tool(_version: c_uint, _runtime: *const c_char) -> Option<Box<Tool>> {
    extern "C" fn finalize() {}
    let is_offload = |file: &CStr| file.to_string_lossy().contains("libomptarget");
    shield(|| {
        let can_offload = linker::objects(|it| is_offload(it.file())).contains(&true);
        can_offload.then(|| {
            Box::new(Tool {
                initialize,
                finalize,
                data: 0,
            })
        })
    })?
}

unsafe extern "C" fn initialize(lookup: Lookup) -> c_int {
    const TARGET_EMI: c_int = 33;
    const TARGET_DATA_OP_EMI: c_int = 34;
    // SAFETY: the standard gives that function, and the callbacks with these numbers, these types.
    unsafe {
        lookup(c"ompt_set_callback".as_ptr()).map_or(0, |set_callback| {
            set_callback(TARGET_EMI, on_target as Address);
            set_callback(TARGET_DATA_OP_EMI, on_data_operation as Address);
            1
        })
    }
}

extern "C" fn on_target(
    kind: c_int,
    endpoint: c_int,
    _device: c_int,
    _: Address,
    _: Address,
    _: Address,
    caller: usize,
) {
    const NOWAIT: c_int = 8;
    let construct = match kind & !NOWAIT {
        2 => "!$omp target enter data",
        3 => "!$omp target exit data",
        4 => "!$omp target update",
        _ => "!$omp target",
    };
    record(&TARGETS, endpoint, (kind & !NOWAIT, construct), caller);
}

extern "C" fn on_data_operation(
    endpoint: c_int,
    _: Address,
    _: Address,
    _: Address,
    kind: c_int,
    _source: Address,
    _source_device: c_int,
    _destination: Address,
    _destination_device: c_int,
    _bytes: usize,
    caller: usize,
) {
    const ASYNCHRONOUS: c_int = 16;
    let transfer = match kind & !ASYNCHRONOUS {
        2 => "!$omp transfer to device",
        3 => "!$omp transfer from device",
        7 | 9 => "!$omp transfer",
        _ => return,
    };
    record(
        &TRANSFERS,
        endpoint,
        (kind & !ASYNCHRONOUS, transfer),
        caller,
    );
}

/// Begins or ends a region, or does both. `caller` is the return address in the program.
fn record(ranges: &'static Ranges, endpoint: c_int, (kind, what): (c_int, &str), caller: usize) {
    const BEGIN: c_int = 1;
    const END: c_int = 2;
    if endpoint & BEGIN != 0 {
        let key = u128::from(kind.cast_unsigned()) << 64 | caller as u128;
        ranges.begin_keyed(&key.to_le_bytes(), |region| placed(what, caller, region));
    }
    if endpoint & END != 0 {
        ranges.end();
    }
}

/// Names a region after its file and line, as Score-P does, or else after its function.
fn placed(what: &str, caller: usize, region: Region) -> Region {
    match functions::place_of_call(caller) {
        Some(Region {
            file: Some(file),
            lines,
            ..
        }) => Region {
            name: format!(
                "{what} @{}:{}",
                Path::new(&file).file_name().unwrap_or_default().display(),
                lines[0]
            ),
            file: Some(file),
            lines,
            ..region
        },
        function => Region {
            name: function.map_or_else(|| what.to_owned(), |it| format!("{what} in {}", it.name)),
            ..region
        },
    }
}
