//! What one rank of the made-up job records: a solver on one tile of a GPU.

use std::sync::Arc;

use zescore_adapter::clock::{
    Alignment, Bounds, DeviceClock, DeviceTicks, Start, TickCounter, monotonic_nanos,
};
use zescore_adapter::config::Config;
use zescore_adapter::definitions::{Api, Device, Properties, Queue, QueueId, Region, Role};
use zescore_adapter::event::{Detail, Direction, Note, Operation, Shape};
use zescore_adapter::record::{Finished, Measurement, QueueRecorder, RegionRef, ThreadRecorder};
use zescore_experiment::Experiment;

use crate::world::World;

/// A rank for each tile of six GPUs, as on Aurora.
pub const RANKS_PER_HOST: u32 = 12;
pub const THREADS: u32 = 2;
pub const QUEUES: u32 = 3;
pub const KERNELS: u32 = 2 * FUNCTIONS;
pub const FUNCTIONS: u32 = 10;
/// With those that launch, copy, allocate and free, there are 40.
const PLAIN_CALLS: u32 = 36;
const PLAIN_CALLS_PER_FUNCTION: u32 = 6;

#[derive(Clone, Copy)]
pub struct Workload {
    pub tracing: bool,
    /// A step has 340 events, or 420 with MPI.
    pub steps: u32,
    /// Each function exchanges a message with the next rank, and ends with a reduction.
    pub uses_mpi: bool,
    /// Of each function in each step. No two copies of the job have the same size.
    pub copies: u32,
    /// One kernel has the rank's number in its name.
    pub has_own_kernel: bool,
}

impl Workload {
    pub fn plain(tracing: bool) -> Self {
        Self {
            tracing,
            steps: 15,
            uses_mpi: false,
            copies: 1,
            has_own_kernel: false,
        }
    }

    pub fn copies_per_rank(self) -> u64 {
        (self.steps * FUNCTIONS * self.copies).into()
    }

    pub fn operations_per_rank(self) -> u64 {
        u64::from(self.steps * KERNELS) + self.copies_per_rank()
    }

    pub fn record(self, rank: u32, ranks: u32, experiment: &Experiment) {
        let config = Config {
            tracing: self.tracing,
            executable: Some("/opt/bin/solver".to_owned()),
            ..Config::default()
        };
        let measurement = Measurement::begin(experiment, &config, Start::now()).unwrap();
        measurement.align(alignment(rank));
        let world = self.uses_mpi.then(|| World::new(&measurement, rank, ranks));
        Solver::new(&measurement, rank, self).run(world);
        measurement.align(alignment(rank));
        measurement.end();
    }
}

struct Solver<'a> {
    measurement: &'a Arc<Measurement>,
    workload: Workload,
    threads: [ThreadRecorder; THREADS as usize],
    /// Two for kernels, and one for copies.
    queues: [QueueRecorder; QUEUES as usize],
    clock: Arc<DeviceClock>,
    functions: Vec<RegionRef>,
    kernels: Vec<RegionRef>,
    calls: Vec<RegionRef>,

    launch: RegionRef,
    /// The call, and its work.
    copy: (RegionRef, RegionRef),
    /// The size of the last copy.
    bytes: u64,
}

impl<'a> Solver<'a> {
    fn new(measurement: &'a Arc<Measurement>, rank: u32, workload: Workload) -> Self {
        let device = measurement.device(tile(rank));
        let context = measurement.context(device, |id| format!("Level Zero Context {}", id.0));
        let counter = TickCounter {
            ticks_per_second: 1e9,
            valid_bits: 64,
        };
        let query = Box::new(|| Some(monotonic_nanos()).map(|now| (now, DeviceTicks(now))));
        let clock = Arc::new(DeviceClock::new(*measurement.clock(), counter, query));
        let queue = |engine| {
            let describe = |id: QueueId| Queue {
                name: format!("ZE[0:{}]", id.0),
                context,
                properties: properties(&[("Engine", engine), ("Ordinal", "0"), ("Index", "0")]),
            };
            measurement.queue(describe, clock.clone(), true)
        };
        let region =
            |name: &str, role, group| measurement.region(Region::new(name, role).of(&api(), group));
        let function = |n| Region::new(&format!("solver::phase_{n}(Mesh&)"), Role::Function);
        let kernel = |n| {
            let is_own = workload.has_own_kernel && n == 0;
            let symbol = kernel_symbol(if is_own { KERNELS + rank } else { n });
            Region::kernel(&symbol).of(&api(), "KERNEL")
        };
        let call = |n| region(&format!("zeCommandListQuery{n}"), Role::Call, "API");

        let mut threads = [(); THREADS as usize].map(|()| measurement.thread());
        let allocate = region("zeMemAllocDevice", Role::AllocateCall, "MALLOC");
        threads[0].enter(allocate, Note::Allocates(1 << 30));
        measurement.memory(Some(context), 1 << 30);
        threads[0].leave(Note::None);
        Self {
            measurement,
            workload,
            threads,
            queues: ["compute", "compute", "copy"].map(queue),
            functions: (0..FUNCTIONS)
                .map(|n| measurement.region(function(n)))
                .collect(),
            kernels: (0..KERNELS)
                .map(|n| measurement.region(kernel(n)))
                .collect(),
            calls: (0..PLAIN_CALLS).map(call).collect(),
            launch: region("zeCommandListAppendLaunchKernel", Role::Call, "API"),
            copy: (
                region("zeCommandListAppendMemoryCopy", Role::CopyCall, "API"),
                region("memory copy", Role::Copy, "MEMCPY"),
            ),
            bytes: u64::from(rank) * workload.copies_per_rank(),
            clock,
        }
    }

