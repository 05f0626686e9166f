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

use zescore_adapter::event::Detail;

use super::{Command, Target, When};
use crate::counters::{Count, Counters, Gap, Query};
use crate::driver;

#[derive(Clone)]
pub(super) struct Bracket {
    counters: &'static Counters,
    pub query: Result<Arc<Query>, Gap>,
}

impl Bracket {
    /// To be called for every append. Appends nothing yet.
    #[inline]
    pub fn plan(target: &Target, command: Option<Command>, is_mutable: bool) -> Option<Box<Self>> {
        let counters = target.tool.counters?;
        Self::for_kernel(counters, target, command, is_mutable).map(Box::new)
    }

    #[inline(never)]
    fn for_kernel(
        counters: &'static Counters,
        target: &Target,
        command: Option<Command>,
        is_mutable: bool,
    ) -> Option<Self> {
        let engine = &target.list.engine;
        if !counters.are_for_kernels() || engine.is_copy_only() {
            return None;
        }
        let may_be_stuck = target.may_be_stuck();
        command.filter(|command| matches!(command.detail, Detail::Kernel(_)))?;
        let bank = counters.bank(&engine.site)?;
        let query = match () {
            _ if !engine.site.device.clock().works() => return None,
            // Nothing may come between a mutable command and the request for its id.
            _ if is_mutable => Err(Gap::NoRoom),
            _ if may_be_stuck => Err(Gap::Hazard),
            _ => (target.own_event().map_err(|_| Gap::Crowded)).and_then(|done| bank.lend(done)),
        };
        Some(Self { counters, query })
    }

    /// To be called last before the launch.
    pub fn open(&mut self, target: &Target) {
        let list = target.list.handle;
        self.step(|query| {
            // If the driver refuses a wait, it will refuse the launch too.
            let mut waits = target.waits.iter();
            let waited = waits.try_for_each(|&event| driver::append_wait(list, event));
            waited.map_err(|_| Gap::NoRoom)?;
            // The specification promises only of an end that it follows earlier commands.
            if !target.list.engine.in_order {
                let _ = driver::append_barrier(list, Default::default(), &[]);
            }
            query.append_begin(list)
        });
    }

    /// To be called first after the launch.
    pub fn close(&mut self, target: &Target) {
        self.step(|query| query.append_end(target.list.handle));
    }

    /// For a launch that the driver has refused. The query stays in the list, unread.
    pub fn cancel(mut self, target: &Target) {
        self.close(target);
        self.query
            .iter()
            .for_each(|query| query.spoil(Gap::Unfinished));
    }

    /// For a run of it that is being submitted.
    pub fn start(&self) -> Box<Count> {
        Count::start(self.counters, &self.query)
    }

    fn step(&mut self, step: impl FnOnce(&Query) -> Result<(), Gap>) {
        if let Ok(Err(gap)) = self.query.as_deref().map(step) {
            self.query = Err(gap);
        }
    }
}

impl Target {
    /// Whether this command or an earlier one of an out-of-order immediate list waits for an event
    /// that nothing is known to signal. The program may count on later commands to get past it.
    fn may_be_stuck(&self) -> bool {
        if self.list.engine.in_order || !matches!(self.when, When::Now(_)) {
            return false;
        }
        let mut open = self.list.open_waits.lock();
        open.retain(|gauge| gauge.is_clear());
        for &handle in &self.waits {
            if let Some(event) = self.tool.events.get(handle)
                && event.gauge.is_clear()
                && !open.iter().any(|gauge| Arc::ptr_eq(gauge, &event.gauge))
                && matches!(driver::is_signalled(handle), Ok(false))
            {
                open.push(event.gauge.clone());
            }
        }
        !open.is_empty()
    }
}
