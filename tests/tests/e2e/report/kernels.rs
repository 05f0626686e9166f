//! What the report says of kernels and calls: names, sizes, places in the source, and errors.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use zescore_tests::export::Export;
use zescore_tests::parts::repository;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::{EventKind, Gpu, IN_ORDER};
use zescore_tests::{Launch, MS, Program, need, program, quiet_output, ze_try};

use super::{command, json, number, printed, row};

/// Each line has a number of launches, the word that tells the kernel, and its symbol.
const KERNELS: &str = include_str!("kernels.txt");

#[test]
fn the_kernels_of_frameworks_have_short_names_that_tell_them_apart() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        for words in KERNELS.lines().map(|line| Vec::from_iter(line.split(' '))) {
            let kernel = gpu.kernel(words[2]);
            (0..words[0].parse().unwrap()).for_each(|_: u32| list.launch(kernel, ()));
        }
        list.wait();
    });
    let outcome = program.run(Launch::Launcher);
    let (report, text) = (
        json(&outcome.directory()),
        printed(&outcome.directory(), &[]),
    );
    let (kernels, mut names) = (report["kernels"].as_array().unwrap(), BTreeSet::new());
    for words in KERNELS.lines().map(|line| Vec::from_iter(line.split(' '))) {
        let kernel = kernels
            .iter()
            .find(|it| it["count"].as_u64() == words[0].parse().ok())
            .unwrap();
        let name = kernel["short_name"].as_str().unwrap();
        assert!(
            name.starts_with(words[1]) && name.len() <= words[1].len() + 2,
            "{name}"
        );
        assert!(
            names.insert(name) && text.contains(&format!("  {name}\n")),
            "{text}"
        );
        assert!(kernel["name"].as_str().unwrap().len() > 100);
    }
    let shares: f64 = kernels.iter().map(|it| number(&it["share"])).sum();
    assert!((shares - 1.0).abs() < 1e-9);
}

#[test]
fn the_text_fills_the_width_of_the_terminal_and_no_more() {
    let program = program!(|| {
        let gpu = Gpu::open();
        gpu.synchronous(IN_ORDER)
            .launch(gpu.kernel("long_".repeat(60)), ());
    });
    let outcome = program.run(Launch::Launcher);
    for width in [80, 200] {
        let text =
            quiet_output(command(&outcome.directory(), &[]).env("COLUMNS", width.to_string()));
        let widest = text.lines().map(|line| line.chars().count()).max().unwrap();
        assert!((width - 2..=width).contains(&widest), "{text}");
    }
}