    fn run(mut self, world: Option<World>) {
        for _ in 0..self.workload.steps {
            for function in 0..FUNCTIONS {
                self.phase(function);
                world
                    .iter()
                    .for_each(|it| it.exchange(&mut self.threads[0]));
            }
            // The poller and the flusher do this again and again.
            self.clock.sample();
            self.queues.iter_mut().for_each(QueueRecorder::drain);
            self.measurement.flush();
        }
        let free = Region::new("zeMemFree", Role::FreeCall).of(&api(), "MALLOC");
        self.threads[0].enter(self.measurement.region(free), Note::None);
        self.threads[0].leave(Note::Frees(1 << 30));
    }

    fn phase(&mut self, function: u32) {
        let thread = (function % THREADS) as usize;
        self.threads[thread].enter(self.functions[function as usize], Note::None);
        for queue in 0..2 {
            let kernel = self.kernels[2 * function as usize + queue];
            let shape = Shape {
                groups: [4096, 1, 1],
                group_size: [256, 1, 1],
                local_memory: 0,
            };
            self.submit(thread, queue, (self.launch, kernel), Detail::Kernel(shape));
        }
        for _ in 0..self.workload.copies {
            self.bytes += 1;
            let (bytes, direction) = (self.bytes, Direction::ALL[thread]);
            self.submit(thread, 2, self.copy, Detail::Copy { bytes, direction });
        }
        for n in 0..PLAIN_CALLS_PER_FUNCTION {
            let call = (function * PLAIN_CALLS_PER_FUNCTION + n) % PLAIN_CALLS;
            self.threads[thread].enter(self.calls[call as usize], Note::None);
            self.threads[thread].leave(Note::None);
        }
        self.threads[thread].leave(Note::None);
    }

    fn submit(
        &mut self,
        thread: usize,
        queue: usize,
        (call, work): (RegionRef, RegionRef),
        detail: Detail,
    ) {
        let submission = self.threads[thread].enter_submitting(Some(call), true);
        self.threads[thread].leave(Note::None);
        let start = monotonic_nanos();
        self.queues[queue].submit();
        self.queues[queue].finish(Finished {
            operation: Operation {
                region: work.id,
                detail,
                origin: submission.origin,
                node: None,
            },
            ticks: (DeviceTicks(start), DeviceTicks(monotonic_nanos())),
            bounds: Bounds::new(submission.time, self.measurement.clock().now()),
            replay: None,
        });
    }
}

/// Each host's clock is a microsecond off that of the one before.
fn alignment(rank: u32) -> Alignment {
    const DATE: u64 = 1_800_000_000_000_000_000;
    let nanos = monotonic_nanos();
    Alignment {
        nanos,
        world: DATE + nanos + u64::from(rank / RANKS_PER_HOST) * 1_000,
        error: 2_000,
    }
}

fn tile(rank: u32) -> Device {
    let (host, tile) = (rank / RANKS_PER_HOST, rank % RANKS_PER_HOST);
    Device {
        api: api(),
        uuid: format!("{host:08x}-0bd6-2f00-{:04x}-{:012x}", tile / 2, tile % 2),
        model: "Intel(R) Data Center GPU Max 1550".to_owned(),
        properties: properties(&[
            ("Vector engines", "448"),
            ("Core clock in MHz", "1600"),
            ("PCI Domain ID", "0"),
            ("PCI Bus ID", &(24 + tile / 2 * 42).to_string()),
            ("PCI Device ID", "0"),
            ("PCI Function", "0"),
        ]),
    }
}

/// Some 300 characters, like the kernels that Kokkos makes.
fn kernel_symbol(number: u32) -> String {
    let policy = "ParallelForRangePolicyExperimentalSYCLDeviceUSMSpace".repeat(5);
    let functor = format!("Functor{number:06}");
    format!("_ZTSN6Kokkos4Impl{}{policy}13{functor}E", policy.len())
}

fn api() -> Api {
    Api {
        name: "Level Zero".to_owned(),
        tag: "LEVEL_ZERO".to_owned(),
    }
}

fn properties(pairs: &[(&str, &str)]) -> Properties {
    let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
    pairs.iter().map(owned).collect()
}
