//! `make bench-scale`: what it costs to finalize a large job. `doc/user/scale.md` has the figures.
//!
//! ```text
//! scale [RANKS...]                measures and checks each case, and prints two tables
//! scale DIR RANKS [trace | long]  only makes the journals of a job, for a profiler to work on
//! ```

mod check;
mod cost;
mod job;
mod rank;
mod side_by_side;
mod world;

use std::path::Path;
use std::process::Command;

use zescore_tests::parts::{product, repository};

use cost::{Cost, files_and_bytes};
use rank::Workload;

const MIB: f64 = (1 << 20) as f64;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let sizes: Result<Vec<u32>, _> = arguments.iter().map(|word| word.parse()).collect();
    match (sizes.as_deref(), &arguments[..]) {
        (Ok([]), _) => table(&[1_000, 3_000, 10_000]),
        (Ok(sizes), _) => table(sizes),
        (_, [directory, ranks, trace @ ..]) => {
            let ranks = ranks.parse().expect("a number of ranks");
            let workload = match trace == ["long"] {
                true => side_by_side::workload(true),
                false => Workload::plain(trace == ["trace"]),
            };
            job::run(directory.as_ref(), ranks, workload);
        }
        _ => panic!("usage: scale [RANKS...], or scale DIR RANKS [trace | long]"),
    }
}

fn table(sizes: &[u32]) {
    side_by_side::table(sizes[0], sizes[sizes.len() - 1]);
    println!(
        "| Case | Ranks | Journals, MiB | Wall, s | CPU, s | Peak, MiB | Files | Trace, MiB \
         | Profile, MiB | Summary, MiB | `report`, s | Again, s |\n|---|{}",
        "--:|".repeat(11)
    );
    let solver = |case, ranks, workload| {
        let make = |directory: &Path| job::run(directory, ranks, workload);
        row(case, ranks, make, |made| check::job(made, ranks, workload));
    };
    for (case, tracing) in [("Trace", true), ("Profile only", false)] {
        for &ranks in sizes {
            solver(case, ranks, Workload::plain(tracing));
        }
    }
    let largest = sizes[sizes.len() - 1];
    let mut own_kernels = Workload::plain(false);
    own_kernels.has_own_kernel = true;
    solver("A kernel for each rank", largest, own_kernels);
    let mut many_copies = Workload::plain(true);
    many_copies.copies = 14;
    solver("A million copy sizes", 512, many_copies);

    let demo = repository("target/demo");
    row(
        "Heat demo, copied",
        largest,
        |directory| job::replicate(directory, largest, &demo),
        |directory| check::replicas(directory, largest, &demo),
    );
}

fn row(case: &str, ranks: u32, make: impl FnOnce(&Path), check: impl FnOnce(&Path)) {
    let scratch = tempfile::tempdir().unwrap();
    let directory = &scratch.path().join("job");
    make(directory);
    // SAFETY: the call has no preconditions. It keeps the journals' write-back out of the figures.
    unsafe { libc::sync() };

    let (journals, journal_bytes) = files_and_bytes(directory);
    let zescore = |verb| Cost::of(Command::new(product("zescore")).arg(verb).arg(directory));
    let [first, report, again] = ["finalize", "report", "finalize"].map(zescore);
    let size = |name| files_and_bytes(&directory.join(name)).1 as f64 / MIB;
    println!(
        "| {case} | {ranks} | {:.0} | {:.1} | {:.1} | {:.0} | {} | {:.0} | {:.0} | {:.1} | {:.2} | {:.2} |",
        journal_bytes as f64 / MIB,
        first.seconds,
        first.cpu_seconds,
        first.peak_bytes as f64 / MIB,
        files_and_bytes(directory).0 - journals,
        size("traces") + size("traces.def"),
        size("profile.cubex"),
        size("summary.json"),
        report.seconds,
        again.seconds,
    );
    check(directory);
}
