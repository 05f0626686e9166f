//! The driver objects that we create. They are reused, and go just before their context does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::{HashMap, HashSet};
use level_zero_sys::*;
use parking_lot::Mutex;

use crate::driver::{self, Failure, Result};

type Slot = ze_kernel_timestamp_result_t;

const POOL_EVENTS: u32 = 512;
const CHUNK_BYTES: usize = 64 << 10;
const CLOSED: Failure = Failure("a destroyed context", ZE_RESULT_ERROR_UNINITIALIZED);

/// An event turns counter-based when an in-order immediate list signals it. On Intel's driver it
/// stays so through a reset, looks signalled, and refuses a host signal. So those are kept apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    Plain,
    Counting,
}

pub struct Stock {
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    shelves: Mutex<Shelves>,
    closed: AtomicBool,
    /// The device may yet write to something of ours, so nothing can be destroyed.
    unsafe_to_empty: AtomicBool,
}

#[derive(Default)]
struct Shelves {
    /// The second has the events with mapped timestamps.
    racks: [Rack; 2],
    pending_event: Option<ze_event_handle_t>,
    chunks: Vec<usize>,
    /// Addresses, by size in bytes.
    free_slots: HashMap<usize, Vec<usize>>,
    lists: HashSet<ze_command_list_handle_t>,
}

#[derive(Default)]
struct Rack {
    pools: Vec<ze_event_pool_handle_t>,
    events: Vec<ze_event_handle_t>,
    /// By [`Shelf`].
    free: [Vec<ze_event_handle_t>; 2],
}

impl Shelves {
    fn free_events(&mut self, shelf: Shelf, mapped: bool) -> &mut Vec<ze_event_handle_t> {
        &mut self.racks[usize::from(mapped)].free[shelf as usize]
    }
}

impl Stock {
    pub fn new(context: ze_context_handle_t, device: ze_device_handle_t) -> Self {
        Self {
            context,
            device,
            shelves: Mutex::default(),
            closed: AtomicBool::new(false),
            unsafe_to_empty: AtomicBool::new(false),
        }
    }

    /// An event with timestamps, ready to be signalled.
    pub(super) fn event(self: &Arc<Self>, shelf: Shelf) -> Result<OwnEvent> {
        self.stand_in(shelf, false)
    }

    /// The same for one that takes the program's queries, which may be for `mapped` timestamps.
    pub(super) fn stand_in(self: &Arc<Self>, shelf: Shelf, mapped: bool) -> Result<OwnEvent> {
        let handle =
            self.with_shelves(|shelves| match shelves.free_events(shelf, mapped).pop() {
                Some(handle) => Ok(handle),
                None => self.create_event(shelves, mapped),
            })?;
        Ok(OwnEvent {
            handle,
            mapped,
            counting: AtomicBool::new(shelf == Shelf::Counting),
            lasting: AtomicBool::new(false),
            stock: self.clone(),
            abandoned: AtomicBool::new(false),
        })
    }

    /// An event that nothing has ever signalled or will.
    pub fn pending_event(&self) -> Result<ze_event_handle_t> {
        self.with_shelves(|shelves| match shelves.pending_event {
            Some(event) => Ok(event),
            None => self
                .create_event(shelves, false)
                .inspect(|&event| shelves.pending_event = Some(event)),
        })
    }

    fn create_event(&self, shelves: &mut Shelves, mapped: bool) -> Result<ze_event_handle_t> {
        let Rack { pools, events, .. } = &mut shelves.racks[usize::from(mapped)];
        let (pool, index) = (
            events.len() / POOL_EVENTS as usize,
            events.len() as u32 % POOL_EVENTS,
        );
        if pool == pools.len() {
            pools.push(driver::create_pool(
                self.context,
                self.device,
                POOL_EVENTS,
                mapped,
            )?);
        }
        driver::create_event(pools[pool], index).inspect(|&event| events.push(event))
    }

    /// Blank host memory for the timestamps of `count` events.
    pub fn slots(self: &Arc<Self>, count: usize) -> Result<Slots> {
        let bytes = (count * size_of::<Slot>()).next_power_of_two().max(64);
        let address = self.with_shelves(|shelves| {
            let free = shelves.free_slots.entry(bytes).or_default();
            if let Some(address) = free.pop() {
                return Ok(address);
            }
            let size = bytes.max(CHUNK_BYTES);
            let chunk = driver::allocate_host(self.context, size)? as usize;
            shelves.chunks.push(chunk);
            free.extend((chunk + bytes..chunk + size).step_by(bytes));
            Ok(chunk)
        })?;
        let slots = Slots {
            address,
            bytes,
            stock: self.clone(),
        };
        slots.clear();
        Ok(slots)
    }

    /// An empty regular list.
    pub fn list(self: &Arc<Self>, ordinal: u32) -> Result<OwnList> {
        let handle = self.with_shelves(|shelves| {
            driver::create_list(self.context, self.device, ordinal)
                .inspect(|&list| _ = shelves.lists.insert(list))
        })?;
        let stock = self.clone();
        Ok(OwnList { handle, stock })
    }

