//! The `runtime` class: the SYCL runtime's calls as the sources of arrows.

use std::collections::BTreeSet;
use std::path::PathBuf;

use zescore_tests::export::Export;
use zescore_tests::parts::{optional, repository};
use zescore_tests::{Launch, Program, check_each, need};

use crate::arrows::{CLASSES, exported};
use crate::support::filtered;
use crate::sycl::{Adapter, on_sycl, suite};

const LAUNCH: &str = "urEnqueueKernelLaunch";
const COPY: &str = "urEnqueueUSMMemcpy";
const FRAMEWORK: &str = "XPTI_FRAMEWORK_DISPATCHER";

/// The names of the sources of the operations of a category.
fn sources<'a>(export: &'a Export, category: &str) -> Vec<&'a str> {
    let work = export.operations().filter(|work| work.category == category);
    let names = work.map(|work| export.source(work).map_or("none", |call| &call.name));
    BTreeSet::from_iter(names).into_iter().collect()
}

fn is_driver_launch(name: &str) -> bool {
    name.starts_with("zeCommandListAppendLaunchKernel")
}

fn under(adapters: &[Adapter], case: &str) -> Vec<(Adapter, Program)> {
    let program = |&adapter| Some((adapter, suite(adapter, &[case])?));
    adapters.iter().map_while(program).collect()
}

#[test]
fn the_runtimes_call_is_the_source_and_holds_the_drivers() {
    let adapters = [Adapter::V2, Adapter::V1Immediate];
    check_each(under(&adapters, "usm"), |adapter, program| {
        let launch = match adapter {
            Adapter::V2 => Launch::Launcher,
            _ => Launch::Preload,
        };
        let export = exported(&program, launch);
        assert_eq!(sources(&export, "kernel"), [LAUNCH]);
        assert_eq!(sources(&export, "copy"), [COPY]);
        let driver = export.slices.iter().find(|s| is_driver_launch(&s.name));
        assert!(export.named(LAUNCH)[0].holds(driver.unwrap()));
    });
}

#[test]
fn without_the_runtimes_call_the_drivers_is_the_source() {
    let program = need!(suite(Adapter::V2, &["usm"]));
    let off = program.clone().env(CLASSES, "default,~runtime");
    let off = exported(&off, Launch::Launcher);
    assert!(off.slices.iter().all(|s| !s.name.starts_with("ur")));
    assert!(matches!(sources(&off, "kernel")[..], [call] if is_driver_launch(call)));

    // The copies keep their source though their driver calls are filtered.
    let names = format!("{LAUNCH} zeCommandListAppendMemoryCopy");
    let filter = format!("SCOREP_REGION_NAMES_BEGIN EXCLUDE {names} SCOREP_REGION_NAMES_END");
    let (program, _file) = filtered(program, filter);
    let export = exported(&program, Launch::Launcher);
    assert_eq!(sources(&export, "kernel"), sources(&off, "kernel"));
    assert_eq!(sources(&export, "copy"), [COPY]);
}

#[test]
fn a_runtime_call_whose_work_is_not_selected_has_no_arrow() {
    let program = need!(suite(Adapter::V2, &["usm"]));
    for (classes, kernels, copies) in [
        ("runtime", &[][..], &[][..]),
        ("runtime,kernel", &[LAUNCH], &[]),
        ("runtime,memcpy", &[], &[COPY]),
    ] {
        let export = exported(&program.clone().env(CLASSES, classes), Launch::Launcher);
        assert_eq!(export.named(LAUNCH).len(), 2);
        assert_eq!(sources(&export, "kernel"), kernels);
        assert_eq!(sources(&export, "copy"), copies);
    }
}

#[test]
fn a_graphs_nodes_come_from_the_call_that_runs_it() {
    let adapters = [Adapter::V2, Adapter::V1Immediate];
    check_each(under(&adapters, "graph"), |_, program| {
        let export = exported(&program, Launch::Launcher);
        let calls = export.named("urEnqueueCommandBufferExp");
        let runs = calls.iter().flat_map(|call| [call.submission(); 3]);
        let kernels = export.operations().filter(|work| work.category == "kernel");
        let ids: Vec<_> = kernels.map(|kernel| kernel.submission()).collect();
        assert_eq!((calls.len(), ids), (5, runs.collect()));
    });
}

