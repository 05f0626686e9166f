//! Makes a C entry point of a safe Rust function.
//!
//! The type of a table's slot says what C passes, the function's signature says what it wants,
//! and [`FromC`] leads from one to the other. So the compiler checks each entry against the API.

use super::argument::{FromC, ThisDriver};
use crate::counts::CallCounter;
use crate::driver::DRIVER;
use crate::error::{Error, Result, Severity, print_message, set_last_error};
use crate::notice;
use level_zero_sys::*;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A type that stands for the name of an entry point.
pub trait Name {
    const NAME: &str;
}

/// A C function pointer that can call `Body`, whose parameters are the tuple `Parameters`.
pub trait EntryPoint<Body, Parameters> {
    fn calling<N: Name>(body: Body) -> Self;
}

/// The function pointer, of whichever type is wanted, that is known as `$name` and runs `$body`.
macro_rules! entry {
    ($name:expr, $body:expr) => {{
        struct ThisName;
        impl $crate::ffi::entry::Name for ThisName {
            const NAME: &str = $name;
        }
        $crate::ffi::entry::EntryPoint::calling::<ThisName>($body)
    }};
}
pub(super) use entry;

/// Implements [`EntryPoint`] for this number of arguments and each smaller one.
macro_rules! arities {
    () => {};
    ($first:tt $($rest:tt)*) => {
        arity!($first $($rest)*);
        arities!($($rest)*);
    };
}

macro_rules! arity {
    ($(($argument:ident $C:ident $P:ident))*) => {
        impl<Body, $($C, $P: FromC<$C>),*> EntryPoint<Body, ($($P,)*)>
            for Option<unsafe extern "C" fn($($C),*) -> ze_result_t>
        where
            Body: Fn($($P),*) -> Result + Copy,
        {
            fn calling<N: Name>(_: Body) -> Self {
                unsafe extern "C" fn entry<N: Name, Body, $($C, $P: FromC<$C>),*>(
                    $($argument: $C),*
                ) -> ze_result_t
                where
                    Body: Fn($($P),*) -> Result + Copy,
                {
                    // SAFETY: `calling` was given a `Body`, and these arguments came from C.
                    guard(N::NAME, || unsafe { zero_sized_value::<Body>()($($P::from_c($argument)?),*) })
                }
                Some(entry::<N, Body, $($C, $P),*>)
            }
        }
    };
}

arities! {
    (a A PA) (b B PB) (c C PC) (d D PD) (e E PE) (f F PF)
    (g G PG) (h H PH) (i I PI) (j J PJ) (k K PK) (l L PL)
}

/// `zeDriverGetDefaultContext` alone returns a handle, and null for a failure.
impl<Body> EntryPoint<Body, ThisDriver> for ze_pfnDriverGetDefaultContext_t
where
    Body: Fn(ThisDriver) -> ze_context_handle_t + Copy,
{
    fn calling<N: Name>(_: Body) -> Self {
        unsafe extern "C" fn entry<N: Name, Body>(driver: ze_driver_handle_t) -> ze_context_handle_t
        where
            Body: Fn(ThisDriver) -> ze_context_handle_t + Copy,
        {
            let mut context = ze_context_handle_t::NULL;
            guard(N::NAME, || {
                // SAFETY: `calling` was given a `Body`, and this is an entry point's argument.
                context = unsafe { zero_sized_value::<Body>()(ThisDriver::from_c(driver)?) };
                Ok(())
            });
            context
        }
        Some(entry::<N, Body>)
    }
}

/// The one value of a function's type, which a C function has no other way to be handed.
///
/// # Safety
/// A value of the type must have existed.
unsafe fn zero_sized_value<Body: Copy>() -> Body {
    const { assert!(size_of::<Body>() == 0) };
    // SAFETY: the type has no bytes, so this is a copy of the value that existed.
    unsafe { std::mem::zeroed() }
}

/// Runs the body of an entry point: counts it, stops its panics and reports its failure.
fn guard(name: &'static str, body: impl FnOnce() -> Result) -> ze_result_t {
    let call = || {
        let Some(driver) = &*DRIVER else {
            return ZE_RESULT_ERROR_UNINITIALIZED;
        };
        driver.count(CallCounter::Called, name);
        notice::enter(name);
        let Err(error) = body() else {
            return ZE_RESULT_SUCCESS;
        };
        if error.severity != Severity::Answer {
            driver.count(CallCounter::Refused, name);
            report(name, &error, driver.settings.verbose);
        }
        error.code
    };
    // The unwinding of a cancelled thread must not meet `catch_unwind`.
    const DISABLE: c_int = 1;
    let mut before = 0;
    pthread_setcancelstate(DISABLE, &mut before);
    let result = catch_unwind(AssertUnwindSafe(call));
    pthread_setcancelstate(before, &mut 0);
    result.unwrap_or(ZE_RESULT_ERROR_UNKNOWN)
}

unsafe extern "C" {
    safe fn pthread_setcancelstate(state: c_int, before: &mut c_int) -> c_int;
}

fn report(name: &str, error: &Error, verbose: bool) {
    let description = format!("{name}: {}", error.reason);
    if verbose || error.severity == Severity::Misuse {
        print_message(&description);
    }
    set_last_error(description);
}

/// This runs after the program's exit handlers and static destructors, so their calls are counted.
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = write_counts;

extern "C" fn write_counts() {
    if let Some(Some(driver)) = DRIVER.if_created()
        && let Some(counts) = &driver.counts
    {
        let _ = catch_unwind(|| counts.write());
    }
}
