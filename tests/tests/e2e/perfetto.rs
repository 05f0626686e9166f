//! Exports, and parts of them, as Perfetto's own trace processor reads them.

use std::path::Path;
use std::process::Command;

use zescore_tests::export::Export;
use zescore_tests::parts::optional;
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, MS, need, program, quiet_output};

use crate::support::{Route, Stream, in_script, sleep};

const SLICES: &str = "SELECT group_concat(name || ' ' || ts || ' ' || dur || ' ' || depth) FROM (SELECT * FROM slice ORDER BY ts, name)";
const FLOWS: &str = "SELECT count(*) || ' ' || sum(a.name LIKE 'zeCommand%' AND a.ts <= b.ts AND b.category != 'call') \
                     FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in";
const PROBLEMS: &str =
    "SELECT group_concat(name) FROM stats WHERE severity != 'info' AND value > 0";
const PROCESSES: &str =
    "SELECT group_concat(substr(name, 1, 10)) FROM process WHERE name IS NOT NULL";
const COUNTERS: &str = "SELECT count(*) || ' ' || max(value) FROM counter";
const SIZES: &str =
    "SELECT sum(int_value) FROM args JOIN slice USING (arg_set_id) WHERE key LIKE '%.groups[0]'";

/// Exports, and gives the file's size with the answers to the queries.
fn query<const N: usize>(
    directory: &Path,
    name: &str,
    options: &[&str],
    queries: [&str; N],
) -> Option<(u64, [String; N])> {
    let file = directory.with_file_name(name);
    quiet_output(Export::command(directory, &file).args(options));
    let answers = quiet_output(
        Command::new(optional(".deps/bin/perfetto-query")?)
            .arg(&file)
            .args(queries),
    );
    let answers: Vec<_> = answers.lines().map(str::to_owned).collect();
    Some((file.metadata().unwrap().len(), answers.try_into().unwrap()))
}

#[test]
fn perfettos_format_has_what_the_json_has_in_a_third_of_the_bytes() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (kernel, memory) = (gpu.kernel("work").lasting(0), gpu.device_memory(4096));
        for route in Route::ALL {
            Stream::open(gpu, route, IN_ORDER).run(|list| {
                (0..1_000).for_each(|_| list.launch_groups(kernel, [3, 1, 1], ()));
                list.copy(memory, gpu.host_memory(4096), ());
            });
        }
    });
    let measured = program.measure();
    let queries = [SLICES, FLOWS, PROBLEMS, PROCESSES, COUNTERS, SIZES];
    let read = |name| query(&measured.outcome.directory(), name, &[], queries);
    let ((json_bytes, json), (bytes, own)) = (need!(read("a.json")), need!(read("a.pftrace")));
    assert_eq!(own[1..], json[1..]);
    assert!(own[0] == json[0] && own[0].split(',').count() == measured.trace.visits.len());
    let operations = measured.trace.operations().count();
    assert_eq!(
        (&*own[1], &*own[2]),
        (&*format!("{operations} {operations}"), "")
    );
    assert_eq!(own[5], (3 * measured.trace.kernels().count()).to_string());
    assert!(3 * bytes <= json_bytes, "{bytes} and {json_bytes}");
}

#[test]
fn a_part_has_only_its_ranks_and_its_time_and_whole_arrows() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        gpu.device_memory(4096);
        for name in ["early", "crossing", "late"] {
            list.launch(gpu.kernel(name).lasting(200 * MS), ());
            list.wait();
            sleep(MS);
        }
    });
    let outcome = in_script(
        program,
        "for r in 0 1 2; do rank $r -o results & done; wait",
    )
    .run(Launch::Bare);
    let whole = Export::read(&outcome.directory());
    let slice = |name| {
        let mut of_ranks = whole.named(name);
        of_ranks.sort_by_key(|it| it.process);
        of_ranks[1]
    };
    let [from, to] = ["crossing", "late"]
        .map(|name| (slice(name).start.midpoint(slice(name).end) as f64 / 1e9).to_string());
    let kernels = "SELECT group_concat(name) FROM slice WHERE category = 'kernel'";
    for name in ["part.json", "part.pftrace"] {
        let options = ["--ranks", "1", "--from", &from, "--to", &to];
        let (_, answers) = need!(query(
            &outcome.directory(),
            name,
            &options,
            [PROCESSES, kernels, FLOWS, COUNTERS, PROBLEMS]
        ));
        assert_eq!(
            answers,
            ["MPI Rank 1", "crossing,late", "1 1", "1 4096.0", ""]
        );
    }
}
