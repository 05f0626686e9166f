//! Call paths in the program's own functions, and filters.

use std::collections::BTreeMap;
use std::process::Command;

use zescore_tests::parts::{product, repository};
use zescore_tests::trace::{Trace, Visit};
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, Program, need, program};

use crate::support::{filtered, names};

/// One of the builds of `programs/functions/app.cpp`, with its two plug-ins.
fn app(build: &str) -> Option<Program> {
    let prefix = if build == "plain" { "plain-" } else { "" };
    let plugin = |name| repository(&format!("target/programs/functions-{prefix}{name}.so"));
    let plugins = ["first", "other"].map(|name| plugin(name).display().to_string());
    Some(Program::built(&format!("functions-{build}"))?.args(plugins))
}

/// How many kernels were launched on each path, with the C++ library's frames left out.
fn launches(trace: &Trace) -> BTreeMap<String, usize> {
    let mut paths = BTreeMap::new();
    for kernel in trace.kernels() {
        let call = trace
            .calls()
            .find(|call| call.submission() == kernel.submission())
            .unwrap();
        let holds = |outer: &&Visit| {
            let is_function = outer.region.role == "FUNCTION" && !outer.name().contains("std");
            is_function
                && outer.location.name == call.location.name
                && outer.start <= call.start
                && call.end <= outer.end
        };
        let mut path = names(trace.calls().filter(holds));
        path.dedup();
        path.push(kernel.name());
        *paths.entry(path.join(" > ")).or_default() += 1;
    }
    paths
}

fn expected_launches() -> BTreeMap<String, usize> {
    let paths = [
        ("main > solver::step(int) > launch > stencil", 3),
        ("main > descend > launch > deep", 1),
        ("on_thread > solver::step(int) > launch > stencil", 1),
        ("main > first > launch > from_plugin", 1),
        ("main > other > launch > from_plugin", 1),
    ];
    paths.map(|(path, count)| (path.to_owned(), count)).into()
}

#[test]
fn instrumented_functions_hold_their_launches() {
    for build in ["pie", "fixed"] {
        let trace = need!(app(build)).verify().trace;
        assert_eq!(launches(&trace), expected_launches(), "{build}");
        // The forked child's call is not among them.
        assert_eq!(trace.named("tiny").len(), 100);
        assert_eq!(trace.named("descend").len(), 21);
        for escaped in ["throws", "jumps"] {
            assert!(trace.only(escaped).end <= trace.only("catches").end);
        }
    }
}

#[test]
fn functions_have_their_mangled_names_files_and_lines() {
    let trace = need!(app("pie")).measure().trace;
    for (name, symbol, file, text) in [
        (
            "solver::step(int)",
            "_ZN6solver4stepEi",
            "app.cpp",
            "void step(",
        ),
        ("launch", "launch", "work.c", "void launch("),
        ("other", "other", "plugin.c", "void NAME("),
    ] {
        let region = &trace.named(name)[0].region;
        let source =
            std::fs::read_to_string(repository(&format!("tests/programs/functions/{file}")))
                .unwrap();
        let line = source.lines().position(|line| line.contains(text)).unwrap() as u64 + 1;
        assert_eq!(region.canonical_name, symbol);
        assert!(region.file.as_ref().unwrap().ends_with(file), "{region:?}");
        // GCC points at the opening brace.
        assert!([line, line + 1].contains(&region.line), "{region:?}");
    }
}

#[test]
fn a_stripped_programs_functions_are_named_by_their_places() {
    let trace = need!(app("stripped")).verify().trace;
    let unnamed = trace
        .calls()
        .filter(|call| call.name().starts_with("functions-stripped+0x"));
    assert!(unnamed.count() > 100);
}

#[test]
fn the_stack_gives_call_paths_without_instrumentation() {
    let program = need!(app("plain"));
    let unwound = program
        .clone()
        .env("SCOREP_ENABLE_UNWINDING", "true")
        .verify()
        .trace;
    assert_eq!(launches(&unwound), expected_launches());
    assert!(unwound.named("tiny").is_empty());
    assert!(program.measure().trace.named("main").is_empty());
}

#[test]
fn instrumentation_makes_the_stack_needless() {
    let program = need!(app("pie")).env("SCOREP_ENABLE_UNWINDING", "true");
    let trace = program.measure().trace;
    assert_eq!(launches(&trace), expected_launches());
    assert_eq!(trace.named("main").len(), 1);
}

