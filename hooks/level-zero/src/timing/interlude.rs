//! The list of ours that goes before a run, to take a snapshot of all that the run overwrites.

use std::sync::Arc;

use super::Gauge;
use super::snapshot::{Helper, Snapshot, Spot};
use super::stock::{OwnList, Shelf};
use super::turnstile::Turnstile;
use crate::driver::{self, Result};
use crate::objects::Engine;

pub(super) struct Interlude {
    pub list: OwnList,
    pub turnstile: Option<Arc<Turnstile>>,
    pub snapshot: Arc<Snapshot>,
    engine: Engine,
    gauges: Vec<Arc<Gauge>>,
    /// How many of them it resets. That only goes down, when a stand-in becomes a lasting one.
    resets: usize,
}

/// What a run needs of its interlude.
pub(super) struct Demand<'a> {
    pub engine: &'a Engine,
    pub gauges: &'a [Arc<Gauge>],
    pub turnstile: bool,
}

/// Mostly the gauges are the same for every run of a recording, so the same few interludes serve.
#[derive(Default)]
pub(super) struct Interludes(Vec<Interlude>);

impl Interludes {
    pub fn provide(
        &mut self,
        demand: &Demand,
        helper: impl FnOnce() -> Helper,
    ) -> Result<&Interlude> {
        let all = &mut self.0;
        all.retain(|old| !old.is_spent() || old.covers(demand.gauges));
        let spent = all
            .iter()
            .position(|old| old.is_spent() && old.meets(demand));
        let interlude = match spent {
            Some(index) => all.remove(index).rearmed()?,
            None => Interlude::new(demand, helper())?,
        };
        all.push(interlude);
        Ok(&all[all.len() - 1])
    }
}

impl Interlude {
    fn new(demand: &Demand, helper: Helper) -> Result<Self> {
        let Demand { engine, gauges, .. } = *demand;
        let list = engine.site.stock.list(engine.ordinal)?;
        let spot = Spot {
            list: list.handle,
            engine,
            shelf: Shelf::Plain,
            helper,
        };
        let turnstile = demand.turnstile.then(|| Turnstile::append(&spot));
        let turnstile = turnstile.transpose()?.map(Arc::new);
        let resets = resets(gauges);
        let snapshot = Arc::new(Snapshot::append(&spot, gauges)?);
        driver::close_list(list.handle)?;
        Ok(Self {
            list,
            turnstile,
            snapshot,
            engine: engine.clone(),
            gauges: gauges.to_vec(),
            resets,
        })
    }

    fn rearmed(self) -> Result<Self> {
        self.turnstile.iter().try_for_each(|gate| gate.rearm())?;
        self.snapshot.rearm().map(|()| self)
    }

    /// Whether it has run, and all that it copied has been read.
    fn is_spent(&self) -> bool {
        let is_attended = |turnstile| Arc::strong_count(turnstile) > 1;
        Arc::strong_count(&self.snapshot) == 1
            && !self.turnstile.as_ref().is_some_and(is_attended)
            && self.snapshot.is_done()
    }

    fn covers(&self, gauges: &[Arc<Gauge>]) -> bool {
        let ours = self.gauges.iter().map(Arc::as_ptr);
        ours.eq(gauges.iter().map(Arc::as_ptr)) && self.resets == resets(gauges)
    }

    fn meets(&self, demand: &Demand) -> bool {
        self.covers(demand.gauges)
            && self.turnstile.is_some() == demand.turnstile
            && Arc::ptr_eq(&self.engine.site, &demand.engine.site)
            && self.engine.ordinal == demand.engine.ordinal
    }
}

fn resets(gauges: &[Arc<Gauge>]) -> usize {
    let reset = gauges.iter().filter(|gauge| gauge.place.is_reset_by_us());
    reset.count()
}