#[test]
fn work_behind_a_host_task_comes_from_the_thread_that_submits_it() {
    let adapters = [Adapter::V2, Adapter::V1Immediate, Adapter::V1Regular];
    check_each(under(&adapters, "host-task"), |_, program| {
        let export = exported(&program, Launch::Launcher);
        let submits = |name: &str| is_driver_launch(name) || name.contains("CommandLists");
        for name in ["BeforeHostTask", "AfterHostTask"] {
            let call = export.source(export.named(name)[0]).unwrap();
            let mut inside = export.slices.iter().filter(|slice| call.holds(slice));
            assert!(submits(&call.name) || inside.any(|slice| submits(&slice.name)));
        }
        let [before, after] = ["BeforeHostTask", "AfterHostTask"].map(|n| export.named(n)[0]);
        assert!(export.source(after).unwrap().start >= before.end);
    });
}

#[test]
fn the_stack_is_taken_once_above_the_runtimes_call() {
    let program = need!(suite(Adapter::V2, &["usm"]));
    let measured = program.env("SCOREP_ENABLE_UNWINDING", true).measure();
    let (call, kernel) = (
        measured.trace.named(LAUNCH)[1],
        measured.trace.only("UsmAdd"),
    );
    assert_eq!((call.values.len(), &call.values), (1, &kernel.values));
    let around = measured.trace.calls().filter(|other| other.overlaps(call));
    let (outer, inner): (Vec<_>, Vec<_>) = around.partition(|other| other.depth <= call.depth);
    assert_eq!(outer[0].name(), "main");
    assert!(inner.iter().all(|visit| visit.name().starts_with("ze")));
}

fn library() -> Option<PathBuf> {
    optional("target/programs/sycl-library.so")
}

#[test]
fn a_runtime_that_is_opened_late_finds_its_framework() {
    // Only the library knows where the runtime is.
    let loader = need!(zescore_tests::parts::loader("default"));
    let program = need!(Program::built("open-late")).args([need!(library()).display()]);
    let program = need!(on_sycl(program, Adapter::V2)).libraries(&[&loader]);
    assert_eq!(
        sources(&exported(&program, Launch::Preload), "copy"),
        [COPY]
    );
}

#[test]
fn a_runtime_that_a_constructor_starts_is_heard() {
    let program = need!(on_sycl(need!(Program::new("/bin/true")), Adapter::V2));
    let preload = format!("LD_PRELOAD=$LD_PRELOAD:{}", need!(library()).display());
    let program = program.started_by("sh", &["-c", &format!("EARLY=1 {preload} exec $0")]);
    let export = exported(&program, Launch::Launcher);
    assert_eq!(sources(&export, "copy"), [COPY]);
}

#[test]
fn a_runtime_without_the_framework_is_measured_at_the_driver() {
    let program = need!(suite(Adapter::V2, &["usm"])).env(FRAMEWORK, "libmissing.so");
    let measured = program.measure();
    assert!(matches!(&measured.report.notices[..], [only] if only.contains("libxptifw.so")));
    let export = Export::read(&measured.outcome.directory());
    assert_eq!(sources(&export, "copy"), ["zeCommandListAppendMemoryCopy"]);
}

#[test]
fn the_users_own_subscriber_hears_what_it_hears_without_us() {
    let subscriber = need!(optional("target/programs/subscriber.so"));
    let program = need!(suite(Adapter::V2, &["usm"]))
        .env(
            FRAMEWORK,
            repository(".deps/sycl/lib/libxptifw.so").display(),
        )
        .env("XPTI_SUBSCRIBERS", subscriber.display())
        .env("XPTI_TRACE_ENABLE", 1)
        .env("UR_ENABLE_LAYERS", "UR_LAYER_TRACING");
    let (bare, measured) = (program.bare(), program.measure());
    for line in ["begin urEnqueueKernelLaunch with an event", "task"] {
        assert!(bare.stdout.contains(line), "{}", bare.stdout);
    }
    assert_eq!(measured.outcome.stdout, bare.stdout);
    let export = Export::read(&measured.outcome.directory());
    assert_eq!(sources(&export, "kernel"), [LAUNCH]);
}

#[test]
fn with_the_class_off_the_runtimes_variables_stay_unset() {
    let program = need!(Program::new("/usr/bin/env")).env(CLASSES, "default,~runtime");
    for launch in [Launch::Launcher, Launch::Preload] {
        let variables = program.run(launch).stdout;
        assert!(variables.contains("ZESCORE_RUN") && !variables.contains(FRAMEWORK));
        assert!(!variables.contains("UR_ENABLE_LAYERS"));
    }
}
