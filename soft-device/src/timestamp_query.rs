//! The command that copies events' timestamps to memory.

use crate::driver::driver;
use crate::error::Result;
use crate::event::Event;
use crate::ffi::Address;
use crate::latch::Latch;
use crate::memory::MEMORY;
use level_zero_sys::ze_kernel_timestamp_result_t;
use std::sync::Arc;

const RESULT_SIZE: usize = size_of::<ze_kernel_timestamp_result_t>();

#[derive(Clone)]
pub struct TimestampQuery {
    pub events: Vec<Arc<Event>>,
    pub to: Address,
    /// The program's array of offsets, which is read when the command runs.
    pub offsets: Option<Address>,
}

impl TimestampQuery {
    pub fn new(events: Vec<Arc<Event>>, to: Address, offsets: Option<Address>) -> Result<Self> {
        let mut query = Self {
            events,
            to,
            offsets,
        };
        query.destinations()?;
        if driver().settings.release.query_rounds_pointers_down() {
            query.to = allocation_start(to);
            query.offsets = offsets.map(allocation_start);
        }
        Ok(query)
    }

    /// Writes the results. `storage` holds, for each event, where its timestamps were kept at the
    /// submission.
    pub fn run(&self, storage: &[Arc<Latch>]) -> Result {
        for ((event, latch), destination) in
            self.events.iter().zip(storage).zip(self.destinations()?)
        {
            destination.write(event.timestamp(latch.signal()));
        }
        Ok(())
    }

    /// Where each event's result goes. Fails if one would leave the destination's allocation.
    fn destinations(&self) -> Result<Vec<Address>> {
        let destination = |index: usize| {
            let offset = self.offsets.map_or(index * RESULT_SIZE, |offsets| {
                offsets.add(index * size_of::<usize>()).read()
            });
            let length = offset.saturating_add(RESULT_SIZE);
            MEMORY.check_range(self.to, length)?;
            Ok(self.to.add(offset))
        };
        (0..self.events.len()).map(destination).collect()
    }
}

/// Ordinary memory has no allocation, so an address in it stays as it is.
fn allocation_start(address: Address) -> Address {
    let allocation = MEMORY.find(address);
    allocation.map_or(address, |allocation| allocation.base)
}