#[test]
fn launch_sizes_waits_and_errors_are_known_with_and_without_a_trace() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work").lasting(50 * MS));
        for groups in [[4, 2, 1], [64, 2, 1], [8, 1, 1]] {
            list.launch_groups(kernel.group_size([32, 1, 1]), groups, ());
        }
        // To be not ready is no error.
        assert_ne!(
            ze_try!(EventHostSynchronize(
                gpu.event(EventKind::Plain).handle,
                20_000
            )),
            0
        );
        list.wait();
        let desc = ze_device_mem_alloc_desc_t::default();
        for _ in 0..2 {
            let result = ze_try!(MemAllocDevice(
                gpu.context,
                &desc,
                0,
                8,
                gpu.device,
                &mut std::ptr::null_mut()
            ));
            assert_eq!(result, ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
        }
        gpu.device_memory(64);
    });
    const ERROR: &str = "ZE_RESULT_ERROR_UNSUPPORTED_SIZE";
    let (traced, profiled) = (
        program.measure(),
        program.profile_only().run(Launch::Launcher),
    );
    for directory in [traced.outcome.directory(), profiled.directory()] {
        let (report, text) = (json(&directory), printed(&directory, &[]));
        let launches = ["smallest_launch", "largest_launch"].map(|key| &report["kernels"][0][key]);
        let launch = |groups| json!({"groups": groups, "group_size": [32, 1, 1]});
        assert_eq!(launches, [&launch([4, 2, 1]), &launch([64, 2, 1])]);
        assert!(text.contains("4×2 of 32 to 64×2 of 32"), "{text}");

        let allocations = row(&report["calls"], "zeMemAllocDevice");
        assert_eq!(allocations["errors"], json!([{"code": ERROR, "count": 2}]));
        let calls = report["calls"].as_array().unwrap();
        assert_eq!(
            calls.iter().map(|it| number(&it["failed"])).sum::<f64>(),
            2.0
        );
        assert!(
            text.contains(&format!("2   3  zeMemAllocDevice: {ERROR}")),
            "{text}"
        );

        let waits = calls
            .iter()
            .filter(|it| it["name"].to_string().contains("Synchronize"));
        let (waited, time) = (
            waits.map(|it| number(&it["seconds"])).sum::<f64>(),
            &report["time"],
        );
        assert!(
            (number(&time["wait_seconds"]) - waited).abs() < 1e-6 && time["jit_seconds"] == 0.0
        );
        assert!(
            (waited + number(&time["other_seconds"]) - number(&report["seconds"])).abs() < 1e-6
        );
    }
    let directory = traced.outcome.directory();
    let mut print = std::process::Command::new(repository(".deps/bin/otf2-print"));
    let listing = quiet_output(print.arg(directory.join("traces.otf2")));
    assert_eq!(listing.matches(ERROR).count(), 2);
    let export = Export::read(&directory);
    assert_eq!(
        export.named("zeMemAllocDevice")[1].arguments["error"],
        ERROR
    );
}

/// The names from the root to each row of the call tree that has this name.
fn paths_to<'a>(report: &'a Value, name: &str) -> Vec<(String, &'a Value)> {
    let rows = report["call_paths"].as_array().unwrap();
    let path = |row| {
        let chain = std::iter::successors(Some(row), |it: &&Value| {
            Some(&rows[it["parent"].as_u64()? as usize])
        });
        let names: Vec<_> = chain.map(|it| it["name"].as_str().unwrap()).collect();
        (Vec::from_iter(names.into_iter().rev()).join("/"), row)
    };
    rows.iter()
        .filter(|row| row["name"] == name)
        .map(path)
        .collect()
}

#[test]
fn kernels_have_their_lines_and_unwinding_gives_every_call_its_own() {
    let source = include_str!("../../../programs/functions/lines.c");
    let line = |text| 1 + source.lines().position(|it| it.ends_with(text)).unwrap();
    let program = need!(Program::built("functions-lines"));
    let report = json(&program.run(Launch::Launcher).directory());
    let kernel = row(&report["kernels"], "second");
    assert!(kernel["file"].as_str().unwrap().ends_with("/lines.c"));
    assert_eq!(kernel["line"], line("// second"));

    let measured = program.env("SCOREP_ENABLE_UNWINDING", "true").verify();
    let report = json(&measured.outcome.directory());
    let places = |name| {
        let found = paths_to(&report, name).into_iter();
        BTreeSet::from_iter(found.map(|(path, row)| (path, number(&row["line"]) as usize)))
    };
    let (launch, inside) = ("zeCommandListAppendLaunchKernel", "main/solve/phase/step");
    let launches = ["// first", "// second"].map(|it| (format!("{inside}/{launch}"), line(it)));
    assert_eq!(places(launch), launches.into());
    let parent =
        |name| &report["call_paths"][number(&paths_to(&report, name)[0].1["parent"]) as usize];
    assert_eq!(
        [&parent("first")["line"], &parent("second")["line"]],
        [line("// first"), line("// second")]
    );
    let wait = "zeEventHostSynchronize";
    assert_eq!(
        places(wait),
        [(format!("main/solve/{wait}"), line("// wait"))].into()
    );
    let roots = report["call_paths"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["parent"].is_null());
    assert_eq!(Vec::from_iter(roots.map(|it| &it["name"])), ["main"]);
}
