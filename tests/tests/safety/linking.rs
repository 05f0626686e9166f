//! The program finds the libraries and the symbols that it finds without zescore.

use std::process::Command;

use zescore_tests::build::Build;
use zescore_tests::parts::{loader, product};
use zescore_tests::{Launch, Program, need, quiet_output};

use crate::support::*;

#[test]
fn the_library_needs_only_the_c_library() {
    let mut readelf = Command::new("readelf");
    let section = quiet_output(readelf.arg("-d").arg(product("libzescore.so")));
    let needed = section.lines().filter(|line| line.contains("(NEEDED)"));
    let names: Vec<_> = needed.map(|it| it.split(['[', '.']).nth(1)).collect();
    let of_glibc = ["libc", "ld-linux-x86-64", "libm", "libdl", "libpthread"].map(Some);
    assert!(names.contains(&Some("libc")), "{section}");
    assert!(names.iter().all(|it| of_glibc.contains(it)), "{section}");
}

#[test]
fn a_plugin_gets_the_libgcc_that_it_brings() {
    let folder = need!(loader("default"));
    let plugin = need!(Build::for_safety("work.c")).shared();
    let plugin = plugin.args([format!("-Wl,-rpath,{}", folder.display())]);
    let (plugin, host) = (plugin.finish(), need!(Build::for_safety("open.c")).finish());
    let program = need!(host.program()).libraries(&[]).args(["local"]);
    let program = program.args([plugin.executable().display()]);

    let (own, measured) = (program.bare().stdout, program.verify());
    assert_eq!(measured.outcome.stdout, own);
    assert!(own.contains(".deps/"), "{own}");
    assert_eq!(measured.trace.kernels().count(), 10);
}

#[test]
fn a_loader_that_is_bound_deeply_is_measured_and_one_in_another_namespace_is_named() {
    let plugin = need!(Build::for_safety("work.c")).shared().finish();
    let host = need!(Build::for_safety("open.c")).finish();
    let open = |how| Some(host.program()?.args([how, plugin.executable().to_str()?]));
    assert_eq!(need!(open("deepbind")).verify().trace.kernels().count(), 10);

    let outcome = need!(open("namespace")).run(Launch::Launcher);
    outcome.assert_success();
    assert!(outcome.stderr.contains("dlmopen"), "{}", outcome.stderr);
    assert!(!outcome.stderr.contains("made no Level Zero call"));
}

#[test]
fn optional_libraries_seem_present_only_if_they_are() {
    let host = need!(Build::for_safety("open.c")).finish();
    let program = need!(Build::for_safety("probe.c")).finish();
    let plugin = need!(Build::for_safety("probe.c")).shared().finish();
    let opened = need!(host.program()).args(["local", plugin.executable().to_str().unwrap()]);
    let with_loader = need!(loader("default")).join("libze_loader.so.1");
    for program in [need!(program.program()), opened] {
        let has_loader = program.clone().env("LD_PRELOAD", with_loader.display());
        for (program, found) in [(program, " 0 0 0"), (has_loader, " 1 1 1")] {
            let own = program.bare().stdout;
            assert!(own.contains("MPI_Init 0 0 0") && own.contains(&format!("Groups{found}")));
            assert_eq!(program.run(Launch::Launcher).stdout, own);
        }
    }
}

#[test]
fn another_tool_with_a_dlsym_works_before_and_after_us() {
    let tool = need!(Build::for_safety("other-dlsym.c")).shared().finish();
    let (work, ours) = (need!(work()), product("libzescore.so"));
    for order in [[&ours, &tool.executable()], [&tool.executable(), &ours]] {
        let preload = std::env::join_paths(order).unwrap();
        let program = need!(work.program()).env("LD_PRELOAD", preload.display());
        let outcome = program.run(Launch::Preload);
        outcome.assert_success();
        assert!(outcome.stdout.contains("has seen"), "{order:?}");
        let measured = outcome.results();
        measured.assert_agrees();
        assert_eq!(measured.trace.kernels().count(), 10);
    }
}

/// Valgrind preloads a library with `-z initfirst`.
#[test]
fn a_library_that_starts_before_the_c_library_leaves_the_environment_whole() {
    let library = || {
        Some(
            Build::for_safety("no-libc.c")?
                .shared()
                .args(["-nodefaultlibs"]),
        )
    };
    let first = need!(library()).args(["-Wl,-z,initfirst"]).finish();
    let needed = need!(library()).finish();
    let needing = need!(library()).args(["-Wl,--no-as-needed"]);
    let needing = needing.args([needed.executable()]).finish();
    for library in [first, needing] {
        let program = need!(Program::new("/usr/bin/printenv")).args(["KEPT"]);
        let program = program.env("LD_PRELOAD", library.executable().display());
        let outcome = program.env("KEPT", "whole").run(Launch::Launcher);
        assert_eq!(outcome.stdout, "whole\n", "{}", outcome.stderr);
    }
}

#[test]
fn no_wrapper_sees_our_files_or_our_threads() {
    let tool = need!(Build::for_safety("wrappers.c")).shared().finish();
    let (work, ours) = (need!(work()), product("libzescore.so"));
    for order in [[&ours, &tool.executable()], [&tool.executable(), &ours]] {
        let preload = std::env::join_paths(order).unwrap();
        let program = need!(work.program())
            .started_by("env", &[&format!("LD_PRELOAD={}", preload.display())]);
        let stdout = program.measure().outcome.stdout;
        let calls = stdout
            .strip_suffix(" calls\n")
            .and_then(|it| it.parse().ok());
        assert!(calls > Some(0u64), "{stdout}");
    }
}

#[test]
fn a_sanitizer_finds_nothing_however_it_is_linked() {
    for options in [
        &["-fsanitize=address"][..],
        &["-fsanitize=address", "-static-libasan"],
    ] {
        let built = need!(Build::for_safety("work.c")).args(options).finish();
        // The program leaves its objects to the driver, which has pointers to all of them.
        let program = need!(built.program());
        assert_eq!(program.verify().trace.kernels().count(), 10, "{options:?}");
    }
}
