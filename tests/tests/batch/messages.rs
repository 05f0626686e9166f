//! MPI's calls and messages, as independent readers find them in the results.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use zescore_tests::parts::{optional, repository};
use zescore_tests::{Launch, Outcome, Program, need, quiet_output};

use crate::support::*;

with_each_mpi! {
    every_message_has_both_ends,
    each_fortran_binding_has_its_calls_and_messages,
    mpi4py_has_its_messages,
    a_profile_has_the_bytes_of_the_trace,
    groups_select_the_calls,
    only_the_chosen_ranks_are_traced,
}

#[derive(Debug, Deserialize)]
struct Record {
    kind: String,
    rank: u32,
    time: u64,
    communicator: Option<u32>,
    /// The receiver, the sender or the root.
    peer: Option<u32>,
    tag: Option<u32>,
    bytes: Option<u64>,
    request: Option<u64>,
    operation: Option<String>,
    sent: Option<u64>,
    received: Option<u64>,
}

impl Record {
    fn is_send(&self) -> bool {
        matches!(&*self.kind, "MpiSend" | "MpiIsend")
    }

    fn is_receive(&self) -> bool {
        matches!(&*self.kind, "MpiRecv" | "MpiIrecv")
    }
}

fn records(directory: &Path) -> Vec<Record> {
    let mut python = Command::new(repository(".deps/bin/python"));
    python.arg(repository("tests/programs/mpi/read_records.py"));
    serde_json::from_str(&quiet_output(python.arg(directory.join("traces.otf2")))).unwrap()
}

fn job(mpi: &Mpi, options: &str, command: &str) -> Program {
    mpi.job(&format!(
        "$MPIRUN -n 4 $ZESCORE run {options} -o out -- {command}"
    ))
}

fn messages(mpi: &Mpi, options: &str) -> Program {
    job(mpi, options, &format!("$PROGRAMS/{}-messages", mpi.0))
}

/// The trace has the messages that the ranks have listed, each received after it was sent, and each
/// request ends once.
#[track_caller]
fn assert_messages_match(outcome: &Outcome, records: &[Record]) {
    for rank in 0..4 {
        let sends = records.iter().filter(|it| it.is_send() && it.rank == rank);
        let line = |it: &Record| Some(format!("{} {} {}\n", it.peer?, it.tag?, it.bytes?));
        let listed = fs::read_to_string(folder(outcome).join(format!("sent.{rank}")));
        assert_eq!(sends.filter_map(line).collect::<String>(), listed.unwrap());
    }
    let mut channels = BTreeMap::<_, [Vec<&Record>; 2]>::new();
    for it in records.iter().filter(|it| it.is_send() || it.is_receive()) {
        let mut ends = [Some(it.rank), it.peer];
        ends.rotate_left(it.is_receive().into());
        channels.entry((ends, it.communicator, it.tag)).or_default()[usize::from(it.is_receive())]
            .push(it);
    }
    for (channel, [sends, receives]) in channels {
        assert_eq!(sends.len(), receives.len(), "{channel:?}");
        for (send, receive) in sends.iter().zip(receives) {
            let is_right = send.bytes == receive.bytes && send.time <= receive.time;
            assert!(is_right, "{send:?} and {receive:?}");
        }
    }
    let mut open = HashSet::new();
    for it in records.iter().filter(|it| it.request.is_some()) {
        let is_start = it.kind == "MpiIsend" || it.kind.ends_with("Request");
        let key = (it.rank, it.request);
        assert!(
            if is_start {
                open.insert(key)
            } else {
                open.remove(&key)
            },
            "{it:?}"
        );
    }
    assert_eq!(open, HashSet::new());
}

/// The visits of each MPI call, over all ranks.
fn calls(results: &Results) -> BTreeMap<&str, u64> {
    let calls = results.report.calls.iter();
    calls.map(|it| (&*it.name, it.count)).collect()
}

fn every_message_has_both_ends(mpi: Mpi) {
    let outcome = messages(&mpi, "").run(Launch::Bare);
    let results = Results::of(&outcome, "out");
    let records = records(&results.directory);
    assert_messages_match(&outcome, &records);

    // What the ranks send in each kind of collective operation is what they receive.
    let mut sums = BTreeMap::<_, [u64; 2]>::new();
    for it in records.iter().filter(|it| it.sent.is_some()) {
        let sum = sums.entry(it.operation.as_deref().unwrap()).or_default();
        *sum = [sum[0] + it.sent.unwrap(), sum[1] + it.received.unwrap()];
    }
    assert_eq!(sums.len(), 19, "{sums:?}");
    assert!(
        sums.values().all(|[sent, received]| sent == received),
        "{sums:?}"
    );
    let (of_world, over_both_groups) = (2 * 4 * 12, 2 * 8);
    assert_eq!(sums["BCAST"][0], of_world + over_both_groups);
    let gathers = records
        .iter()
        .filter(|it| it.operation.as_deref() == Some("GATHER"));
    assert_eq!(gathers.map(|it| it.peer).collect::<Vec<_>>(), [Some(1); 16]);
    let count = |kind| records.iter().filter(|it| it.kind == kind).count();
    assert_eq!(count("MpiCollectiveBegin"), count("MpiCollectiveEnd"));
    assert_eq!(count("MpiRequestCancelled"), 4);

    // Only the tests that have found something are there.
    let calls = calls(&results);
    let expected = [
        ("MPI_Test", 16),
        ("MPI_Testall", 4),
        ("MPI_Improbe", 4),
        ("MPI_Finalize", 4),
    ];
    assert_eq!(expected.map(|(name, _)| (name, calls[name])), expected);
    assert!(!calls.contains_key("MPI_Iprobe") && !calls.contains_key("MPI_Wtime"));
    let region = &results.trace.named("MPI_Allreduce")[0].region;
    assert!(region.paradigm.starts_with("\"MPI\"") && region.role == "COLL_ALL2ALL");
}

