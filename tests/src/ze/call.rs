//! Calls into the loader, which is opened at the first of them.

use std::sync::LazyLock;

use libloading::Library;
pub use pastey::paste;

/// A function of the loader's.
///
/// # Safety
/// `Function` is its type.
pub unsafe fn symbol<Function: Copy>(name: &str) -> Function {
    // SAFETY: the loader's initialisers have no preconditions.
    static LOADER: LazyLock<Library> =
        LazyLock::new(|| unsafe { Library::new("libze_loader.so.1") }.unwrap());
    // SAFETY: the caller vouches for the type, and the loader is never closed.
    *unsafe { LOADER.get(name.as_bytes()) }.unwrap()
}

/// Calls a function, named without its `ze`, and gives its result.
#[macro_export]
macro_rules! ze_try {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        type Function = $crate::ze::paste!($crate::ze::sys::[<ze_pfn $name _t>]);
        static FUNCTION: std::sync::LazyLock<Function> = std::sync::LazyLock::new(|| {
            // SAFETY: the type is the one that the API declares for the name.
            unsafe { $crate::ze::symbol(concat!("ze", stringify!($name))) }
        });
        #[allow(clippy::macro_metavars_in_unsafe, reason = "arguments coerce as in any call")]
        // SAFETY: test programs pass what the API asks for, and the soft device checks handles.
        let result = unsafe { FUNCTION.unwrap()($($argument),*) };
        result
    }};
}

/// Makes a call that has to succeed.
#[macro_export]
macro_rules! ze {
    ($name:ident $arguments:tt) => {{
        let result = $crate::ze_try!($name $arguments);
        assert!(result == 0, "ze{} gave {result:#x}", stringify!($name));
    }};
}

/// Makes a call that has to succeed, and gives what it writes to its last parameter.
#[macro_export]
macro_rules! ze_get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut output = Default::default();
        $crate::ze!($name($($argument,)* &mut output));
        output
    }};
}

/// Makes an append that has to succeed. The second argument becomes its last three parameters.
#[macro_export]
macro_rules! ze_append {
    ($name:ident($($argument:expr),* $(,)?), $events:expr) => {{
        let mut events = Into::<$crate::ze::Events>::into($events);
        let (signal, count, waits) = events.parameters();
        $crate::ze!($name($($argument,)* signal, count, waits));
    }};
}
