//! The functions of `SCOREP_User_Functions.h`, for C and C++.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use zescore_adapter::event::{Number, ParameterValue};

use super::route::export;
use super::{ignore, is_recording, region_of, set_recording};
use crate::metric::UserMetric;
use crate::misuse::{Misuse, Result};
use crate::region::{RegionArguments, RegionType, UserRegion};
use crate::thread::{serve, serve_end};

export! {
    "SCOREP_User_RegionInit" => init;
    "SCOREP_User_RegionBegin" | "SCOREP_User_RewindRegionBegin" => begin;
    "SCOREP_User_RegionEnter" | "SCOREP_User_RewindRegionEnter" => enter;
    "SCOREP_User_RegionEnd" | "SCOREP_User_RewindRegionEnd" => end;
    "SCOREP_User_RegionSetGroup" => set_group;
    "SCOREP_User_RegionByNameBegin" => begin_by_name;
    "SCOREP_User_RegionByNameEnd" => end_by_name;

    // The constructor and the destructor of `SCOREP_User_RegionClass`, each in two variants.
    "_ZN23SCOREP_User_RegionClassC1EPP18SCOREP_User_RegionPKcjPS4_PjS4_j"
    | "_ZN23SCOREP_User_RegionClassC2EPP18SCOREP_User_RegionPKcjPS4_PjS4_j" => begin_scope;
    "_ZN23SCOREP_User_RegionClassD1Ev" | "_ZN23SCOREP_User_RegionClassD2Ev" => end_scope;

    "SCOREP_User_ParameterInt64" => signed_parameter;
    "SCOREP_User_ParameterUint64" => unsigned_parameter;
    "SCOREP_User_ParameterString" => text_parameter;

    "SCOREP_User_InitMetric" => init_metric;
    "SCOREP_User_TriggerMetricInt64" => signed_metric;
    "SCOREP_User_TriggerMetricUint64" => unsigned_metric;
    "SCOREP_User_TriggerMetricDouble" => real_metric;

    "SCOREP_User_EnableRecording" => set_recording::<true>;
    "SCOREP_User_DisableRecording" => set_recording::<false>;
    "SCOREP_User_RecordingEnabled" => recording_enabled;

    "SCOREP_User_CartTopologyCreate"
    | "SCOREP_User_CartTopologyAddDim"
    | "SCOREP_User_CartTopologyInit"
    | "SCOREP_User_CartTopologySetCoords" => ignore;
}

/// Where Score-P keeps an id of its own: that of a source file or of a parameter's name.
type Unused = *mut c_void;

/// A string argument. Only C makes one, and it lasts for the call.
#[repr(transparent)]
struct StringArgument(*const c_char);

impl StringArgument {
    fn get(&self) -> Result<'static, &[u8]> {
        if self.0.is_null() {
            return Err(Misuse::Null);
        }
        // SAFETY: the program passes a terminated string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

fn arguments<'a>(
    name: &'a StringArgument,
    kind: RegionType,
    file: &'a StringArgument,
    line: u32,
) -> Result<'static, RegionArguments<'a>> {
    Ok(RegionArguments {
        name: name.get()?,
        kind,
        file: file.get().unwrap_or_default(),
        line,
    })
}

/// The region of a handle, which is initialised first if need be.
#[inline]
fn initialised<'a>(
    handle: Option<&AtomicU64>,
    arguments: impl FnOnce() -> Result<'static, RegionArguments<'a>>,
) -> Result<'static, UserRegion> {
    let handle = handle.ok_or(Misuse::Null)?;
    if let Some(region) = UserRegion::of_handle(handle.load(Acquire)) {
        return Ok(region);
    }
    let region = UserRegion::at(arguments()?);
    handle.store(region.handle, Release);
    Ok(region)
}

extern "C" fn init(
    handle: Option<&AtomicU64>,
    _: Unused,
    _: Unused,
    name: StringArgument,
    kind: RegionType,
    file: StringArgument,
    line: u32,
) {
    serve(|_| initialised(handle, || arguments(&name, kind, &file, line)));
}

extern "C" fn begin(
    handle: Option<&AtomicU64>,
    _: Unused,
    _: Unused,
    name: StringArgument,
    kind: RegionType,
    file: StringArgument,
    line: u32,
) {
    let region = || initialised(handle, || arguments(&name, kind, &file, line));
    serve(|thread| region().map(|region| thread.begin(region)));
}

extern "C" fn enter(handle: u64) {
    serve(|thread| region_of(handle).map(|region| thread.begin(region)));
}

extern "C" fn end(handle: u64) {
    serve_end(|thread| thread.end(region_of(handle)?));
}

extern "C" fn set_group(handle: u64, group: StringArgument) {
    serve(|_| region_of(handle)?.set_group(group.get()?));
}

extern "C" fn begin_by_name(
    name: StringArgument,
    kind: RegionType,
    file: StringArgument,
    line: u32,
) {
    serve(|thread| {
        let region = thread.region_named(arguments(&name, kind, &file, line)?);
        thread.begin(region);
        Ok(())
    });
}

extern "C" fn end_by_name(name: StringArgument) {
    serve_end(|thread| thread.end_named(name.get()?));
}

/// A `SCOREP_User_RegionClass`.
#[repr(C)]
struct RegionClass {
    /// The region's handle, or 0 if the region has not begun.
    handle: u64,
}

extern "C" fn begin_scope(
    this: &mut MaybeUninit<RegionClass>,
    handle: Option<&AtomicU64>,
    name: StringArgument,
    kind: RegionType,
    _: Unused,
    _: Unused,
    file: StringArgument,
    line: u32,
) {
    let begun = serve(|thread| {
        let region = initialised(handle, || arguments(&name, kind, &file, line))?;
        thread.begin(region);
        Ok(region.handle)
    });
    let handle = begun.unwrap_or(0);
    this.write(RegionClass { handle });
}

extern "C" fn end_scope(this: &RegionClass) {
    if this.handle != 0 {
        end(this.handle);
    }
}

fn parameter(name: &StringArgument, value: ParameterValue) {
    serve(|thread| name.get().map(|name| thread.parameter(name, value)));
}

extern "C" fn signed_parameter(_: Unused, name: StringArgument, value: i64) {
    parameter(&name, ParameterValue::Signed(value));
}

extern "C" fn unsigned_parameter(_: Unused, name: StringArgument, value: u64) {
    parameter(&name, ParameterValue::Unsigned(value));
}

extern "C" fn text_parameter(_: Unused, name: StringArgument, value: StringArgument) {
    serve(|thread| {
        thread.text_parameter(name.get()?, value.get()?);
        Ok(())
    });
}

extern "C" fn init_metric(
    handle: Option<&AtomicU32>,
    name: StringArgument,
    unit: StringArgument,
    kind: u32,
) {
    serve(|_| {
        let handle = handle.ok_or(Misuse::Null)?;
        if UserMetric::of_handle(handle.load(Acquire).into()).is_none() {
            let metric = UserMetric::declare(name.get()?, unit.get().unwrap_or_default(), kind)?;
            handle.store(metric.handle as u32, Release);
        }
        Ok(())
    });
}

extern "C" fn signed_metric(handle: u32, value: i64) {
    serve(|thread| thread.metric(handle.into(), Number::Signed(value)));
}

extern "C" fn unsigned_metric(handle: u32, value: u64) {
    serve(|thread| thread.metric(handle.into(), Number::Unsigned(value)));
}

extern "C" fn real_metric(handle: u32, value: f64) {
    serve(|thread| thread.metric(handle.into(), Number::real(value)));
}

extern "C" fn recording_enabled() -> bool {
    is_recording()
}
