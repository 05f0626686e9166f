//! Holds the results against what was recorded, with readers that are not ours.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use zescore_tests::parts::optional;
use zescore_tests::report::Report;
use zescore_tests::{need, quiet_output};

use crate::rank::{FUNCTIONS, KERNELS, QUEUES, RANKS_PER_HOST, THREADS, Workload};

/// pycubexr makes an object of every value.
const MOST_FOR_PYCUBEXR: u32 = 1_000;

const SUM_OF_BYTES: &str = "
import sys
from pycubexr import CubexParser
with CubexParser(sys.argv[1]) as profile:
    metrics = [profile.get_metric_by_name(name) for name in ('bytes_get', 'bytes_put')]
    matrices = [profile.get_metric_values(metric) for metric in metrics]
    print(len(profile.get_locations()), sum(int(matrix.values.sum()) for matrix in matrices))
";

pub fn job(directory: &Path, ranks: u32, workload: Workload) {
    let report = summary(directory, ranks, workload.operations_per_rank());
    let further = if workload.has_own_kernel {
        ranks - 1
    } else {
        0
    };
    assert_eq!(report.kernels.len() as u32, KERNELS + further);
    // The sizes count up from 1.
    let copies = u64::from(ranks) * workload.copies_per_rank();
    let bytes = copies * (copies + 1) / 2;
    assert_eq!(report.copies.iter().map(|c| c.bytes).sum::<u64>(), bytes);

    if workload.tracing {
        trace(directory, ranks, workload);
    }
    if ranks <= MOST_FOR_PYCUBEXR {
        let mut python = Command::new(need!(optional(".deps/bin/python")));
        python.args(["-c", SUM_OF_BYTES]);
        let found = quiet_output(python.arg(directory.join("profile.cubex")));
        assert_eq!(found, format!("{} {bytes}\n", ranks * (THREADS + QUEUES)));
    }
}

pub fn replicas(directory: &Path, copies: u32, original: &Path) {
    summary(
        directory,
        copies,
        Report::read(original).operations.recorded,
    );
    let [one, all] = [original, directory].map(|of| records(of, &["-G"]));
    let (one, all) = need!(one.zip(all));
    assert_eq!(all["LOCATION"], u64::from(copies) * one["LOCATION"]);
    assert_eq!(all["REGION"], one["REGION"]);
}

fn summary(directory: &Path, ranks: u32, operations_per_rank: u64) -> Report {
    let report = Report::read(directory);
    assert!(report.complete && report.operations.lost == 0);
    assert_eq!(report.processes.len(), ranks as usize);
    let operations = u64::from(ranks) * operations_per_rank;
    assert_eq!(report.operations.recorded, operations);
    report
}

fn trace(directory: &Path, ranks: u32, workload: Workload) {
    let (ranks, hosts) = (u64::from(ranks), u64::from(ranks.div_ceil(RANKS_PER_HOST)));
    let defined = need!(records(directory, &["-G"]));
    assert_eq!(defined["LOCATION"], ranks * u64::from(THREADS + QUEUES + 1));
    assert_eq!(defined["SYSTEM_TREE_NODE"], 1 + hosts + ranks);
    assert!(defined["REGION"] < 100, "{defined:?}");
    // A rank's name, its device's UUID and its host's name: nothing for the size of a copy.
    // With MPI, each host also has a communicator.
    let hosts = hosts * (1 + u64::from(workload.uses_mpi));
    assert!(defined["STRING"] < 300 + 2 * ranks + hosts, "{defined:?}");

    for rank in [0, ranks / 2, ranks - 1] {
        let location = |index: u64| (index << 32 | rank).to_string();
        let master = need!(records(directory, &["-L", &location(0)]));
        assert_eq!((master["PROGRAM_BEGIN"], master["PROGRAM_END"]), (1, 1));
        assert_eq!(master["ENTER"], master["LEAVE"]);
        let messages = u64::from(workload.uses_mpi) * u64::from(workload.steps * FUNCTIONS);
        assert_eq!(master.get("MPI_SEND").unwrap_or(&0), &messages);
        // The metrics come between the threads and the queues.
        let copies = location((THREADS + QUEUES).into());
        let copies = need!(records(directory, &["-L", &copies]));
        assert_eq!(copies["ENTER"], workload.copies_per_rank());
    }
}

/// How many records of each kind `otf2-print` shows. It must have no complaint.
fn records(directory: &Path, options: &[&str]) -> Option<BTreeMap<String, u64>> {
    let mut command = Command::new(optional(".deps/bin/otf2-print")?);
    let complaints = tempfile::tempfile().unwrap();
    command.args(options).arg(directory.join("traces.otf2"));
    command.stderr(complaints.try_clone().unwrap());
    let mut reader = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut counts = BTreeMap::new();
    for line in BufReader::new(reader.stdout.take().unwrap()).lines() {
        let kind = line.unwrap().split(' ').next().unwrap().to_owned();
        *counts.entry(kind).or_default() += 1;
    }
    let is_quiet = reader.wait().unwrap().success() && complaints.metadata().unwrap().len() == 0;
    assert!(is_quiet, "{command:?} complains");
    Some(counts)
}
