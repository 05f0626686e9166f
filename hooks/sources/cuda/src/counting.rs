//! Hardware counters for each kernel. Launches take turns, and each runs within its call.

use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};
use zescore_adapter::clock::monotonic_nanos;
use zescore_adapter::counters::{CounterId, CounterValue, Number, Obstacle, Sampling};
use zescore_cupti::{Call, Context, Device, RangeProfiler};

use crate::client::{CuptiClient, GRACE};
use crate::ledger::{Counted, Kind};

pub struct Counting {
    list: &'static str,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By context. `None` where there is an obstacle.
    gauges: HashMap<u32, Option<Gauge>>,
    /// Profiling waits for the device, which would break any capture that is under way.
    captures: u32,
    is_over: bool,
}

struct Gauge {
    profiler: RangeProfiler,
    counters: Vec<CounterId>,
}

/// Keeps all other launches out, from a call's entry to its exit.
pub struct Turn {
    state: MutexGuard<'static, State>,
    /// The context whose profiler has been started.
    profiled: Option<u32>,
}

impl Counting {
    pub fn new(list: &'static str) -> Self {
        Self {
            list,
            state: Mutex::default(),
        }
    }

    pub fn take_turn(
        &'static self,
        client: &CuptiClient,
        call: Call,
        kind: Kind,
        is_wanted: bool,
    ) -> Option<Turn> {
        let mut state = self.lock(client)?;
        if kind == Kind::Graph {
            client.notice("kernels in CUDA graphs have times, but no hardware counters");
        }
        let is_possible = kind == Kind::Kernel && state.captures == 0 && !state.is_over;
        let profiled = call
            .context()
            .filter(|_| is_possible && is_wanted)
            .and_then(|context| {
                let open = || {
                    self.gauge(client, context)
                        .inspect_err(|obstacle| client.notice(obstacle))
                        .ok()
                };
                let gauge = state.gauges.entry(context.id).or_insert_with(open);
                if let Err(failure) = gauge.as_mut()?.profiler.start() {
                    client.notice(Obstacle::from(failure));
                    *gauge = None;
                }
                gauge.as_ref().map(|_| context.id)
            });
        Some(Turn { state, profiled })
    }

    /// Once CUPTI has stopped calling us, a turn that is under way never ends.
    fn lock(&self, client: &CuptiClient) -> Option<MutexGuard<'_, State>> {
        let attempts =
            std::iter::from_fn(|| client.has_cupti().then(|| self.state.try_lock_for(GRACE)));
        attempts.flatten().next()
    }

    fn gauge(&self, client: &CuptiClient, context: Context) -> Result<Gauge, Obstacle> {
        let device = Device::open(client.cupti, context.device())?;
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
        Ok(Gauge { profiler, counters })
    }

    pub fn count_captures(&self, client: &CuptiClient, change: i32) {
        if let Some(mut state) = self.lock(client) {
            state.captures = state.captures.saturating_add_signed(change);
        }
    }

    pub fn close_context(&self, client: &CuptiClient, context: Context) {
        if let Some(mut state) = self.lock(client) {
            state.gauges.remove(&context.id);
        }
    }

    /// Gives the counters back, unless a launch is using them.
    pub fn stop(&self) {
        if let Some(mut state) = self.state.try_lock_for(GRACE) {
            state.is_over = true;
            state.gauges.clear();
        }
    }
}

impl Turn {
    pub fn end(mut self, client: &CuptiClient, call: Call) -> Option<Box<Counted>> {
        let end = monotonic_nanos();
        let slot = self.state.gauges.get_mut(&self.profiled?)?;
        let gauge = slot.as_mut()?;
        match gauge.profiler.stop() {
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
                Box::new(Counted {
                    // Only the duration is known, and that the kernel ran within the call.
                    times: (end.saturating_sub(nanoseconds), end),
                    values: gauge.counters.iter().zip(values).map(value).collect(),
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
