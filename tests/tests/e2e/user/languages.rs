//! Every macro in each language, switched on and off.

use zescore_tests::need;
use zescore_tests::parts::{loader, optional};

use super::{ALL_MACROS, outline};
use zescore_tests::build::Build;
use zescore_tests::build::Language::{self, C, Cxx, Fortran};

#[track_caller]
fn assert_records_all(build: Build) {
    let built = build.finish();
    let measured = need!(built.program()).measure();
    assert_eq!(outline(measured.trace.calls()), ALL_MACROS);
    assert_eq!(measured.outcome.stdout, "off\non\n");
    assert_eq!(measured.report.notices, [""; 0]);
    let roles = ["outer", "named", "solve"].map(|name| &measured.trace.only(name).region.role);
    assert_eq!(roles, ["LOOP", "CODE", "FUNCTION"]);
}

/// Without the definition, the program needs no library and records nothing.
#[track_caller]
fn assert_macros_work(language: Language, source: &str) {
    assert_records_all(need!(Build::enabled(language, source)));

    let disabled = need!(Build::of(language, source)).own_headers().finish();
    assert_eq!(need!(disabled.program()).bare().stdout, "off\noff\n");
}

#[test]
fn c() {
    assert_macros_work(C, "macros.c");
}

#[test]
fn cxx() {
    assert_macros_work(Cxx, "macros.c");
}

#[test]
fn free_form_fortran() {
    assert_macros_work(Fortran, "free.F90");
}

#[test]
fn fixed_form_fortran() {
    assert_macros_work(Fortran, "fixed.F");
}

#[test]
fn other_spellings_of_fortran_names() {
    for spelling in ["-fno-underscoring", "-fsecond-underscore"] {
        assert_records_all(need!(Build::enabled(Fortran, "free.F90")).args([spelling]));
    }
}

#[test]
fn a_region_has_its_file_and_line() {
    let built = need!(Build::enabled(C, "macros.c")).finish();
    let trace = need!(built.program()).measure().trace;
    let region = &trace.only("outer").region;
    let source = std::fs::read_to_string(region.file.as_ref().unwrap()).unwrap();
    let line = source.lines().nth(region.line as usize - 1).unwrap();
    assert!(line.contains("SCOREP_USER_REGION_BEGIN(outer"), "{line}");
}

#[test]
fn cxx_scopes_end_however_they_are_left() {
    let built = need!(Build::enabled(Cxx, "scopes.cpp")).finish();
    let measured = need!(built.program()).measure();
    let expected = "lifetime{first{second{descend{descend} handler}}} destructor";
    assert_eq!(outline(measured.trace.calls()), expected);
    assert_eq!(measured.report.notices, [""; 0]);
}

#[test]
fn marked_regions_nest_with_instrumented_functions() {
    let build = need!(Build::enabled(C, "macros.c"));
    let built = build.args(["-finstrument-functions"]).finish();
    let measured = need!(built.program()).measure();
    let regions = ALL_MACROS
        .replace("{solve", "{solve{solve")
        .replace("]}", "]}}");
    let expected = format!("main{{describe_grid {regions}}}");
    assert_eq!(outline(measured.trace.calls()), expected);
    assert_eq!(measured.report.notices, [""; 0]);
}

#[test]
fn a_launch_lies_in_its_region_unless_recording_is_off() {
    let build = need!(Build::enabled(C, "launch.c")).args(["-std=gnu11", "-isystem"]);
    let level_zero = need!(loader("default")).join("libze_loader.so.1");
    let build = build.args([need!(optional(".deps/include")), level_zero]);
    let built = build.args(["-Wl,--allow-shlib-undefined"]).finish();
    let program = need!(built.program());

    for measured in [program.measure(), super::linking::self_measured(program)] {
        let trace = &measured.trace;
        let launch = "zeCommandListAppendLaunchKernel";
        let shown = |name: &str| name == launch || !name.starts_with("ze");
        let calls = trace.calls().filter(|call| shown(call.name()));
        let (_, callsite) = &trace.only(launch).values[0];
        let call = format!("{launch}[callsite id={callsite}]");
        let expected = format!("main{{offload{{{call}}} MEASUREMENT OFF}}");
        assert_eq!(outline(calls), expected);
        assert_eq!(
            trace.only("seen").submission(),
            trace.only(launch).submission()
        );
        let operations = measured.report.operations;
        assert_eq!((operations.recorded, operations.filtered), (1, 1));
    }
}
