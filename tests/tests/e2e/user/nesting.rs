//! What is open where: with threads, forks, pauses and filters, and after misuse.

use std::process::Command;

use zescore_tests::parts::repository;
use zescore_tests::{Measured, need, quiet_output};

use super::{ALL_MACROS, outline};
use zescore_tests::build::Build;
use zescore_tests::build::Language::C;

const WORK: &str = "work[mode=fast items=1]{inside}";

/// Runs a function of `cases.c` that keeps the rules.
#[track_caller]
fn measure(case: &str) -> Option<Measured> {
    let built = Build::enabled(C, "cases.c")?.finish();
    let measured = built.program()?.args([case]).measure();
    assert_eq!(measured.report.notices, [""; 0]);
    Some(measured)
}

/// The outline of each thread of each process, sorted.
fn outlines(measured: &Measured) -> Vec<String> {
    let trace = &measured.trace;
    let of_location = |location| {
        let calls = trace.calls();
        outline(calls.filter(|call| std::rc::Rc::ptr_eq(&call.location, location)))
    };
    let mut outlines: Vec<_> = trace.locations.iter().map(of_location).collect();
    outlines.sort();
    outlines
}

#[test]
fn threads_share_handles() {
    let measured = need!(measure("threads"));
    let worker = [WORK; 100].join(" ");
    let expected = ["main{last}", &worker, &worker, &worker, &worker];
    assert_eq!(outlines(&measured), expected);
    let regions = measured.trace.regions.iter();
    assert_eq!(regions.filter(|region| region.name == "work").count(), 1);
}

#[test]
fn handles_survive_a_fork() {
    let parent = format!("main{{parent[takes=the first ids]{{{WORK}}} last}}");
    assert_eq!(outlines(&need!(measure("forks"))), [&parent, WORK]);
}

#[test]
fn pauses_may_cross_regions() {
    let expected = "main{ends while off{MEASUREMENT OFF} MEASUREMENT OFF after last}";
    assert_eq!(outlines(&need!(measure("pauses"))), [expected]);
}

#[test]
fn another_thread_may_end_a_pause() {
    let measured = need!(measure("pause_of_two_threads"));
    assert_eq!(outlines(&measured), ["main{MEASUREMENT OFF after last}"]);
}

#[test]
fn a_region_joins_its_group() {
    let measured = need!(measure("group"));
    let anchor = measured.outcome.directory().join("traces.otf2");
    let mut print = Command::new(repository(".deps/bin/otf2-print"));
    let definitions = quiet_output(print.arg("-G").arg(anchor));
    let is_group = |line: &&str| line.starts_with("GROUP") && line.contains("\"solvers\"");
    let group = definitions.lines().find(is_group).unwrap();
    assert!(group.contains("\"member\""), "{group}");
}

#[test]
fn filters_exclude_by_name_and_by_file() {
    let built = need!(Build::enabled(C, "macros.c")).finish();
    let steps = "step[instance=1] step[instance=2] ";
    let by_name = ALL_MACROS
        .replace(steps, "")
        .replace("named{", "")
        .replace("]}", "]");
    // A region by name has no file, and takes over the values of the one that is left out.
    let by_file = "named[shift=-3 size=5000000000 method=cg balance=-7 cells=9 error=0.25] \
                   MEASUREMENT OFF";
    for (block, patterns, expected) in [
        ("REGION", "st* named", by_name.as_str()),
        ("FILE", "*/macros.c", by_file),
    ] {
        let filter = built.folder().join("filter");
        let rules =
            format!("SCOREP_{block}_NAMES_BEGIN EXCLUDE {patterns} SCOREP_{block}_NAMES_END");
        std::fs::write(&filter, rules).unwrap();
        let program = need!(built.program()).env("SCOREP_FILTERING_FILE", filter.display());
        let measured = program.measure();
        assert_eq!(outlines(&measured), [expected]);
        assert_eq!(measured.report.notices, [""; 0]);
    }
}

#[test]
fn misuse_gives_one_notice_and_a_valid_trace() {
    let built = need!(Build::enabled(C, "cases.c")).finish();
    for (case, recorded, notice) in [
        (
            "end_without_begin",
            "a ",
            "\"a\" was ignored, since it was not open",
        ),
        (
            "wrong_nesting",
            "a{b} ",
            "\"b\" was still open at the end of \"a\"",
        ),
        ("null_names", "", "null pointer"),
        ("unset_region", "", "uninitialised region handle"),
        ("unset_metric", "", "uninitialised metric handle"),
        ("unknown_type", "", "\"m\" was ignored, since its type"),
        (
            "wrong_type",
            "a[m=2 m=0] ",
            "converted to that of the metric \"m\"",
        ),
        ("late_group", "a ", "a group for the region \"a\""),
    ] {
        let measured = need!(built.program()).args([case]).measure();
        assert_eq!(outlines(&measured), [format!("main{{{recorded}last}}")]);
        let notices = &measured.report.notices;
        let told = notices.len() == 1 && notices[0].contains(notice);
        assert!(told, "{case}: {notices:?}");
    }
}
