//! Jobs that end badly.

use std::fs;
use std::time::Duration;

use libc::{SIGKILL, SIGSEGV, SIGTERM, c_int};
use zescore_tests::{Launch, Outcome, Running};

use crate::support::*;

with_each_mpi! {
    the_death_of_a_rank_is_recovered,
    the_death_of_the_launcher_is_recovered,
}

#[derive(Clone, Copy, Debug)]
enum Death {
    Abort,
    OfRank(c_int),
    OfLauncher(c_int),
}

fn the_death_of_a_rank_is_recovered(mpi: Mpi) {
    check(
        mpi,
        [Death::Abort, Death::OfRank(SIGSEGV), Death::OfRank(SIGKILL)],
    );
}

fn the_death_of_the_launcher_is_recovered(mpi: Mpi) {
    check(mpi, [SIGTERM, SIGKILL].map(Death::OfLauncher));
}

/// The jobs mostly sleep, so all run at once.
fn check<const N: usize>(mpi: Mpi, deaths: [Death; N]) {
    let prefixes = ["", "$ZESCORE run -o results --"];
    let jobs = deaths.map(|death| (death, prefixes.map(|prefix| start(&mpi, prefix, death))));
    let outcomes = jobs.map(|(death, runs)| (death, runs.map(|run| kill_orphans(run.wait()))));
    for (death, [bare, measured]) in outcomes {
        let shown = format!("{death:?}:\n{}", measured.stderr);
        assert_eq!(status(&measured), status(&bare), "{shown}");
        finalize(&measured.directory());
        let results = Results::read(measured.directory());
        assert!(!results.report.complete, "{shown}");
        results.assert_has_ranks("a", 0..2);
    }
}

fn start(mpi: &Mpi, prefix: &str, death: Death) -> Running {
    let ending = match death {
        Death::Abort => "abort".to_owned(),
        Death::OfRank(signal) => format!("raise {signal}"),
        Death::OfLauncher(signal) => format!("launcher {signal}"),
    };
    let rank = format!("{prefix} $RANKS a {ending}");
    let rank = match (mpi.0, death) {
        // Hydra then ends with the signal, with 9 or with 0, as a race of its own decides. So what
        // counts is the first status that it is given.
        ("mpich", Death::OfRank(_) | Death::OfLauncher(SIGTERM)) => {
            format!("sh -c 'trap : TERM; {rank}; echo $? >>status'")
        }
        _ => rank,
    };
    mpi.job(&format!("exec $MPIRUN -n 2 {rank}"))
        .start(Launch::Bare)
}

fn status(outcome: &Outcome) -> String {
    match fs::read_to_string(folder(outcome).join("status")) {
        Ok(of_ranks) => of_ranks.lines().next().unwrap().to_owned(),
        Err(_) => outcome.status.to_string(),
    }
}

/// Ranks can outlive a killed launcher. This does to them what a scheduler would.
fn kill_orphans(outcome: Outcome) -> Outcome {
    let home = folder(&outcome).canonicalize().unwrap();
    let if_at_home = |process: fs::DirEntry| {
        let pid = process.file_name().to_str()?.parse().ok()?;
        (fs::read_link(process.path().join("cwd")).ok()? == home).then_some(pid)
    };
    while let Some(orphan) = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .find_map(if_at_home)
    {
        // SAFETY: this only sends a signal, to a process of this run.
        unsafe { libc::kill(orphan, SIGKILL) };
        std::thread::sleep(Duration::from_millis(5));
    }
    outcome
}