    /// Destroys everything. What is still handed out does nothing from now on.
    pub fn close(&self) {
        let _ = self.with_shelves(|shelves| {
            self.closed.store(true, Relaxed);
            let shelves = std::mem::take(shelves);
            if !self.unsafe_to_empty.load(Relaxed) {
                shelves
                    .lists
                    .into_iter()
                    .try_for_each(driver::destroy_list)?;
                for Rack { pools, events, .. } in shelves.racks {
                    events.into_iter().try_for_each(driver::destroy_event)?;
                    pools.into_iter().try_for_each(driver::destroy_pool)?;
                }
                let free = |chunk| driver::free(self.context, chunk);
                shelves.chunks.into_iter().try_for_each(free)?;
            }
            Ok(())
        });
    }

    fn with_shelves<T>(&self, action: impl FnOnce(&mut Shelves) -> Result<T>) -> Result<T> {
        let mut shelves = self.shelves.lock();
        self.check_open().and_then(|()| action(&mut shelves))
    }

    fn check_open(&self) -> Result {
        if self.closed.load(Relaxed) {
            Err(CLOSED)
        } else {
            Ok(())
        }
    }
}

/// Goes back to its stock when dropped, by when the device must have finished with it.
pub struct OwnEvent {
    pub handle: ze_event_handle_t,
    mapped: bool,
    counting: AtomicBool,
    lasting: AtomicBool,
    stock: Arc<Stock>,
    abandoned: AtomicBool,
}

impl OwnEvent {
    pub fn is_signalled(&self) -> Result<bool> {
        self.stock
            .check_open()
            .and_then(|()| driver::is_signalled(self.handle))
    }

    pub fn signal(&self) -> Result {
        self.stock
            .check_open()
            .and_then(|()| driver::signal_event(self.handle))
    }

    pub fn reset(&self) -> Result {
        self.stock
            .check_open()
            .and_then(|()| driver::reset_event(self.handle))
    }

    /// See [`Stock::pending_event`].
    pub fn pending_twin(&self) -> Result<ze_event_handle_t> {
        self.stock.pending_event()
    }

    pub fn is_from(&self, stock: &Arc<Stock>) -> bool {
        Arc::ptr_eq(&self.stock, stock)
    }

    /// Notes that a list signals it which would take its events from `shelf`.
    pub(super) fn serve(&self, shelf: Shelf) {
        self.counting.fetch_or(shelf == Shelf::Counting, Relaxed);
    }

    /// Keeps it from being reset between its uses.
    pub fn make_lasting(&self) {
        self.lasting.store(true, Relaxed);
    }

    pub fn is_lasting(&self) -> bool {
        self.lasting.load(Relaxed)
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }

    /// Keeps the event from being reused or destroyed, since the device may yet signal it.
    pub fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
        self.stock.unsafe_to_empty.store(true, Relaxed);
    }
}

impl Drop for OwnEvent {
    fn drop(&mut self) {
        if !self.abandoned.load(Relaxed) {
            let shelf = match *self.counting.get_mut() {
                true => Shelf::Counting,
                false => Shelf::Plain,
            };
            let _ = self.stock.with_shelves(|shelves| {
                driver::reset_event(self.handle)
                    .map(|()| shelves.free_events(shelf, self.mapped).push(self.handle))
            });
        }
    }
}

/// Memory that the device writes and the host reads.
pub struct Slots {
    address: usize,
    bytes: usize,
    stock: Arc<Stock>,
}

impl Slots {
    pub const BYTES_EACH: usize = size_of::<Slot>();

    pub fn address(&self, index: usize) -> usize {
        assert!(index < self.bytes / Self::BYTES_EACH);
        self.address + index * Self::BYTES_EACH
    }

    /// `None` while the slot is blank.
    pub fn read(&self, index: usize) -> Result<Option<Slot>> {
        let slot = self.address(index) as *const Slot;
        // SAFETY: the slot is within a chunk, which stays while the stock is locked and open.
        let read = |_: &mut Shelves| Ok(unsafe { slot.read_volatile() });
        let is_written = |slot: &Slot| slot.global.kernelStart != u64::MAX;
        Ok(Some(self.stock.with_shelves(read)?).filter(is_written))
    }

    pub fn write(&self, index: usize, start: u64, end: u64) {
        let slot = self.address(index) as *mut Slot;
        let global = ze_kernel_timestamp_data_t {
            kernelStart: start,
            kernelEnd: end,
        };
        let _ = self.stock.with_shelves(|_| {
            // SAFETY: as for `read`.
            unsafe {
                slot.write_volatile(Slot {
                    global,
                    context: global,
                })
            };
            Ok(())
        });
    }

    pub fn clear(&self) {
        let _ = self.stock.with_shelves(|_| {
            // SAFETY: as for `read`.
            unsafe { (self.address as *mut u8).write_bytes(0xff, self.bytes) };
            Ok(())
        });
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        let _ = self.stock.with_shelves(|shelves| {
            shelves
                .free_slots
                .entry(self.bytes)
                .or_default()
                .push(self.address);
            Ok(())
        });
    }
}

pub struct OwnList {
    pub handle: ze_command_list_handle_t,
    stock: Arc<Stock>,
}

impl Drop for OwnList {
    fn drop(&mut self) {
        let _ = self.stock.with_shelves(|shelves| {
            shelves.lists.remove(&self.handle);
            driver::destroy_list(self.handle)
        });
    }
}