fn each_fortran_binding_has_its_calls_and_messages(mpi: Mpi) {
    for binding in ["mpif", "mpi", "mpi_f08"] {
        let program = need!(optional(&format!(
            "target/programs/{}-messages-{binding}",
            mpi.0
        )));
        let outcome = job(&mpi, "", &program.display().to_string()).run(Launch::Bare);
        let results = Results::of(&outcome, "out");
        let records = records(&results.directory);
        assert_messages_match(&outcome, &records);
        // The barrier is called while `MPI_Pcontrol` has switched recording off.
        let names =
            "Allgatherv Comm_rank Comm_split File_open Finalize Init Irecv Isend Sendrecv Testall";
        let names: Vec<_> = names.split(' ').map(|it| format!("MPI_{it}")).collect();
        assert_eq!(
            calls(&results),
            names.iter().map(|it| (&**it, 4)).collect(),
            "{binding}"
        );
        let gathered = records.iter().filter_map(|it| it.received);
        assert_eq!(gathered.sum::<u64>(), 4 * 40, "{binding}");
        let failed = results.report.calls.iter().filter(|it| it.failed > 0);
        let failed: Vec<_> = failed.map(|it| (&*it.name, it.failed)).collect();
        assert_eq!(failed, [("MPI_File_open", 4)], "{binding}");
    }
}

fn mpi4py_has_its_messages(mpi: Mpi) {
    let paths = [".deps/bin/python", "tests/programs/mpi/messages.py"].map(repository);
    let command = format!(
        "env LD_LIBRARY_PATH={} MPI4PY_MPIABI={} {} {}",
        repository(&format!(".deps/{}/lib", mpi.0)).display(),
        mpi.0,
        paths[0].display(),
        paths[1].display()
    );
    let outcome = job(&mpi, "", &command).run(Launch::Bare);
    assert_messages_match(&outcome, &records(&Results::of(&outcome, "out").directory));
}

fn a_profile_has_the_bytes_of_the_trace(mpi: Mpi) {
    let outcome = messages(&mpi, "").run(Launch::Bare);
    let traced = Results::of(&outcome, "out");
    let records = records(&traced.directory);
    let sent = records
        .iter()
        .filter_map(|it| it.sent.or(it.bytes.filter(|_| it.is_send())));
    let sent = sent.sum::<u64>() as f64;

    let untraced = messages(&mpi, "")
        .env("SCOREP_ENABLE_TRACING", false)
        .run(Launch::Bare);
    for directory in [traced.directory, folder(&untraced).join("out")] {
        let cells = profile(&directory);
        let sum = |metric| {
            cells
                .iter()
                .filter_map(|it| it.values.get(metric))
                .sum::<f64>()
        };
        assert_eq!([sum("bytes_sent"), sum("bytes_received")], [sent; 2]);
    }
}

fn groups_select_the_calls(mpi: Mpi) {
    let run = |groups| {
        messages(&mpi, "")
            .env("SCOREP_MPI_ENABLE_GROUPS", groups)
            .run(Launch::Bare)
    };
    let outcome = run("P2P");
    let results = Results::of(&outcome, "out");
    assert_messages_match(&outcome, &records(&results.directory));
    let present = |name| calls(&results).contains_key(name);
    assert_eq!(
        ["MPI_Send", "MPI_Wait", "MPI_Bcast", "MPI_Comm_dup"].map(present),
        [true, true, false, false]
    );

    let outcome = run("all");
    let results = Results::of(&outcome, "out");
    let calls = calls(&results);
    assert_eq!(
        ["MPI_Iprobe", "MPI_Wtime", "MPI_Type_commit"].map(|it| calls[it]),
        [400, 8, 4]
    );

    let refusal = run("p2p,colls").stderr;
    assert!(refusal.contains("SCOREP_MPI_ENABLE_GROUPS") && refusal.contains("\"colls\""));
}

fn only_the_chosen_ranks_are_traced(mpi: Mpi) {
    let job = messages(&mpi, "--trace-ranks 1,3").env("SCOREP_ENABLE_TRACING", "");
    let outcome = job.run(Launch::Bare);
    let results = Results::of(&outcome, "out");
    let records = records(&results.directory);
    assert_eq!(
        records.iter().map(|it| it.rank).collect::<HashSet<_>>(),
        [1, 3].into()
    );
    let first = records.iter().find(|it| it.is_send() && it.rank == 3);
    assert_eq!(first.unwrap().peer, Some(0));
    assert_eq!(calls(&results)["MPI_Init"], 4);

    let refusal = messages(&mpi, "--trace-ranks 4-7").run(Launch::Bare).stderr;
    assert!(refusal.contains("the job has 4 ranks"), "{refusal}");
}
