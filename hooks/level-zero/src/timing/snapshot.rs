//! Has timestamps copied at the point where the device is about to overwrite them.
//!
//! A callback cannot read them first, since that would mean waiting for unfinished work.
//!
//! ```text
//! barrier ─► `begun`    query, copy ─► slots    (barrier, resets)    barrier ─► `done`
//! ```
//!
//! A copy engine cannot query. It waits at a gate instead, while the
//! [`Courier`](super::Courier) fills the slots from the host.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{DeviceTicks, HostClock};

use super::Gauge;
use super::reading::{Place, loss_of};
use super::stock::{OwnEvent, Shelf, Slots};
use super::tenure::Tenure;
use super::ticks::{Ticks, follows, ticks_of};
use crate::driver::{self, Result};
use crate::objects::Engine;

pub struct Snapshot {
    begun: OwnEvent,
    done: OwnEvent,
    slots: Slots,
    copier: Copier,
    valid_bits: u32,
}

enum Copier {
    /// The slots are filled by the time that it is done.
    Unaided,
    Courier {
        gate: OwnEvent,
        sources: Vec<Source>,
        /// Since when a capture has kept it from reading them.
        held_up: Mutex<Option<Instant>>,
    },
    Nobody,
}

/// What the host reads. The gauge and its tenure may hold this snapshot, so it does not hold them.
type Source = (Place, Weak<Tenure>);

/// The list that a snapshot is appended to.
pub struct Spot<'a> {
    pub list: ze_command_list_handle_t,
    pub engine: &'a Engine,
    pub shelf: Shelf,
    pub helper: Helper,
}

/// Who reads the timestamps, should the engine be unable to.
#[derive(Clone, Copy)]
pub enum Helper {
    None,
    Courier,
    /// The appending thread, since each append to the list returns only when it is done.
    Caller(HostClock),
}

impl Spot<'_> {
    pub fn can_copy(&self) -> bool {
        !matches!(self.helper, Helper::None) || !self.engine.is_copy_only()
    }
}

impl Snapshot {
    /// The program may be waiting for the engine in the middle of its capture.
    const PATIENCE_WITH_CAPTURES: Duration = Duration::from_millis(250);

    /// Appends a snapshot of `gauges`, which also makes those that are ours ready for reuse.
    ///
    /// Events have to come before slots.
    pub fn append(spot: &Spot, gauges: &[Arc<Gauge>]) -> Result<Self> {
        let stock = &spot.engine.site.stock;
        let mut snapshot = Self {
            begun: stock.event(spot.shelf)?,
            done: stock.event(spot.shelf)?,
            slots: stock.slots(gauges.len())?,
            copier: Copier::Nobody,
            valid_bits: spot.engine.site.device.counter.valid_bits,
        };
        driver::append_barrier(spot.list, snapshot.begun.handle, &[])?;
        snapshot.copier = snapshot
            .append_copying(spot, gauges)
            .unwrap_or(Copier::Nobody);
        match snapshot.append_end(spot.list, gauges) {
            Ok(()) => Ok(snapshot),
            Err(failure) => {
                snapshot.abandon();
                std::mem::forget(snapshot);
                Err(failure)
            }
        }
    }

    fn append_copying(&self, spot: &Spot, gauges: &[Arc<Gauge>]) -> Result<Copier> {
        if !spot.can_copy() {
            return Ok(Copier::Nobody);
        }
        let source = |gauge: &Arc<Gauge>| (gauge.place.clone(), Arc::downgrade(&gauge.tenure));
        let sources = || gauges.iter().map(source).collect::<Vec<_>>();
        if let Helper::Caller(clock) = &spot.helper {
            self.fill(&sources(), clock);
            return Ok(Copier::Unaided);
        }
        if let Helper::Courier = spot.helper {
            let gate = spot.engine.site.stock.event(Shelf::Plain)?;
            driver::append_wait(spot.list, gate.handle)?;
            return Ok(Copier::Courier {
                gate,
                sources: sources(),
                held_up: Mutex::default(),
            });
        }
        let places = gauges.iter().map(|gauge| &gauge.place);
        let events: Vec<_> = places.clone().map_while(Place::event).collect();
        if !events.is_empty() {
            driver::append_query(spot.list, &events, self.slots.address(0))?;
        }
        for (index, place) in places.enumerate() {
            if let Place::Slot(other, slot) = place {
                let (to, from) = (self.slots.address(index), other.slots.address(*slot));
                driver::append_copy(spot.list, to, from, Slots::BYTES_EACH)?;
            }
        }
        Ok(Copier::Unaided)
    }

