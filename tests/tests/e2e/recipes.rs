//! The manual's recipes for SYCL and Python, and its way to trace only some steps.

use std::process::Command;

use tempfile::TempDir;
use zescore_tests::build::Build;
use zescore_tests::parts::{optional, product, repository};
use zescore_tests::trace::Trace;
use zescore_tests::{Program, need, quiet_output};

use crate::sycl::{Adapter, on_sycl};

/// `steps.cpp`, compiled with further options. It lasts as long as the folder does.
fn sycl_steps(options: &[&str]) -> Option<(Program, TempDir)> {
    let mut icpx = Command::new(optional(".deps/sycl/bin/icpx")?);
    let folder = tempfile::tempdir().unwrap();
    let executable = folder.path().join("steps");
    icpx.args(["-fsycl", "-g", "-O2", "-I"]);
    icpx.args(["include", "tests/programs/recipes/steps.cpp"].map(repository));
    quiet_output(icpx.args(options).arg("-o").arg(&executable));
    Some((on_sycl(Program::new(executable)?, Adapter::V2)?, folder))
}

/// For each visit of the region whose name begins so, how many kernels were submitted inside it.
fn launches_inside(trace: &Trace, name: &str) -> Vec<usize> {
    let ids: Vec<_> = trace.kernels().map(|k| k.submission().unwrap()).collect();
    let launches: Vec<_> = trace
        .calls()
        .filter(|call| call.submission().is_some_and(|id| ids.contains(&id)))
        .collect();
    let visits = trace.calls().filter(|call| call.name().starts_with(name));
    visits
        .map(|visit| {
            let inside = launches
                .iter()
                .filter(|call| visit.start <= call.start && call.end <= visit.end);
            inside.count()
        })
        .collect()
}

#[test]
fn sycl_kernels_lie_under_the_instrumented_host_functions() {
    let (program, _folder) = need!(sycl_steps(&["-Xarch_host", "-finstrument-functions"]));
    let measured = program.measure();
    measured.assert_agrees();
    assert_eq!(measured.trace.named("Increment").len(), 5);
    assert_eq!(launches_inside(&measured.trace, "advance("), [1; 5]);
}

#[test]
fn only_the_steps_with_recording_on_are_traced_and_unwound() {
    let library = product("libzescore.so");
    let folder = library.parent().unwrap().display();
    let (program, _folder) = need!(sycl_steps(&[
        "-DSCOREP_USER_ENABLE",
        &format!("-L{folder}"),
        &format!("-Wl,-rpath,{folder}"),
        "-lzescore",
        "-Wl,--allow-shlib-undefined",
    ]));
    let measured = program.env("SCOREP_ENABLE_UNWINDING", true).measure();
    let all = measured.report.operations;
    assert_eq!((all.recorded, all.filtered, all.lost), (2, 3, 0));
    // Each step has a visit for its launch and one for its wait.
    assert_eq!(launches_inside(&measured.trace, "advance("), [1, 0, 1, 0]);
}

#[test]
fn a_python_region_holds_the_launches_made_inside_it() {
    let library = need!(Build::for_safety("work.c")).shared().finish();
    let python = need!(optional(".deps/bin/python"));
    let script = repository("tests/programs/recipes/steps.py");
    let program = need!(Program::new(python));
    let program = program.args([script.display(), library.executable().display()]);
    let trace = program.measure().trace;
    assert_eq!(trace.kernels().count(), 40);
    assert_eq!(launches_inside(&trace, "time step"), [10; 3]);
}
