//! What the tests' programs and checks share.

use std::time::Duration;

use zescore_tests::parts::{namespaces, product};
use zescore_tests::trace::{Trace, Visit};
use zescore_tests::ze::{EventKind, Events, Gpu, IN_ORDER, Kernel, List, Memory, Queue, Style};
use zescore_tests::{Measured, Program};

/// How commands reach the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Immediate,
    /// In a regular list that a queue executes.
    Executed,
    /// In a regular list that is appended to an immediate one.
    Appended,
}

impl Route {
    pub const ALL: [Self; 3] = [Self::Immediate, Self::Executed, Self::Appended];
    pub const REPLAYING: [Self; 2] = [Self::Executed, Self::Appended];
}

/// Where regular lists run.
#[derive(Clone, Copy)]
pub enum Player {
    Queue(Queue),
    Immediate(List),
}

impl Player {
    pub fn open(gpu: Gpu, route: Route, style: Style) -> Self {
        let copy_only = style.copy_only;
        match route {
            Route::Executed => Self::Queue(gpu.queue(style)),
            Route::Appended => Self::Immediate(gpu.immediate(Style {
                copy_only,
                ..IN_ORDER
            })),
            Route::Immediate => panic!("that route has no regular list"),
        }
    }

    pub fn play(self, list: List) {
        match self {
            Self::Queue(queue) => queue.execute(&[list], None),
            Self::Immediate(immediate) => immediate.append_lists(&[list], ()),
        }
    }

    /// A list may not be submitted again while it runs, so this waits for it.
    pub fn run(self, list: List) {
        self.play(list);
        self.wait();
    }

    pub fn wait(self) {
        match self {
            Self::Queue(queue) => queue.wait(),
            Self::Immediate(immediate) => immediate.wait(),
        }
    }
}

/// A list on any route.
pub struct Stream {
    list: List,
    player: Option<Player>,
}

impl Stream {
    pub fn open(gpu: Gpu, route: Route, style: Style) -> Self {
        let (list, player) = match route {
            Route::Immediate => (gpu.immediate(style), None),
            _ => (gpu.regular(style), Some(Player::open(gpu, route, style))),
        };
        Self { list, player }
    }

    /// Starts what `append` appends. Earlier work has to have been waited for.
    pub fn submit(&self, append: impl FnOnce(List)) {
        let Some(player) = self.player else {
            return append(self.list);
        };
        self.list.reset();
        append(self.list);
        player.play(self.list.close());
    }

    pub fn wait(&self) {
        self.player.unwrap_or(Player::Immediate(self.list)).wait();
    }

    pub fn run(&self, append: impl FnOnce(List)) {
        self.submit(append);
        self.wait();
    }
}

/// An operation that a list of some style can do.
#[derive(Clone, Copy)]
pub enum Work {
    Kernel(Kernel),
    Copy(Memory, Memory),
}

impl Work {
    /// It takes long enough to be in flight when the next call is made.
    pub fn for_style(gpu: Gpu, style: Style) -> Self {
        const BYTES: usize = 1 << 20;
        match style.copy_only {
            true => Self::Copy(gpu.device_memory(BYTES), gpu.device_memory(BYTES)),
            false => Self::Kernel(gpu.kernel("work").lasting(200_000)),
        }
    }

    pub fn append(self, list: List, events: impl Into<Events>) {
        match self {
            Self::Kernel(kernel) => list.launch(kernel, events),
            Self::Copy(to, from) => list.copy(to, from, events),
        }
    }
}

/// The reasons of the losses that "Lost timings" in `doc/user/limits.md` shows.
pub const RESET_ON_DEVICE: &str = "the device reset its event";
pub const SIGNALLED_TWICE: &str = "another command signalled its event";
pub const NO_BARRIER: &str = "a barrier where none was safe";

/// The program succeeds, no time is wrong, and all that is missing is lost for one of `reasons`.
#[track_caller]
pub fn verify_but_for(program: &Program, reasons: &[&str]) -> Measured {
    program.bare();
    let measured = program.measure();
    measured.assert_agrees_but_for_losses();
    for loss in &measured.report.losses {
        assert!(
            reasons.iter().any(|it| loss.reason.contains(it)),
            "{loss:?}"
        );
    }
    measured
}

