//! Ranks on hosts whose clocks are far apart, played by UTS and time namespaces.

use std::fs;

use zescore_tests::trace::Visit;
use zescore_tests::{Launch, Outcome, US};

use crate::support::*;

with_each_mpi! {
    the_time_stamp_counters_of_hosts_are_aligned,
    the_monotonic_clocks_of_hosts_are_aligned,
}

const TOLERANCE: i128 = 20 * US as i128;
const SECOND: i128 = 1_000_000_000;

/// Each rank's host: its name, and by how many seconds its monotonic and its wall clock are ahead.
/// The fourth host is two steps from the root of the tree.
const HOSTS: [(&str, i128, i128); 5] = [
    ("ash", 5_000, 0),
    ("elm", 1_000, 7),
    ("elm", 1_000, 7),
    ("fir", 9_000, -300),
    ("oak", 3_000, 40),
];

fn the_time_stamp_counters_of_hosts_are_aligned(mpi: Mpi) {
    check(mpi, "tsc");
}

fn the_monotonic_clocks_of_hosts_are_aligned(mpi: Mpi) {
    check(mpi, "clock_gettime");
}

fn check(mpi: Mpi, timer: &str) {
    let unshare = unshare();
    let ranks = HOSTS.map(|(name, ahead, date)| {
        format!(
            "-n 1 {unshare} --uts --time --monotonic {ahead} --fork sh -c 'hostname {name} && \
             FALSE_DATE={date} LD_PRELOAD=$PROGRAMS/mpi-false-date.so \
             exec $ZESCORE run -o out -- $RANKS a'"
        )
    });
    let job = mpi.job(&format!("$MPIRUN {}", ranks.join(" : ")));
    let outcome = job.env("SCOREP_TIMER", timer).run(Launch::Bare);
    let results = Results::of(&outcome, "out");
    results.assert_aligned(HOSTS.len());
    assert_eq!(results.devices(), 4);

    let barriers: Vec<_> = (0..HOSTS.len())
        .map(|r| barriers(&outcome, &results, r))
        .collect();
    for turn in 0..barriers[0].len() {
        let all = barriers.iter().map(|of_rank| &of_rank[turn]);
        let last_in = all.clone().map(|barrier| barrier.entered).max().unwrap();
        let first_out = all.map(|barrier| barrier.left).min().unwrap();
        assert!(last_in - first_out <= TOLERANCE, "{turn}: {barriers:#?}");
    }

    // On a busy host a barrier lasts long enough to hide an error. The true times do not: the trace
    // has to be ahead of them by the same amount on every rank.
    let all = barriers.iter().flatten();
    let at_least = all.clone().map(|b| b.entered - b.truly_entered[1]).max();
    let at_most = all.map(|b| b.entered - b.truly_entered[0]).min();
    let disagreement = at_least.unwrap() - at_most.unwrap();
    println!("the ranks disagree by {disagreement} ns");
    assert!(disagreement <= TOLERANCE, "{barriers:#?}");
    results.assert_has_ranks("a", 0..HOSTS.len());
}

/// One rank's visit, in nanoseconds.
#[derive(Debug)]
struct Barrier {
    entered: i128,
    left: i128,
    /// Just before and just after, by the clock outside of the namespaces.
    truly_entered: [i128; 2],
}

fn barriers(outcome: &Outcome, results: &Results, rank: usize) -> Vec<Barrier> {
    let clock = &results.trace.clock;
    let nanos =
        |ticks| i128::from(ticks - clock.offset) * SECOND / i128::from(clock.ticks_per_second);
    let truly = |mark: &str| mark.parse::<i128>().unwrap() - HOSTS[rank].1 * SECOND;
    let barrier = |(visit, marks): (&Visit, &str)| Barrier {
        entered: nanos(visit.start),
        left: nanos(visit.end),
        truly_entered: <[_; 2]>::from(marks.split_once(' ').unwrap()).map(truly),
    };
    let mut visits = results.trace.named("barrier");
    visits.retain(|visit| visit.location.group == format!("MPI Rank {rank}"));
    let marks = fs::read_to_string(folder(outcome).join(format!("marks.{rank}"))).unwrap();
    assert_eq!([visits.len(), marks.lines().count()], [20; 2]);
    visits.into_iter().zip(marks.lines()).map(barrier).collect()
}
