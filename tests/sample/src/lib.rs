//! A made-up program with one device, recorded by the real recording code. The tests of the
//! writers and of the command share it.

pub mod counters;
mod tools;

use std::path::{Path, PathBuf};

use std::sync::Arc;

use tempfile::TempDir;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{
    Bounds, DeviceClock, DeviceTicks, Start, TickCounter, Timer, Timestamp,
};
use zescore_adapter::config::Config;
use zescore_adapter::definitions::{
    Api, ContextId, Device, GraphId, LocationId, Metric, Queue, Region, Role,
};
use zescore_adapter::event::{
    Detail, Direction, GraphNode, Note, Number, Operation, Parameter, ParameterValue, Shape,
};
use zescore_adapter::record::{
    Finished, Measurement, QueueRecorder, ReplayId, Submission, ThreadRecorder,
};
use zescore_analysis::read::Recording;
use zescore_experiment::{Experiment, RunId};

pub use tools::{
    DEADLINE, DEADLINE_VARIABLE, output_within_deadline, quiet_output, skip, skip_unless_in_ci,
    tool,
};

pub const KERNEL_SYMBOL: &str = "_Z4axpyPff";
pub const KERNEL: &str = "axpy(float*, float)";
pub const AWKWARD_NAME: &str = "<script>\"a\" & 'b'\0\x1b[2J\nü";
/// How many launches [`Program::everything`] makes. The next two constants are its replays and its
/// copies.
pub const LAUNCHES: u64 = 50;
pub const REPLAYS: u64 = 3;
pub const COPIES: [(Direction, u64); 4] = [
    (Direction::HostToDevice, 5 << 30),
    (Direction::DeviceToHost, 4096),
    (Direction::DeviceToDevice, 77),
    (Direction::HostToHost, 1),
];
/// The operations that [`Program::everything`] records: launches, copies, a fill, a barrier, and
/// two nodes in each replay.
pub const RECORDED: u64 = LAUNCHES + 4 + 2 + 2 * REPLAYS;

pub fn tracing() -> Config {
    Config {
        tracing: true,
        ..profiling()
    }
}

pub fn profiling() -> Config {
    Config {
        timer: Timer::ClockGettime,
        executable: Some("/opt/bin/sample".to_owned()),
        ..Config::default()
    }
}

/// An experiment in a temporary folder.
pub struct Sample {
    pub scratch: TempDir,
    pub experiment: Experiment,
}

impl Sample {
    pub fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path().join("results");
        let experiment = Experiment::claim(&directory, &RunId::fresh(), true).unwrap();
        Self {
            scratch,
            experiment,
        }
    }

    /// Makes an experiment with a process for each configuration, which does
    /// [`Program::everything`].
    pub fn of(configs: &[Config]) -> Self {
        let sample = Self::empty();
        for config in configs {
            let mut program = sample.start(config);
            program.everything();
            program.end();
        }
        sample
    }

    pub fn start(&self, config: &Config) -> Program {
        Program::start(&self.experiment, config)
    }

    pub fn directory(&self) -> &Path {
        self.experiment.directory()
    }

    pub fn journal(&self) -> PathBuf {
        self.experiment.journals().unwrap().remove(0)
    }

    pub fn read(&self) -> Recording {
        Recording::open(&self.experiment).unwrap()
    }
}

pub struct Program {
    pub measurement: Arc<Measurement>,
    pub thread: ThreadRecorder,
    /// The recorders of finished threads, kept so that no later thread takes over their locations.
    earlier_threads: Vec<ThreadRecorder>,
    pub queue: QueueRecorder,
    clock: Arc<DeviceClock>,
    context: ContextId,
}

