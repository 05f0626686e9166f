//! Has the device copy timestamps that it is about to overwrite.
//!
//! The host cannot read them first, since that would mean waiting for unfinished work.
//!
//! ```text
//! barrier ─► `begun`    query, copy ─► slots    (barrier, resets)    barrier ─► `done`
//! ```

use level_zero_sys::*;
use zescore_adapter::accounting::Loss;

use super::reading::{Place, Ticks, loss_of, ticks_of};
use super::stock::{OwnEvent, Slots};
use crate::driver::{self, Result};
use crate::objects::Engine;

pub struct Snapshot {
    begun: OwnEvent,
    done: OwnEvent,
    slots: Slots,
    /// False where the engine cannot query timestamps.
    has_values: bool,
}

impl Snapshot {
    /// Appends a snapshot of one of the program's events.
    pub fn of_event(
        list: ze_command_list_handle_t,
        engine: &Engine,
        event: ze_event_handle_t,
    ) -> Result<Self> {
        Self::append(list, engine, &[&Place::Borrowed(event)])
    }

    /// Appends a snapshot of `places`, which also makes those that are ours ready for reuse.
    ///
    /// Events have to come before slots.
    pub fn append(
        list: ze_command_list_handle_t,
        engine: &Engine,
        places: &[&Place],
    ) -> Result<Self> {
        let stock = &engine.site.stock;
        let mut snapshot = Self {
            begun: stock.event()?,
            done: stock.event()?,
            slots: stock.slots(places.len())?,
            has_values: false,
        };
        driver::append_barrier(list, snapshot.begun.handle, &[])?;
        snapshot.has_values =
            !engine.is_copy_only() && snapshot.append_copies(list, places).is_ok();
        match snapshot.append_end(list, places) {
            Ok(()) => Ok(snapshot),
            Err(failure) => {
                snapshot.abandon();
                Err(failure)
            }
        }
    }

    fn append_copies(&self, list: ze_command_list_handle_t, places: &[&Place]) -> Result {
        let events: Vec<_> = places.iter().map_while(|place| place.event()).collect();
        if !events.is_empty() {
            driver::append_query(list, &events, self.slots.address(0))?;
        }
        for (index, place) in places.iter().enumerate() {
            if let Place::Slot(other, slot) = place {
                let (to, from) = (self.slots.address(index), other.slots.address(*slot));
                driver::append_copy(list, to, from, Slots::BYTES_EACH)?;
            }
        }
        Ok(())
    }

    fn append_end(&self, list: ze_command_list_handle_t, places: &[&Place]) -> Result {
        let mut ours = places
            .iter()
            .flat_map(|place| place.own_events())
            .peekable();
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
        match self.done.is_signalled() {
            Ok(false) => None,
            Ok(true) if !self.has_values => Some(Err(Loss::Untimed)),
            Ok(true) => Some(
                self.slots
                    .read(index)
                    .map_err(loss_of)
                    .and_then(|slot| ticks_of(&slot).ok_or(Loss::Overwritten)),
            ),
            Err(failure) => Some(Err(loss_of(failure))),
        }
    }

    /// Makes it ready to run again. It must be done.
    pub fn rearm(&self) -> Result {
        self.slots.clear();
        self.markers().into_iter().try_for_each(OwnEvent::reset)
    }

    /// Leaks what the device may yet write to.
    fn abandon(self) {
        self.begun.abandon();
        std::mem::forget(self);
    }
}