/// Every combination of two things.
pub fn pairs<A: Copy, B>(
    first: impl IntoIterator<Item = A>,
    second: impl IntoIterator<Item = B> + Copy,
) -> impl Iterator<Item = (A, B)> {
    let with = move |a| second.into_iter().map(move |b| (a, b));
    first.into_iter().flat_map(with)
}

/// Every list, with each of those kinds of event that it may signal.
pub fn lists_with(kinds: &[EventKind]) -> Vec<(Route, Style, EventKind)> {
    let all = pairs(pairs(Route::ALL, Style::ALL), kinds);
    let all = all.map(|((route, style), &kind)| (route, style, kind));
    all.filter(|(_, style, kind)| style.in_order || !kind.is_counter_based())
        .collect()
}

/// A shell script in which `rank N OPTION...` measures `program` as that rank of a job. `$JOB` names
/// the job, and `$VARIABLES` are the launcher's, by default those of a Slurm step of three tasks.
pub fn in_script(program: Program, script: &str) -> Program {
    const PROLOGUE: &str = r#"ARGUMENTS=$*
        : ${JOB:=7} ${VARIABLES:='SLURM_JOB_ID=$JOB SLURM_STEP_ID=0 SLURM_PROCID=$r SLURM_NTASKS=3'}
        rank() { r=$1; shift; eval env "$VARIABLES" '"$ZESCORE" run --trace "$@" -- "$0" $ARGUMENTS'; }
    "#;
    let program = program.env("ZESCORE", product("zescore").display());
    program.started_by("sh", &["-c", &[PROLOGUE, script].concat()])
}

/// The program under a filter, which lasts as long as the file.
pub fn filtered(program: Program, text: impl AsRef<[u8]>) -> (Program, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    (
        program.env("SCOREP_FILTERING_FILE", file.path().display()),
        file,
    )
}

/// Runs `program` as ranks 1, 0 and 2 in turn, each on a host with a name and a clock of its own.
pub fn on_three_hosts(program: Program) -> Option<Program> {
    let script = r#"printf '#!/bin/sh\nhostname node$SLURM_PROCID; exec "%s" "$@"' "$ZESCORE" >on-node
        chmod +x on-node; ZESCORE=./on-node
        VARIABLES="$VARIABLES"' unshare --uts --time --fork --monotonic $((r * 7 % 10 * 1000))'
        for r in 1 0 2; do rank $r -o results; done"#;
    Some(in_script(program, script).started_by("unshare", namespaces()?))
}

/// Launches kernels on a new list, and waits for each.
pub fn run_kernels(count: usize) {
    let gpu = Gpu::open();
    let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work"));
    for _ in 0..count {
        list.launch(kernel, ());
        list.wait();
    }
}

pub fn sleep(nanoseconds: u64) {
    std::thread::sleep(Duration::from_nanos(nanoseconds));
}

pub fn names<'a>(visits: impl IntoIterator<Item = &'a Visit>) -> Vec<&'a str> {
    visits.into_iter().map(Visit::name).collect()
}

pub fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

/// For a program that waits for its list after each launch.
#[track_caller]
pub fn assert_kernels_end_before_their_waits(measured: &Measured) {
    let waits = measured.trace.named("zeCommandListHostSynchronize");
    assert_eq!(measured.trace.kernels().count(), waits.len());
    for (kernel, wait) in measured.trace.kernels().zip(waits) {
        assert!(kernel.end <= wait.end, "{kernel:?} outlasts {wait:?}");
    }
}

/// Each replay spans its nodes, and they have the same numbers every time.
#[track_caller]
pub fn assert_replays_of(trace: &Trace, runs: usize, nodes: &[&str]) {
    assert_eq!(trace.replays().count(), runs);
    for replay in trace.replays() {
        let own = trace
            .operations()
            .filter(|node| node.submission() == replay.submission());
        let mut own: Vec<_> = own.collect();
        assert_eq!(own.iter().map(|node| node.start).min(), Some(replay.start));
        assert_eq!(own.iter().map(|node| node.end).max(), Some(replay.end));
        own.sort_by_key(|node| node.number("node").unwrap());
        assert_eq!(names(own.iter().copied()), nodes);
        assert!(
            own.iter()
                .all(|node| node.number("graph") == replay.number("graph"))
        );
        assert_eq!(own[0].location.queue(), replay.location.queue());
    }
}