    fn append_end(&self, list: ze_command_list_handle_t, gauges: &[Arc<Gauge>]) -> Result {
        let places = gauges.iter().map(|gauge| &gauge.place);
        let reset = places.filter(|place| place.is_reset_by_us());
        let mut ours = reset.flat_map(Place::own_events).peekable();
        if ours.peek().is_some() {
            driver::append_barrier(list, ze_event_handle_t::NULL, &[])?;
            ours.try_for_each(|event| driver::append_reset(list, event.handle))?;
        }
        driver::append_barrier(list, self.done.handle, &[])
    }

    pub fn markers(&self) -> [&OwnEvent; 2] {
        [&self.begun, &self.done]
    }

    /// From then on, the places that it copies may hold something else.
    pub fn has_begun(&self) -> bool {
        self.begun.is_signalled().unwrap_or(true)
    }

    pub fn is_done(&self) -> bool {
        self.done.is_signalled().unwrap_or(true)
    }

    pub fn read(&self, index: usize) -> Option<std::result::Result<Ticks, Loss>> {
        let slot = match (self.done.is_signalled(), &self.copier) {
            (Ok(false), _) => return None,
            (Ok(true), Copier::Nobody) => return Some(Err(Loss::Untimed)),
            (done, _) => done.and_then(|_| self.slots.read(index)).map_err(loss_of),
        };
        Some(slot.and_then(|slot| slot.as_ref().map(ticks_of).ok_or(Loss::Overwritten)))
    }

    /// Whether it began before `time`, by less than half a wrap period. It must have begun.
    pub fn precedes(&self, time: DeviceTicks) -> bool {
        let begun = driver::timestamps(self.begun.handle);
        begun.is_ok_and(|begun| follows(time, ticks_of(&begun).1, self.valid_bits))
    }

    pub fn needs_courier(&self) -> bool {
        matches!(self.copier, Copier::Courier { .. })
    }

    /// Does on the host what the engine cannot. It must have begun. Says whether the engine is to go
    /// on, or else to wait for another attempt.
    #[must_use]
    pub fn fill_slots(&self, clock: &HostClock) -> bool {
        let Copier::Courier {
            sources, held_up, ..
        } = &self.copier
        else {
            return true;
        };
        let mut since = held_up.lock();
        let is_over = self.fill(sources, clock)
            || since.get_or_insert_with(Instant::now).elapsed() >= Self::PATIENCE_WITH_CAPTURES;
        since.take_if(|_| is_over);
        is_over
    }

    /// Says whether that was all. While a capture names an event, nobody may ask about it.
    fn fill(&self, sources: &[Source], clock: &HostClock) -> bool {
        let mut is_whole = true;
        for (index, (place, tenure)) in sources.iter().enumerate() {
            // Without it, no reading is left that wants the times.
            let Some(tenure) = tenure.upgrade() else {
                continue;
            };
            match tenure.unless_suspended(|| place.read(clock)) {
                Some(Some(Ok(timing))) => {
                    let (start, end) = timing.ticks;
                    self.slots.write(index, start.0, end.0);
                }
                Some(_) => {}
                None => is_whole = false,
            }
        }
        is_whole
    }

    pub fn open_gate(&self) {
        if let Copier::Courier { gate, .. } = &self.copier {
            let _ = gate.signal();
        }
    }

    /// Has the engine wait for the slots to be filled afresh.
    pub fn close_gate(&self) {
        if let Copier::Courier { gate, .. } = &self.copier {
            self.slots.clear();
            let _ = gate.reset();
        }
    }

    /// Makes it ready to run again. It must be done.
    pub fn rearm(&self) -> Result {
        self.slots.clear();
        if let Copier::Courier { gate, .. } = &self.copier {
            gate.reset()?;
        }
        self.markers().into_iter().try_for_each(OwnEvent::reset)
    }

    /// Lets the device pass without us. The caller must leak the snapshot, which may yet be written.
    pub fn abandon(&self) {
        self.open_gate();
        self.markers().into_iter().for_each(OwnEvent::abandon);
    }
}
