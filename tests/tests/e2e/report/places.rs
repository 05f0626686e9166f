//! Where the page and the tables go, and what is refused.

use std::fs;

use zescore_tests::{Launch, program};

use super::{command, json, printed, said};
use crate::support::run_kernels;

#[test]
fn the_page_goes_into_the_experiment_or_wherever_it_can() {
    let outcome = program!(|| run_kernels(3)).run(Launch::Launcher);
    let (directory, work) = (outcome.directory(), tempfile::tempdir().unwrap());
    let page = printed(&directory, &["--html", "-o", "-"]);
    let assert_goes = |options: &[&str], path: &str| {
        let (status, said) = said(command(&directory, options).current_dir(&work));
        assert!(
            status == 0 && said.ends_with(&format!("the page is {path}\n")),
            "{said}"
        );
        assert!(fs::read_to_string(work.path().join(path)).unwrap() == page);
    };
    let beside = directory.join("report.html");
    assert_goes(&["--html"], beside.to_str().unwrap());
    assert_goes(&["--html", "-o", "mine.html"], "mine.html");
    assert_goes(&["--html", "-o", "new/"], "new/report.html");
    // Unlike a lack of permission, this stops root too.
    fs::remove_file(&beside).unwrap();
    fs::create_dir(&beside).unwrap();
    assert_goes(&["--html"], "results-report.html");

    let refusals: [(&[&str], _, _); 9] = [
        (
            &["--html", "-o", "/dev/full"],
            1,
            "cannot write \"/dev/full\"",
        ),
        (&["--html", "--from", "900"], 1, "no time from 900 s"),
        (&["--html", "--ranks", "7"], 1, "none of those ranks"),
        (&["--html", "--ranks", "7-3"], 2, "a rank or a range"),
        (&["--html", "--csv"], 2, "cannot be used with"),
        (&["--json", "--to", "1"], 2, "cannot be used with"),
        (&["--to", "1"], 2, "--html"),
        (&["--table", "kernels"], 2, "--csv"),
        (
            &["--csv", "--table", "kernel"],
            1,
            "only kernels, kernel_resources, copies",
        ),
    ];
    for (options, expected, part) in refusals {
        let (status, said) = said(&mut command(&directory, options));
        assert!(
            status == expected && said.contains(part),
            "{options:?}: {said}"
        );
    }
}

#[test]
fn csv_has_the_numbers_of_the_json_in_one_stream_or_a_file_for_each_table() {
    let directory = &program!(|| run_kernels(3)).run(Launch::Launcher);
    let directory = directory.directory();
    let kernels = printed(&directory, &["--csv", "--table", "kernels"]);
    let (heading, row) = kernels.trim_end().split_once('\n').unwrap();
    assert_eq!(
        heading,
        "name,count,seconds,mean_seconds,min_seconds,max_seconds,share,short_name"
    );
    let kernel = &json(&directory)["kernels"][0];
    for (key, cell) in heading.split(',').zip(row.split(',')).skip(1).take(6) {
        let ratio = cell.parse::<f64>().unwrap() / kernel[key].as_f64().unwrap();
        assert!((ratio - 1.0).abs() < 1e-12, "{key}");
    }

    let all = printed(&directory, &["--csv"]);
    assert!(all.starts_with(&format!("table,{heading},")));
    assert!(all.contains(&format!("\nkernels,{row},,")));
    let folder = directory.with_file_name("tables");
    printed(
        &directory,
        &["--csv", "-o", &format!("{}/", folder.display())],
    );
    assert_eq!(
        fs::read_to_string(folder.join("kernels.csv")).unwrap(),
        kernels
    );
    let files = fs::read_dir(folder).unwrap();
    let rows = files.map(|file| {
        fs::read_to_string(file.unwrap().path())
            .unwrap()
            .lines()
            .count()
            - 1
    });
    assert_eq!(rows.sum::<usize>(), all.lines().count() - 1);
}
