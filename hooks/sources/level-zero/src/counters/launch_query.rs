//! Puts a query for hardware counters around a launch.
//!
//! ```text
//! the kernel's waits    begin    the kernel ─► its timestamps    end ─► `done`    the program's event
//! ```
//!
//! Both ends follow all earlier commands and hold all later ones. So the waits go first, or the query
//! would measure them. The program's event comes last, so that all is over when the program learns
//! that the kernel is.

use std::sync::Arc;

use hashbrown::HashSet;
use level_zero_sys::{ze_command_list_handle_t, ze_event_handle_t};

use super::{Counters, MetricQuery, MissingReason, PendingValues};
use crate::driver;
use crate::objects::{Engine, OwnKind};

/// The query around one launch, or the reason why the launch has none.
#[derive(Clone)]
pub struct LaunchQuery {
    counters: &'static Counters,
    query: Result<Arc<MetricQuery>, MissingReason>,
}

impl LaunchQuery {
    /// Plans the query for a kernel on `engine`, if kernels have counters there. With an `obstacle`
    /// the launch gets none. Nothing is appended yet.
    pub fn plan(
        counters: &'static Counters,
        engine: &Engine,
        obstacle: Option<MissingReason>,
    ) -> Option<Box<Self>> {
        if !counters.are_for_kernels() || engine.is_copy_only() {
            return None;
        }
        let allocator = counters.allocator(&engine.device_context)?;
        engine.device_context.device.clock().works().then_some(())?;
        let done = || {
            engine
                .device_context
                .resources
                .event(OwnKind::default())
                .map_err(|_| MissingReason::TooManyQueries)
        };
        let query = obstacle.map_or_else(|| MetricQuery::new(&allocator, done()?), Err);
        Some(Box::new(Self { counters, query }))
    }

    pub fn has_query(&self) -> bool {
        self.query.is_ok()
    }

    pub fn give_up(&mut self, reason: MissingReason) {
        self.step(|_| Err(reason));
    }

    /// Appends the kernel's `waits` and the begin of the query. The launch must come next.
    pub fn open(
        &mut self,
        list: ze_command_list_handle_t,
        in_order: bool,
        waits: &[ze_event_handle_t],
    ) {
        self.step(|query| {
            // If the driver refuses a wait, it will refuse the launch too.
            driver::append_wait(list, waits).map_err(|_| MissingReason::NoRoom)?;
            // The specification promises only of an end that it follows earlier commands.
            if !in_order {
                let _ = driver::append_barrier(list, Default::default(), &[]);
            }
            query.append_begin(list)
        });
    }

    /// Appends the end of the query, right behind the launch.
    pub fn close(&mut self, list: ze_command_list_handle_t) {
        self.step(|query| query.append_end(list));
    }

    /// Ends the query of a launch that the driver has refused. The query stays in the list, unread.
    pub fn cancel(mut self, list: ze_command_list_handle_t) {
        self.close(list);
        self.query
            .iter()
            .for_each(|query| query.invalidate(MissingReason::Unfinished));
    }

    /// Prepares a recorded query for a run. `seen` has the queries of that run so far.
    pub fn prepare_run(&self, seen: &mut HashSet<usize>, may_ask: bool) {
        if let Ok(query) = &self.query {
            // A query is there twice if a list was appended twice to a capture.
            if !seen.insert(Arc::as_ptr(query).addr()) {
                query.invalidate(MissingReason::Overwritten);
            }
            query.reset_before_first_run();
            query.prepare_rerun(may_ask);
        }
    }

    /// Notes that the launch, or a run of it, is being submitted.
    pub fn start(&self) -> Box<PendingValues> {
        PendingValues::start(self.counters, &self.query)
    }

    /// Takes back the start of a run that the driver has refused.
    pub fn cancel_run(&self) {
        self.query.iter().for_each(|query| query.cancel());
    }

    fn step(&mut self, step: impl FnOnce(&MetricQuery) -> Result<(), MissingReason>) {
        if let Ok(Err(reason)) = self.query.as_deref().map(step) {
            self.query = Err(reason);
        }
    }
}
