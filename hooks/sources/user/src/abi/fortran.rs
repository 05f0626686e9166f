//! The subroutines that `SCOREP_User.inc` calls.
//!
//! Arguments come by reference, and then the length of each string by value. As in Score-P, a
//! region is known by its name alone, and an `INIT` gives a handle a new meaning.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use zescore_adapter::event::{Number, ParameterValue};

use super::route::export;
use super::{ignore, is_recording, region_of, set_recording};
use crate::metric::UserMetric;
use crate::region::{RegionArguments, RegionType, UserRegion};
use crate::thread::{serve, serve_end};

/// Exports subroutines in each of the four ways in which compilers spell a name.
macro_rules! subroutines {
    ($($lower:literal $upper:literal => $ours:expr;)*) => {$(
        export!(@one concat!("scorep_f_", $lower), $ours);
        export!(@one concat!("scorep_f_", $lower, "_"), $ours);
        export!(@one concat!("scorep_f_", $lower, "__"), $ours);
        export!(@one concat!("SCOREP_F_", $upper), $ours);
    )*};
}

subroutines! {
    "init" "INIT" => init;
    "begin" "BEGIN" => begin;
    "rewindbegin" "REWINDBEGIN" => begin;
    "regionenter" "REGIONENTER" => enter;
    "regionend" "REGIONEND" => end;
    "rewindregionend" "REWINDREGIONEND" => end;
    "regionbynamebegin" "REGIONBYNAMEBEGIN" => begin_by_name;
    "regionbynameend" "REGIONBYNAMEEND" => end_by_name;

    "parameterint64" "PARAMETERINT64" => signed_parameter;
    "parameteruint64" "PARAMETERUINT64" => unsigned_parameter;
    "parameterstring" "PARAMETERSTRING" => text_parameter;

    "initmetric" "INITMETRIC" => init_metric;
    "metricint64" "METRICINT64" => signed_metric;
    "metricuint64" "METRICUINT64" => unsigned_metric;
    "metricdouble" "METRICDOUBLE" => real_metric;

    "enablerecording" "ENABLERECORDING" => set_recording::<true>;
    "disablerecording" "DISABLERECORDING" => set_recording::<false>;
    "recordingenabled" "RECORDINGENABLED" => recording_enabled;

    "carttopologycreate" "CARTTOPOLOGYCREATE" => ignore;
    "carttopologyadddim" "CARTTOPOLOGYADDDIM" => ignore;
    "carttopologyinit" "CARTTOPOLOGYINIT" => ignore;
    "carttopologysetcoords" "CARTTOPOLOGYSETCOORDS" => ignore;
}

/// The length of a string. Some compilers pass 32 bits and others 64. The lower half is in the same
/// place for both.
type Length = i32;

/// The characters of a string argument, which last for the call.
#[repr(transparent)]
struct Characters(*const u8);

impl Characters {
    /// The string up to a `c_null_char`, without the blanks that pad a variable.
    ///
    /// # Safety
    /// `length` is the one that came with this argument.
    unsafe fn text(&self, length: Length) -> &[u8] {
        if self.0.is_null() || length <= 0 {
            return &[];
        }
        // SAFETY: the compiler passes that many characters.
        let all = unsafe { std::slice::from_raw_parts(self.0, length as usize) };
        let text = all.split(|&byte| byte == 0).next().unwrap_or(all);
        text.trim_ascii_end()
    }
}

/// A number of eight bytes, which is aligned for only four if the program has got its kind wrong.
#[repr(C, packed)]
struct Value<T>(T);

extern "C" fn init(
    handle: &AtomicU64,
    name: Characters,
    &kind: &RegionType,
    file: Characters,
    &line: &u32,
    name_length: Length,
    file_length: Length,
) {
    // SAFETY: each string has its own length.
    let (name, file) = unsafe { (name.text(name_length), file.text(file_length)) };
    serve(|thread| {
        let region = thread.region_named(RegionArguments {
            name,
            kind,
            file,
            line,
        });
        handle.store(region.handle, Release);
        Ok(())
    });
}

extern "C" fn begin(
    handle: &AtomicU64,
    name: Characters,
    kind: &RegionType,
    file: Characters,
    line: &u32,
    name_length: Length,
    file_length: Length,
) {
    if UserRegion::of_handle(handle.load(Acquire)).is_none() {
        init(handle, name, kind, file, line, name_length, file_length);
    }
    enter(handle);
}

extern "C" fn enter(handle: &AtomicU64) {
    serve(|thread| region_of(handle.load(Acquire)).map(|region| thread.begin(region)));
}

extern "C" fn end(handle: &AtomicU64) {
    serve_end(|thread| thread.end(region_of(handle.load(Acquire))?));
}

extern "C" fn begin_by_name(
    name: Characters,
    kind: &RegionType,
    file: Characters,
    line: &u32,
    name_length: Length,
    file_length: Length,
) {
    let handle = AtomicU64::new(0);
    begin(&handle, name, kind, file, line, name_length, file_length);
}

extern "C" fn end_by_name(name: Characters, length: Length) {
    // SAFETY: it is the only string.
    let name = unsafe { name.text(length) };
    serve_end(|thread| thread.end_named(name));
}

fn parameter(name: &[u8], value: ParameterValue) {
    serve(|thread| {
        thread.parameter(name, value);
        Ok(())
    });
}

extern "C" fn signed_parameter(
    _: &AtomicU64,
    name: Characters,
    value: &Value<i64>,
    length: Length,
) {
    // SAFETY: it is the only string.
    let name = unsafe { name.text(length) };
    parameter(name, ParameterValue::Signed(value.0));
}

extern "C" fn unsigned_parameter(
    _: &AtomicU64,
    name: Characters,
    value: &Value<u64>,
    length: Length,
) {
    // SAFETY: it is the only string.
    let name = unsafe { name.text(length) };
    parameter(name, ParameterValue::Unsigned(value.0));
}

extern "C" fn text_parameter(
    _: &AtomicU64,
    name: Characters,
    value: Characters,
    name_length: Length,
    value_length: Length,
) {
    // SAFETY: each string has its own length.
    let (name, value) = unsafe { (name.text(name_length), value.text(value_length)) };
    serve(|thread| {
        thread.text_parameter(name, value);
        Ok(())
    });
}

extern "C" fn init_metric(
    handle: &AtomicU64,
    name: Characters,
    unit: Characters,
    &kind: &u32,
    _context: &u32,
    name_length: Length,
    unit_length: Length,
) {
    // SAFETY: each string has its own length.
    let (name, unit) = unsafe { (name.text(name_length), unit.text(unit_length)) };
    if let Some(metric) = serve(|_| UserMetric::declare(name, unit, kind)) {
        handle.store(metric.handle, Release);
    }
}

extern "C" fn signed_metric(handle: &AtomicU64, value: &Value<i64>) {
    serve(|thread| thread.metric(handle.load(Acquire), Number::Signed(value.0)));
}

extern "C" fn unsigned_metric(handle: &AtomicU64, value: &Value<u64>) {
    serve(|thread| thread.metric(handle.load(Acquire), Number::Unsigned(value.0)));
}

extern "C" fn real_metric(handle: &AtomicU64, value: &Value<f64>) {
    serve(|thread| thread.metric(handle.load(Acquire), Number::real(value.0)));
}

extern "C" fn recording_enabled(result: &mut std::mem::MaybeUninit<i32>) {
    result.write(is_recording().into());
}