impl Program {
    fn start(experiment: &Experiment, config: &Config) -> Self {
        let measurement = Measurement::begin(experiment, config, Start::now()).unwrap();
        let device = measurement.device(Device {
            api: api(),
            uuid: "0123-4567".to_owned(),
            model: "Abacus".to_owned(),
            properties: vec![("PCI Bus ID".to_owned(), "58".to_owned())],
        });
        let context = measurement.context(device, |id| format!("Toy Context {}", id.0));
        let counter = TickCounter {
            ticks_per_second: 1e9,
            valid_bits: 64,
        };
        let query = Box::new(|| Some(device_time()).map(|now| (now.0, now)));
        let clock = Arc::new(DeviceClock::new(*measurement.clock(), counter, query));
        let describe = |_| Queue {
            name: "Toy[0:0]".to_owned(),
            context,
            properties: vec![("engine".to_owned(), "compute".to_owned())],
        };
        Self {
            thread: measurement.thread(),
            earlier_threads: Vec::new(),
            queue: measurement.queue(describe, clock.clone(), true),
            measurement,
            clock,
            context,
        }
    }

    /// Makes one of each kind of record, and one operation that is lost.
    pub fn everything(&mut self) {
        self.call(
            "toyAlloc",
            Role::AllocateCall,
            Note::Allocates(640),
            Note::None,
        );
        self.measurement.memory(Some(self.context), 640);
        self.measurement.memory(None, 32);
        (1..=LAUNCHES as u32).for_each(|groups| self.launch(groups));
        for (direction, bytes) in COPIES {
            self.copy(direction, bytes);
        }
        let fill = Detail::Fill { bytes: 256 };
        self.submit("toyFill", Region::new("fill", Role::Fill), fill);
        self.submit(
            "toyBarrier",
            Region::new("barrier", Role::Barrier),
            Detail::None,
        );
        let graph = self.measurement.graph();
        (0..REPLAYS).for_each(|_| self.replay(graph));
        self.queue.submit();
        self.queue.lose(Loss::Unfinished);
        self.call("toyFree", Role::FreeCall, Note::None, Note::Frees(640));
        self.measurement.memory(Some(self.context), -640);
        self.measurement.notice("the abacus is slow");
    }

    pub fn launch(&mut self, groups: u32) {
        let shape = Shape {
            groups: [groups, 1, 1],
            group_size: [64, 2, 1],
            local_memory: 0,
        };
        let kernel = Region::kernel(KERNEL_SYMBOL).of(&api(), "KERNEL");
        self.submit("toyLaunch", kernel, Detail::Kernel(shape));
    }

    pub fn copy(&mut self, direction: Direction, bytes: u64) {
        let copy = Region::new("copy", Role::Copy).of(&api(), "MEMCPY");
        self.submit("toyCopy", copy, Detail::Copy { bytes, direction });
    }

    /// Records one visit of a region. A region of another tool is recorded only if `body` records
    /// something.
    pub fn within(&mut self, name: &str, role: Role, body: impl FnOnce(&mut Self)) {
        let region = self.measurement.region(Region::new(name, role));
        if role == Role::Foreign {
            self.thread.enter_deferred(region);
        } else {
            self.thread.enter(region, Note::None);
        }
        body(self);
        self.thread.leave(Note::None);
    }

    /// Launches a kernel at the end of a call path.
    pub fn launch_in(&mut self, path: &[&str], role: Role) {
        match path {
            [] => self.launch(1),
            [name, rest @ ..] => self.within(name, role, |program| program.launch_in(rest, role)),
        }
    }

    /// Launches a kernel through a call that is not recorded.
    pub fn launch_unseen(&mut self, with_callsite: bool) {
        let submission = self.thread.enter_submitting(None, with_callsite);
        let (kernel, shape) = (Region::kernel(KERNEL_SYMBOL), Shape::default());
        let operation = self.operation(submission, kernel, Detail::Kernel(shape));
        self.execute(submission, operation, None);
    }

    /// Does `body` on a new location.
    pub fn on_new_thread(&mut self, body: impl FnOnce(&mut Self)) -> LocationId {
        let before = std::mem::replace(&mut self.thread, self.measurement.thread());
        body(self);
        let thread = std::mem::replace(&mut self.thread, before);
        let location = thread.location();
        self.earlier_threads.push(thread);
        location
    }

    pub fn parameter(&mut self, name: &str, value: ParameterValue) {
        let name = self.measurement.text(name);
        self.thread.parameter(Parameter { name, value });
    }

