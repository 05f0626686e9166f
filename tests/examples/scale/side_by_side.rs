//! What is left for one process when each rank writes its own events, and what a merge costs.

use std::path::Path;
use std::process::Command;

use zescore_experiment::Experiment;
use zescore_tests::parts::product;

use crate::cost::Cost;
use crate::rank::Workload;
use crate::{MIB, check, job};

/// Gives each rank 100,000 events.
pub fn workload(uses_mpi: bool) -> Workload {
    Workload {
        steps: if uses_mpi { 238 } else { 294 },
        uses_mpi,
        ..Workload::plain(true)
    }
}

pub fn table(smallest: u32, largest: u32) {
    println!(
        "| Side by side | Ranks | All ranks' CPU, s | Serial CPU, s | Serial share | Serial wall, s \
         | Serial peak, MiB |\n|---|{}",
        "--:|".repeat(6)
    );
    row("100,000 events a rank", smallest, workload(false));
    row("The same with MPI records", largest, workload(true));

    println!("\n| Merge | Locations | User CPU, s | All CPU, s |\n|---|--:|--:|--:|");
    for ranks in [smallest, largest] {
        let scratch = tempfile::tempdir().unwrap();
        let [theirs, merged] = ["theirs", "merged"].map(|name| scratch.path().join(name));
        job::run(
            &theirs,
            ranks,
            Workload {
                steps: 1,
                ..Workload::plain(true)
            },
        );
        finalize(&theirs, &[]);
        let mut zescore = Command::new(product("zescore"));
        let cost = Cost::of(zescore.arg("merge").arg(&theirs).arg("-o").arg(&merged));
        let locations = merged.join("traces").read_dir().unwrap().count() / 2;
        println!(
            "| Passed through | {locations} | {:.2} | {:.2} |",
            cost.user_seconds, cost.cpu_seconds
        );
    }
    println!();
}

fn finalize(directory: &Path, options: &[&str]) -> Cost {
    Cost::of(
        Command::new(product("zescore"))
            .arg("finalize")
            .args(options)
            .arg(directory),
    )
}

fn row(case: &str, ranks: u32, workload: Workload) {
    let scratch = tempfile::tempdir().unwrap();
    let directory = &scratch.path().join("job");
    job::run(directory, ranks, workload);
    let journals = Experiment::open(directory).unwrap().journals().unwrap();
    let names = journals
        .iter()
        .map(|it| it.file_name().unwrap().to_str().unwrap());
    let of_ranks: f64 = names
        .map(|it| finalize(directory, &["--journal", it]).cpu_seconds)
        .sum();
    // SAFETY: the call has no preconditions. It keeps the ranks' write-back out of the figures.
    unsafe { libc::sync() };
    let serial = finalize(directory, &[]);
    println!(
        "| {case} | {ranks} | {of_ranks:.1} | {:.2} | {:.1} % | {:.2} | {:.0} |",
        serial.cpu_seconds,
        100.0 * serial.cpu_seconds / (of_ranks + serial.cpu_seconds),
        serial.seconds,
        serial.peak_bytes as f64 / MIB,
    );
    check::job(directory, ranks, workload);
}
