//! Numbers the calls that the tracing layer knows.

use level_zero_sys::traceable_calls;

macro_rules! names {
    ($($name:ident: $arguments:ident, $registrar:literal;)*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        pub enum Index { $($name),* }

        pub const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

traceable_calls!(names);
