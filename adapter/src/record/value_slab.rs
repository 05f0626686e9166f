//! Keeps kernels' counter values while their spans pass the clock map and the reorder window.

use std::num::NonZeroU32;

use crate::counters::CounterValue;

/// Where an operation's values are.
#[derive(Clone, Copy, Debug)]
pub(super) struct ValueSlot(NonZeroU32);

impl ValueSlot {
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A slab with as many slots as operations have ever waited at once. It uses their memory again.
#[derive(Default)]
pub(super) struct ValueSlab {
    slots: Vec<Vec<CounterValue>>,
    free: Vec<ValueSlot>,
}

impl ValueSlab {
    /// Stores `values`. Gives `None` if there are none.
    pub fn put(&mut self, values: &[CounterValue]) -> Option<ValueSlot> {
        values.first()?;
        let slot = self.free.pop().or_else(|| {
            self.slots.push(Vec::new());
            NonZeroU32::new(self.slots.len() as u32).map(ValueSlot)
        })?;
        values.clone_into(&mut self.slots[slot.index()]);
        Some(slot)
    }

    pub fn get(&self, slot: Option<ValueSlot>) -> &[CounterValue] {
        slot.map_or(&[], |slot| &self.slots[slot.index()])
    }

    pub fn vacate(&mut self, slots: impl IntoIterator<Item = ValueSlot>) {
        self.free.extend(slots);
    }

    pub fn is_empty(&self) -> bool {
        self.free.len() == self.slots.len()
    }
}
