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

use level_zero_sys::*;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::HostClock;

use super::reading::{Place, Ticks, loss_of, ticks_of};
use super::stock::{OwnEvent, Shelf, Slots};
use crate::driver::{self, Result};
use crate::objects::Engine;

pub struct Snapshot {
    begun: OwnEvent,
    done: OwnEvent,
    slots: Slots,
    copier: Copier,
}

enum Copier {
    /// The slots are filled by the time that it is done.
    Unaided,
    Courier {
        gate: OwnEvent,
        places: Vec<Place>,
    },
    Nobody,
}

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
    /// Appends a snapshot of `places`, which also makes those that are ours ready for reuse.
    ///
    /// Events have to come before slots.
    pub fn append(spot: &Spot, places: Vec<Place>) -> Result<Self> {
        let stock = &spot.engine.site.stock;
        let mut snapshot = Self {
            begun: stock.event(spot.shelf)?,
            done: stock.event(spot.shelf)?,
            slots: stock.slots(places.len())?,
            copier: Copier::Nobody,
        };
        driver::append_barrier(spot.list, snapshot.begun.handle, &[])?;
        snapshot.copier = snapshot
            .append_copying(spot, &places)
            .unwrap_or(Copier::Nobody);
        match snapshot.append_end(spot.list, &places) {
            Ok(()) => Ok(snapshot),
            Err(failure) => {
                snapshot.abandon();
                std::mem::forget(snapshot);
                Err(failure)
            }
        }
    }

    fn append_copying(&self, spot: &Spot, places: &[Place]) -> Result<Copier> {
        if !spot.can_copy() {
            return Ok(Copier::Nobody);
        }
        if let Helper::Caller(clock) = &spot.helper {
            self.fill(places, clock);
            return Ok(Copier::Unaided);
        }
        if let Helper::Courier = spot.helper {
            let (gate, places) = (spot.engine.site.stock.event(Shelf::Plain)?, places.to_vec());
            driver::append_wait(spot.list, gate.handle)?;
            return Ok(Copier::Courier { gate, places });
        }
        let events: Vec<_> = places.iter().map_while(Place::event).collect();
        if !events.is_empty() {
            driver::append_query(spot.list, &events, self.slots.address(0))?;
        }
        for (index, place) in places.iter().enumerate() {
            if let Place::Slot(other, slot) = place {
                let (to, from) = (self.slots.address(index), other.slots.address(*slot));
                driver::append_copy(spot.list, to, from, Slots::BYTES_EACH)?;
            }
        }
        Ok(Copier::Unaided)
    }

    fn append_end(&self, list: ze_command_list_handle_t, places: &[Place]) -> Result {
        let reset = places.iter().filter(|place| place.is_reset_by_us());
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

    pub fn needs_courier(&self) -> bool {
        matches!(self.copier, Copier::Courier { .. })
    }

    /// Does on the host what the engine cannot. It must have begun.
    pub fn fill_slots(&self, clock: &HostClock) {
        if let Copier::Courier { places, .. } = &self.copier {
            self.fill(places, clock);
        }
    }

    fn fill(&self, places: &[Place], clock: &HostClock) {
        for (index, place) in places.iter().enumerate() {
            if let Some(Ok(timing)) = place.read(clock) {
                let (start, end) = timing.ticks;
                self.slots.write(index, start.0, end.0);
            }
        }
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
