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

use super::{Count, Counters, Gap, Query};
use crate::driver;
use crate::objects::{Engine, OwnKind};

#[derive(Clone)]
pub struct Bracket {
    counters: &'static Counters,
    query: Result<Arc<Query>, Gap>,
}

impl Bracket {
    /// Gives the bracket for a kernel on `engine`, if kernels have counters there. With an
    /// `obstacle` it has no query. Nothing is appended yet.
    pub fn plan(
        counters: &'static Counters,
        engine: &Engine,
        obstacle: Option<Gap>,
    ) -> Option<Box<Self>> {
        if !counters.are_for_kernels() || engine.is_copy_only() {
            return None;
        }
        let bank = counters.bank(&engine.site)?;
        engine.site.device.clock().works().then_some(())?;
        let done = || {
            engine
                .site
                .resources
                .event(OwnKind::default())
                .map_err(|_| Gap::Crowded)
        };
        let query = obstacle.map_or_else(|| Query::new(&bank, done()?), Err);
        Some(Box::new(Self { counters, query }))
    }

    pub fn has_query(&self) -> bool {
        self.query.is_ok()
    }

    pub fn give_up(&mut self, gap: Gap) {
        self.step(|_| Err(gap));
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
            driver::append_wait(list, waits).map_err(|_| Gap::NoRoom)?;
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

    /// Ends the bracket of a launch that the driver has refused. The query stays in the list, unread.
    pub fn cancel(mut self, list: ze_command_list_handle_t) {
        self.close(list);
        self.query
            .iter()
            .for_each(|query| query.spoil(Gap::Unfinished));
    }

    /// Readies a recorded query for a run. `met` has the queries of that run so far.
    pub fn prepare_run(&self, met: &mut HashSet<usize>, may_ask: bool) {
        if let Ok(query) = &self.query {
            // A query is there twice if a list was appended twice to a capture.
            if !met.insert(Arc::as_ptr(query).addr()) {
                query.spoil(Gap::Overwritten);
            }
            query.prime();
            query.make_way(may_ask);
        }
    }

    /// Notes that the launch, or a run of it, is being submitted.
    pub fn start(&self) -> Box<Count> {
        Count::start(self.counters, &self.query)
    }

    /// Takes back the start of a run that the driver has refused.
    pub fn cancel_run(&self) {
        self.query.iter().for_each(|query| query.cancel());
    }

    fn step(&mut self, step: impl FnOnce(&Query) -> Result<(), Gap>) {
        if let Ok(Err(gap)) = self.query.as_deref().map(step) {
            self.query = Err(gap);
        }
    }
}
