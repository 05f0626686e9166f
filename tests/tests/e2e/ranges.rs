//! The names that programs give through Kokkos, OpenMP, ITT and NVTX, with the real runtimes.

use zescore_tests::build::{Build, Built};
use zescore_tests::parts::{loader, optional, repository};
use zescore_tests::report::Report;
use zescore_tests::{Program, need};

/// The plug-in whose `work` launches the kernel `step` ten times.
pub fn plugin() -> Option<Built> {
    Some(Build::for_safety("work.c")?.shared().finish())
}

pub fn python(plugin: &Built, mode: &str) -> Option<Program> {
    let script = repository("tests/programs/sources/ranges.py");
    let program = Program::new(optional(".deps/bin/python")?)?;
    Some(
        program
            .args([script.display(), plugin.executable().display()])
            .args([mode]),
    )
}

/// For each call path that ends in `last`, the program's own regions on it and its visits.
fn paths_to(report: &Report, last: &str) -> Vec<(String, u64)> {
    let rows = &report.call_paths;
    let describe = |index: usize| {
        let above = std::iter::successors(rows[index].parent, |&it| rows[it].parent);
        let mut names: Vec<_> = above
            .filter(|&it| rows[it].kind == "region")
            .map(|it| &*rows[it].name)
            .collect();
        names.reverse();
        (names.join(" > "), rows[index].count)
    };
    let mut paths: Vec<_> = (0..rows.len())
        .filter(|&it| rows[it].name == last)
        .map(describe)
        .collect();
    paths.sort();
    paths
}

#[track_caller]
fn assert_paths(report: &Report, last: &str, expected: &[(&str, u64)]) {
    let expected: Vec<_> = expected
        .iter()
        .map(|&(path, count)| (path.to_owned(), count))
        .collect();
    assert_eq!(paths_to(report, last), expected, "{last}");
}

#[test]
fn kernels_lie_under_itt_tasks_and_nvtx_ranges() {
    let plugin = need!(plugin());
    for (mode, variable) in [
        ("itt", "INTEL_LIBITTNOTIFY64"),
        ("nvtx", "NVTX_INJECTION64_PATH"),
    ] {
        let program = need!(python(&plugin, mode));
        let measured = program.measure();
        assert_paths(
            &measured.report,
            "step",
            &[("", 10), ("outer > <stép>", 20)],
        );
        assert_eq!(
            measured.outcome.stderr.lines().count(),
            measured.outcome.messages().len()
        );
        // The user's own choice of a tool stands.
        let report = program.env(variable, "libm.so.6").measure().report;
        assert_paths(&report, "step", &[("", 30)]);
    }
}

fn kokkos() -> Option<Program> {
    let program = Program::new(optional("target/programs/kokkos")?)?;
    let program = program
        .env("OMP_NUM_THREADS", 1)
        .env("OMP_PROC_BIND", false);
    Some(program.env("LAUNCH", repository("target/programs/launch.so").display()))
}

#[test]
fn a_kernel_lies_under_its_kokkos_label_with_no_fence_of_ours() {
    let measured = need!(kokkos()).measure();
    let report = &measured.report;
    assert_paths(report, "step", &[("time step > smooth", 10)]);
    let mut kernels: Vec<_> = report
        .kernels
        .iter()
        .map(|it| (&*it.name, it.count))
        .collect();
    kernels.sort_unstable();
    // The loop without a label leaves its kernel its own name.
    let unlabelled = ("Kokkos::Impl::Launch", 10);
    assert_eq!(
        kernels,
        [unlabelled, ("pack", 20), ("step", 10), ("unpack", 10)]
    );
    assert_paths(report, "norm", &[("time step", 1)]);
    assert_paths(report, "Kokkos::fence: halo", &[("time step", 1)]);
    assert_paths(report, "Kokkos::deep_copy: field to saved", &[("", 1)]);
    assert!(
        report
            .calls
            .iter()
            .all(|it| !it.name.contains("Tool Fence"))
    );
    assert!(
        measured
            .trace
            .only("smooth")
            .region
            .paradigm
            .contains("KOKKOS")
    );
}

#[test]
fn the_users_kokkos_tool_gets_what_it_gets_without_us() {
    let tool = repository("target/programs/kokkos-tool.so")
        .display()
        .to_string();
    let program = need!(kokkos());
    let own = program
        .clone()
        .env("KOKKOS_TOOLS_LIBS", &tool)
        .bare()
        .stdout;
    assert_eq!(own, "init\nreduce norm\nend 77\ncopy field saved Host 32\n");
    let in_script = |setting: String| {
        program
            .clone()
            .started_by("sh", &["-c", &format!("{setting} \"$0\"")])
    };
    for program in [
        program.clone().env("KOKKOS_TOOLS_LIBS", &tool),
        program
            .clone()
            .args([format!("--kokkos-tools-libs={tool}")]),
        in_script(format!("KOKKOS_PROFILE_LIBRARY={tool}")),
    ] {
        let measured = program.measure();
        assert_eq!(measured.outcome.stdout, own);
        assert_paths(&measured.report, "step", &[("time step > smooth", 10)]);
    }
}

fn offload() -> Option<Program> {
    let libraries = [loader("default")?, optional(".deps/openmp/lib")?];
    let program = Program::built("offload")?.libraries(&[&libraries[0], &libraries[1]]);
    let program = program.env("ONEAPI_DEVICE_SELECTOR", "level_zero:gpu");
    Some(program.env("OMP_TARGET_OFFLOAD", "MANDATORY"))
}

#[test]
fn offloaded_kernels_and_copies_lie_under_their_constructs() {
    let measured = need!(offload()).measure();
    measured.assert_agrees();
    let report = &measured.report;
    assert_paths(
        report,
        "solver::double_it:7",
        &[("!$omp target @offload.f90:7", 3)],
    );
    assert_paths(report, "MAIN:24", &[("!$omp target @offload.f90:24", 1)]);
    assert!(
        report
            .functions
            .iter()
            .all(|it| it.name.starts_with("!$omp"))
    );
    let update = [("!$omp target update @offload.f90:22", 1)];
    assert_paths(
        report,
        "!$omp transfer from device @offload.f90:22",
        &update,
    );
    assert_paths(report, "copy device to host", &update);
    let region = &measured.trace.named("!$omp target @offload.f90:7")[0].region;
    assert!(region.line == 7 && region.file.as_ref().unwrap().ends_with("/offload.f90"));
    assert_eq!(
        measured.outcome.stderr.lines().count(),
        measured.outcome.messages().len()
    );
}

#[test]
fn the_users_openmp_tool_is_the_one_that_runs() {
    let tool = repository("target/programs/openmp-tool.so");
    let measured = need!(offload())
        .env("OMP_TOOL_LIBRARIES", tool.display())
        .measure();
    assert_eq!(measured.outcome.stdout, "the tool has started\n");
    assert_paths(&measured.report, "solver::double_it:7", &[("", 3)]);
}
