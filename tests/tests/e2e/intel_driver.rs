//! Intel's own driver, posing as a Max GPU. It accepts and refuses calls as on hardware, but runs
//! nothing and has no clock.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zescore_tests::parts::{optional, product, repository};
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{Launch, Measured, Program, cases, check_each, need, program};

use crate::devices::uuid;
use crate::support::{Player, Route};
use crate::sycl::{self, Adapter};

/// The driver needs a newer C library than the system may have, and so its own dynamic linker.
fn without_hardware(program: Program) -> Option<Program> {
    let folder = optional(".deps/intel-driver")?;
    let libraries = std::env::join_paths([&folder, &repository(".deps/sycl/lib")]).unwrap();
    let options = ["--library-path", libraries.to_str().unwrap()];
    let program = program
        .started_by(folder.join("ld-linux-x86-64.so.2"), &options)
        .driver(folder.join("libze_intel_gpu.so.1"))
        .env("NEOReadDebugKeys", 1)
        .env("SetCommandStreamReceiver", 1)
        .env("UseAubStream", 0)
        .env("ProductFamilyOverride", "pvc")
        .env("HardwareInfoOverride", "8x8x8")
        .env("NEO_CACHE_PERSISTENT", 0);
    Some(program)
}

/// The driver takes all our calls, the run is prompt, and all work is lost and has no times.
#[track_caller]
fn measure(program: Program) -> Measured {
    let measured = program.measure();
    let (report, elapsed) = (&measured.report, measured.outcome.elapsed);
    assert!(elapsed.as_secs() < 10, "it took {elapsed:?}");
    assert!(
        !report.notices.iter().any(|n| n.contains("refused")),
        "{:?}",
        report.notices
    );
    assert_eq!(report.operations.lost, report.operations.submitted);
    assert_eq!(
        measured.trace.operations().count() + measured.trace.replays().count(),
        0
    );
    measured
}

#[test]
fn a_sycl_program_runs_to_its_end_and_its_work_is_reported_as_lost() {
    for adapter in [Adapter::V1Immediate, Adapter::V1Regular] {
        let program = need!(sycl::suite(adapter, &["no-check"]).and_then(without_hardware));
        let measured = measure(program);
        assert_eq!(measured.outcome.stdout, "ok\n");
        assert_eq!(
            measured
                .trace
                .named("zeCommandListAppendLaunchKernel")
                .len(),
            3
        );
        assert!(
            measured.report.operations.lost >= 5,
            "two copies and three kernels"
        );
    }
}

#[test]
fn the_driver_takes_what_we_add_to_every_kind_of_list() {
    let programs = cases(Style::ALL, |style| {
        let gpu = Gpu::open();
        let (to, from) = (gpu.device_memory(4096), gpu.device_memory(4096));
        let append = |list: List| {
            list.copy(to, from, ());
            for kind in [
                Plain,
                Timestamp,
                Mapped,
                Ipc,
                IpcTimestamp,
                CounterPool,
                ZexTimestamp,
            ] {
                if style.in_order || !kind.is_counter_based() {
                    let event = gpu.event(kind);
                    (0..2).for_each(|_| list.fill(to, 0, event));
                    list.barrier(after([event]));
                    if !kind.is_counter_based() {
                        list.reset_event(event);
                    }
                }
            }
        };
        append(gpu.immediate(style));
        for route in Route::REPLAYING {
            let (list, player) = (gpu.regular(style), Player::open(gpu, route, style));
            append(list);
            list.close();
            (0..3).for_each(|_| player.play(list));
        }
    });
    let programs = programs.map_while(|(style, p)| Some((style, without_hardware(p)?)));
    check_each(programs, |style, program| {
        let in_each_run = if style.in_order { 22 } else { 16 };
        assert_eq!(measure(program).report.operations.lost, 7 * in_each_run);
    });
}

/// A copy of the library, beside a `zescore` that can load the driver.
fn library_with_able_command(folder: &Path) -> PathBuf {
    let (library, command) = (folder.join("libzescore.so"), folder.join("zescore"));
    std::fs::copy(product("libzescore.so"), &library).unwrap();
    let (driver, zescore) = (repository(".deps/intel-driver"), product("zescore"));
    let linker = driver.join("ld-linux-x86-64.so.2");
    let script =
        format!("#!/bin/sh\nexec {linker:?} --library-path {driver:?} {zescore:?} \"$@\"\n");
    std::fs::write(&command, script).unwrap();
    std::fs::set_permissions(&command, PermissionsExt::from_mode(0o755)).unwrap();
    library
}

/// Without hardware, this driver crashes in either way of switching metrics on.
#[test]
fn asking_for_counters_costs_one_message() {
    let program = program!(|| {
        let gpu = Gpu::open();
        gpu.immediate(IN_ORDER).fill(gpu.device_memory(4096), 0, ());
    });
    let program = need!(without_hardware(program)).env("ZESCORE_SAMPLE_COUNTERS", "overview");
    let folder = tempfile::tempdir().unwrap();
    let library = library_with_able_command(folder.path());
    let able = program.clone().env("LD_PRELOAD", library.display());
    for (program, launch, cause) in [
        (&program, Launch::Launcher, "found no device"),
        (&program, Launch::Preload, "found no device"),
        (
            &able,
            Launch::Preload,
            "does not start with ZET_ENABLE_METRICS=1",
        ),
    ] {
        let outcome = program.run(launch);
        outcome.assert_success();
        let mut messages = outcome.messages();
        messages.retain(|line| line.contains("no hardware counters"));
        assert!(
            matches!(messages[..], [line] if line.contains(cause)),
            "{}",
            outcome.stderr
        );
        assert_eq!(outcome.results().report.operations.submitted, 1);
    }
}

#[test]
fn two_cards_of_two_tiles_are_told_apart() {
    let programs = cases([("FLAT", 4), ("COMPOSITE", 6)], |_| {
        let all = Gpu::open().all().flat_map(|gpu| gpu.tiles().chain([gpu]));
        for gpu in all {
            gpu.immediate(IN_ORDER).fill(gpu.device_memory(4096), 0, ());
            println!("UUID {}", uuid(gpu));
        }
    });
    let programs = programs.map_while(|(case, p)| Some((case, without_hardware(p)?)));
    check_each(programs, |(hierarchy, count), program| {
        let program = program
            .env("CreateMultipleRootDevices", 2)
            .env("CreateMultipleSubDevices", 2);
        let measured = measure(program.env("ZE_FLAT_DEVICE_HIERARCHY", hierarchy));
        assert_eq!(
            measured.trace.named("zeCommandListAppendMemoryFill").len(),
            count
        );

        let printed = measured
            .outcome
            .stdout
            .lines()
            .filter_map(|l| l.strip_prefix("UUID "));
        let printed: BTreeSet<_> = printed.map(str::to_owned).collect();
        let devices = measured
            .trace
            .locations
            .iter()
            .filter_map(|l| l.device.as_ref());
        let traced: BTreeSet<_> = devices.map(|(_, uuid)| uuid.replace('-', "")).collect();
        assert_eq!((traced.len(), traced), (count, printed));
    });
}
