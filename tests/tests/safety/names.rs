//! Regions have the names that Score-P gives them, so that its filters match.

use zescore_tests::build::Build;
use zescore_tests::need;
use zescore_tests::report::Report;

use crate::support::*;

fn routines(report: &Report) -> Vec<&str> {
    let mut names: Vec<_> = report.functions.iter().map(|it| &*it.name).collect();
    names.retain(|name| !name.eq_ignore_ascii_case("main") && *name != "MAIN__");
    names.sort();
    names
}

#[test]
fn a_filter_names_fortran_routines_as_their_source_does_and_idle_rules_are_named() {
    let built = need!(Build::for_safety("routines.f90"))
        .instrumented()
        .finish();
    let program = need!(built.program());
    let all = [
        "small_product",
        "smooth",
        "solver::assemble",
        "solver::relax",
    ];
    assert_eq!(routines(&program.measure().report), all);

    let filter = built.folder().join("filter");
    let text = "SCOREP_REGION_NAMES_BEGIN
        EXCLUDE smooth solver::relax
                small_product_ smoth
        SCOREP_REGION_NAMES_END";
    std::fs::write(&filter, text).unwrap();
    let report = program
        .env("SCOREP_FILTERING_FILE", filter.display())
        .measure()
        .report;
    assert_eq!(routines(&report), ["solver::assemble"]);
    assert_has_notice(&report, &["matched nothing: smoth (line 3)"]);
}