    pub fn report(&mut self, name: &str, value: Number) {
        let zero = match value {
            Number::Signed(_) => Number::Signed(0),
            Number::Unsigned(_) => Number::Unsigned(0),
            Number::Real(_) => Number::real(0.0),
        };
        let (name, unit) = (name.to_owned(), "beads".to_owned());
        let metric = self.measurement.metric(Metric { name, unit, zero });
        self.thread.metric(metric, value);
    }

    /// Records a call named `<tag> call` of an API with this tag.
    pub fn call_api(&mut self, tag: &str) {
        let api = Api {
            name: tag.to_owned(),
            tag: tag.to_owned(),
        };
        let region = Region::new(&format!("{tag} call"), Role::Call).of(&api, "API");
        self.thread
            .enter(self.measurement.region(region), Note::None);
        self.thread.leave(Note::None);
    }

    /// Enters a call that never returns.
    pub fn hang(&mut self) {
        let wait = self.measurement.region(Region::new("toyWait", Role::Call));
        self.thread.enter(wait, Note::None);
    }

    /// Puts all that has happened on disk.
    pub fn flush(&mut self) {
        self.clock.sample();
        self.queue.drain();
        self.measurement.flush();
    }

    pub fn end(mut self) {
        self.flush();
        self.measurement.end();
    }

    /// Stops as if by SIGKILL.
    pub fn die(self) {
        std::mem::forget(self);
    }

    fn call(&mut self, name: &str, role: Role, on_enter: Note, on_leave: Note) {
        let region = Region::new(name, role).of(&api(), "API");
        self.thread.enter(self.measurement.region(region), on_enter);
        self.thread.leave(on_leave);
    }

    fn submit(&mut self, call: &str, work: Region, detail: Detail) {
        let submission = self.submission(call);
        self.execute(submission, self.operation(submission, work, detail), None);
    }

    pub fn replay(&mut self, graph: GraphId) {
        let submission = self.submission("toyReplay");
        let run = self.queue.begin_replay();
        for (name, index) in ["first", AWKWARD_NAME].into_iter().zip(0..) {
            let detail = Detail::Kernel(Shape::default());
            let mut operation = self.operation(submission, Region::kernel(name), detail);
            operation.node = Some(GraphNode { graph, index });
            self.execute(submission, operation, Some(run));
        }
        let whole = Region::new("replay", Role::Replay);
        let whole = self.operation(submission, whole, Detail::Replay(graph));
        self.queue.end_replay(run, whole);
    }

    fn submission(&mut self, call: &str) -> Submission {
        let call = Region::new(call, Role::Call).of(&api(), "API");
        let call = self.measurement.region(call);
        let submission = self.thread.enter_submitting(Some(call), true);
        self.thread.leave(Note::None);
        submission
    }

    fn operation(&self, submission: Submission, work: Region, detail: Detail) -> Operation {
        Operation {
            region: self.measurement.region(work).id,
            detail,
            origin: submission.origin,
            node: None,
        }
    }

    fn execute(&mut self, submission: Submission, operation: Operation, run: Option<ReplayId>) {
        let finished = self.work(submission, operation, 2_000);
        self.queue.finish(Finished {
            replay: run,
            ..finished
        });
        if self.queue.is_full() {
            self.queue.advance(Timestamp::MAX);
        }
    }

    /// Has the device start after a microsecond and work for `nanos`, and waits for that.
    fn work(&mut self, submission: Submission, operation: Operation, nanos: u64) -> Finished {
        let start = device_time().0 + 1_000;
        let end = start + nanos;
        while device_time().0 < end + 1_000 {}
        self.queue.submit();
        Finished {
            operation,
            ticks: (DeviceTicks(start), DeviceTicks(end)),
            bounds: Bounds::new(submission.time, self.measurement.clock().now()),
            replay: None,
        }
    }
}

fn api() -> Api {
    Api {
        name: "Toy".to_owned(),
        tag: "TOY".to_owned(),
    }
}

fn device_time() -> DeviceTicks {
    DeviceTicks(Timer::ClockGettime.now().0)
}