#[test]
fn the_hooks_of_another_tool_still_get_their_calls() {
    let tool = repository("target/programs/functions-counter.so");
    let program = need!(app("pie")).env("LD_PRELOAD", tool.display());
    let measured = program.measure();
    assert!(measured.outcome.stdout.starts_with("entered "));
    assert_eq!(measured.outcome.stdout, program.bare().stdout);
    assert_eq!(measured.trace.named("tiny").len(), 100);
}

#[test]
fn a_filter_leaves_out_functions_files_calls_and_kernels() {
    let text = "\u{feff}SCOREP_REGION_NAMES_BEGIN\r\n\tEXCLUDE tiny deep zeEvent* # größer\r\n\
        EXCLUDE MANGLED _ZN6solver*\r\nINCLUDE zeEventHostSynchronize\r\nSCOREP_REGION_NAMES_END\r\n\
        SCOREP_FILE_NAMES_BEGIN EXCLUDE */plugin.c";
    let (program, _file) = filtered(need!(app("pie")), text);
    let measured = program.measure();
    let trace = &measured.trace;

    let paths = [
        ("main > launch > stencil", 3),
        ("on_thread > launch > stencil", 1),
        ("main > launch > from_plugin", 2),
    ];
    assert_eq!(
        launches(trace),
        paths.map(|(path, count)| (path.to_owned(), count)).into()
    );
    assert_eq!(measured.report.operations.filtered, 1);
    assert!(trace.named("tiny").is_empty() && trace.named("zeEventCreate").is_empty());
    assert!(!trace.named("zeEventHostSynchronize").is_empty());
    let copy = std::fs::read_to_string(measured.outcome.directory().join("scorep.filter"));
    assert!(copy.unwrap().contains("größer"));
}

#[test]
fn the_program_gets_a_clean_copy_of_a_filter_that_scorep_would_refuse() {
    let show = need!(Program::new("sh")).args(["-c", "cat \"$SCOREP_FILTERING_FILE\""]);
    let (program, _file) = filtered(
        show,
        "\u{feff}SCOREP_REGION_NAMES_BEGIN\r\nEXCLUDE\u{a0}f\r\n",
    );
    assert_eq!(
        program.run(Launch::Launcher).stdout,
        "SCOREP_REGION_NAMES_BEGIN\nEXCLUDE f\n"
    );
}

#[test]
fn a_filtered_node_is_counted_on_every_replay() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, player) = (gpu.regular(IN_ORDER), gpu.immediate(IN_ORDER));
        for name in ["wanted", "unwanted"] {
            list.launch(gpu.kernel(name), ());
        }
        list.close();
        for _ in 0..5 {
            player.append_lists(&[list], ());
            player.wait();
        }
    });
    let (program, _file) = filtered(program, "SCOREP_REGION_NAMES_BEGIN EXCLUDE un*");
    let measured = program.measure();
    assert_eq!(names(measured.trace.kernels()), ["wanted"; 5]);
    assert_eq!(measured.report.operations.filtered, 5);
}

#[test]
fn a_wrong_filter_is_refused_before_the_program_starts() {
    let (program, _file) = filtered(
        need!(Program::built("heat")),
        "SCOREP_REGION_NAMES_BEGIN\n\ntiny",
    );
    let refused = program.run(Launch::Launcher);
    assert_eq!(
        (refused.status.code(), refused.stdout.as_str()),
        (Some(2), "")
    );
    assert!(
        refused
            .stderr
            .contains("line 3: expected EXCLUDE or INCLUDE"),
        "{}",
        refused.stderr
    );
    assert!(!refused.directory().exists());

    let unmeasured = program.run(Launch::Preload);
    unmeasured.assert_success();
    assert_eq!(unmeasured.messages().len(), 1);
}

#[test]
fn filters_from_real_projects_are_accepted() {
    let folder = need!(zescore_tests::parts::shared("data/scorep/filters"));
    let scratch = tempfile::tempdir().unwrap();
    let files: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!files.is_empty());
    for file in files {
        let mut command = Command::new(product("zescore"));
        command
            .current_dir(&scratch)
            .args(["run", "--filter"])
            .arg(&file)
            .arg("true");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{file:?}: {output:?}");
    }
}
