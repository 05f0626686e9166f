//! Hardware counters for each kernel. Launches are serialized, and each runs within its call.

use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};
use zescore_adapter::clock::monotonic_nanos;
use zescore_adapter::counters::{CounterId, CounterValue, Number, Obstacle, Sampling};
use zescore_cupti::{Call, Context, CounterDevice, RangeProfiler};

use crate::client::{CuptiClient, GRACE};
use crate::matcher::{KernelValues, LaunchKind};

pub struct KernelCounters {
    list: &'static str,
    state: Mutex<CounterState>,
}

#[derive(Default)]
struct CounterState {
    /// The profilers, by context. An entry is `None` where there is an obstacle.
    profilers: HashMap<u32, Option<ContextProfiler>>,
    /// Profiling waits for the device, which would break any capture that is under way.
    captures: u32,
    is_stopped: bool,
}

struct ContextProfiler {
    profiler: RangeProfiler,
    counters: Vec<CounterId>,
}

/// Keeps all other launches out, from a call's entry to its exit.
pub struct LaunchGuard {
    state: MutexGuard<'static, CounterState>,
    /// The context whose profiler has been started.
    profiled: Option<u32>,
}

impl KernelCounters {
    pub fn new(list: &'static str) -> Self {
        Self {
            list,
            state: Mutex::default(),
        }
    }

    pub fn begin_launch(
        &'static self,
        client: &CuptiClient,
        call: Call,
        kind: LaunchKind,
        is_wanted: bool,
    ) -> Option<LaunchGuard> {
        let mut state = self.lock(client)?;
        if kind == LaunchKind::Graph {
            client.notice("kernels in CUDA graphs have times, but no hardware counters");
        }
        let is_possible = kind == LaunchKind::Kernel && state.captures == 0 && !state.is_stopped;
        let profiled = call
            .context()
            .filter(|_| is_possible && is_wanted)
            .and_then(|context| {
                let open = || {
                    self.open_profiler(client, context)
                        .inspect_err(|obstacle| client.notice(obstacle))
                        .ok()
                };
                let entry = state.profilers.entry(context.id).or_insert_with(open);
                if let Err(failure) = entry.as_mut()?.profiler.start() {
                    client.notice(Obstacle::from(failure));
                    *entry = None;
                }
                entry.as_ref().map(|_| context.id)
            });
        Some(LaunchGuard { state, profiled })
    }

    /// Locks the state, or gives `None` once CUPTI has stopped calling us: a [`LaunchGuard`] that
    /// is held then is never released.
    fn lock(&self, client: &CuptiClient) -> Option<MutexGuard<'_, CounterState>> {
        let attempts =
            std::iter::from_fn(|| client.has_cupti().then(|| self.state.try_lock_for(GRACE)));
        attempts.flatten().next()
    }

    fn open_profiler(
        &self,
        client: &CuptiClient,
        context: Context,
    ) -> Result<ContextProfiler, Obstacle> {
        let device = CounterDevice::open(client.cupti, context.device())?;
        let counters = device.select(self.list, Sampling::Kernel)?;
        let names: Vec<_> = counters.iter().map(|counter| &*counter.name).collect();
        let profiler = RangeProfiler::new(&device, context, &names)?;
        if let passes @ 2.. = profiler.passes() {
            client.notice(format!(
                "the counters need {passes} passes, so each CUDA kernel ran that often"
            ));
        }
        let define = |counter| client.session.measurement.counter(counter);
        let counters = counters.into_iter().map(define).collect();
        Ok(ContextProfiler { profiler, counters })
    }

    pub fn count_captures(&self, client: &CuptiClient, change: i32) {
        if let Some(mut state) = self.lock(client) {
            state.captures = state.captures.saturating_add_signed(change);
        }
    }

    pub fn close_context(&self, client: &CuptiClient, context: Context) {
        if let Some(mut state) = self.lock(client) {
            state.profilers.remove(&context.id);
        }
    }

    /// Gives the counters back, unless a launch is using them.
    pub fn stop(&self) {
        if let Some(mut state) = self.state.try_lock_for(GRACE) {
            state.is_stopped = true;
            state.profilers.clear();
        }
    }
}

impl LaunchGuard {
    pub fn end(mut self, client: &CuptiClient, call: Call) -> Option<Box<KernelValues>> {
        let end = monotonic_nanos();
        let slot = self.state.profilers.get_mut(&self.profiled?)?;
        let entry = slot.as_mut()?;
        match entry.profiler.stop() {
            Ok(None) if call.succeeded() => {
                let cause = "CUPTI gave no values for a CUDA kernel";
                client.notice(Obstacle::new(cause, "try the CUPTI of CUDA 13"));
                None
            }
            Ok(measured) => measured.map(|(nanoseconds, values)| {
                let value = |(&counter, value)| CounterValue {
                    counter,
                    number: Number::real(value),
                };
                Box::new(KernelValues {
                    // Only the duration is known, and that the kernel ran within the call.
                    times: (end.saturating_sub(nanoseconds), end),
                    values: entry.counters.iter().zip(values).map(value).collect(),
                })
            }),
            Err(failure) => {
                client.notice(Obstacle::from(failure));
                *slot = None;
                None
            }
        }
    }
}
