//! Records of finished device work, and the buffers in which they come.

use std::ffi::{CStr, c_char};
use std::ptr::{NonNull, null_mut};
use std::time::SystemTime;

use cupti_sys::*;
use zescore_adapter::clock::monotonic_nanos;
use zescore_adapter::config::Classes;
use zescore_adapter::definitions::KernelResources;
use zescore_adapter::event::{Direction, Shape};

use crate::{Cupti, Failure, StreamId};

/// Gives CUPTI its buffers and takes them back. Both functions may be called on any thread, and
/// must not unwind.
pub trait BufferHandler {
    /// Gives memory that CUPTI may use until it gives it back. With none, it drops its records.
    fn lend() -> Option<NonNull<[u64]>>;

    /// Takes a buffer back. `used` is the part of the buffer that holds the `records`, which come
    /// with their offsets in bytes. `dropped` others have found no room.
    fn take_back(
        used: NonNull<[u8]>,
        records: &mut dyn Iterator<Item = (usize, ActivityRecord)>,
        dropped: u64,
    );
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActivityRecord<'a> {
    pub correlation: u32,
    pub device: u32,
    pub stream: StreamId,
    /// The start and the end in nanoseconds of `CLOCK_MONOTONIC_RAW`, unless the work is unfinished
    /// or was not timed.
    pub times: Option<(u64, u64)>,
    pub node: Option<GraphNode>,
    pub work: ActivityKind<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GraphNode {
    pub graph: u32,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActivityKind<'a> {
    Kernel(&'a CStr, Shape, KernelResources),
    Copy(u64, Direction),
    Fill(u64),
}

fn kinds(classes: Classes) -> impl Iterator<Item = CUpti_ActivityKind> {
    let all = [
        (Classes::KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL),
        (Classes::MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY),
        (Classes::MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2),
        (Classes::MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET),
    ];
    (all.into_iter()).filter_map(move |(class, kind)| classes.contains(class).then_some(kind))
}

/// CUPTI's callbacks for buffers take no pointer of ours.
static RECORDING: std::sync::OnceLock<&'static Cupti> = std::sync::OnceLock::new();

impl Cupti {
    pub fn start_recording<H: BufferHandler>(
        &'static self,
        classes: Classes,
    ) -> Result<(), Failure> {
        // CUPTI's own clock is the wall clock, which can step.
        extern "C" fn now() -> u64 {
            monotonic_nanos()
        }
        RECORDING.get_or_init(|| self);
        // SAFETY: the callbacks last for good.
        unsafe {
            call!(self, cuptiActivityRegisterTimestampCallback(Some(now)))?;
            call!(
                self,
                cuptiActivityRegisterCallbacks(Some(lend::<H>), Some(take_back::<H>))
            )?;
            kinds(classes).try_for_each(|kind| call!(self, cuptiActivityEnable(kind)))
        }
    }

    /// Has all buffers given back, and leaves CUPTI as another client expects to find it.
    pub fn stop_recording(&self, classes: Classes) {
        extern "C" fn wall_clock() -> u64 {
            SystemTime::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_nanos() as u64
        }
        // SAFETY: the callback lasts for good.
        unsafe {
            kinds(classes).for_each(|kind| _ = call!(self, cuptiActivityDisable(kind)));
            self.force_flush();
            _ = call!(
                self,
                cuptiActivityRegisterTimestampCallback(Some(wall_clock))
            );
        }
    }

    /// Has the buffers given back in which all is finished. It does not wait for the device.
    pub fn flush(&self) {
        // SAFETY: the call takes no pointer.
        _ = unsafe { call!(self, cuptiActivityFlushAll(0)) };
    }

    /// Has all buffers given back. What is unfinished in them will never get its times.
    pub fn force_flush(&self) {
        // SAFETY: the call takes no pointer.
        _ = unsafe {
            call!(
                self,
                cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
            )
        };
    }

    /// How many records have found no room since this was last asked.
    pub fn dropped_records(&self) -> u64 {
        let mut count = 0;
        // SAFETY: the number is valid for writing. All records are in the queue of no context.
        _ = unsafe {
            call!(
                self,
                cuptiActivityGetNumDroppedRecords(null_mut(), 0, &mut count)
            )
        };
        count as u64
    }
}

unsafe extern "C" fn lend<H: BufferHandler>(
    start: *mut *mut u8,
    size: *mut usize,
    most: *mut usize,
) {
    let buffer = H::lend();
    // SAFETY: CUPTI passes three places for the answer.
    unsafe {
        *start = buffer.map_or(null_mut(), |buffer| buffer.cast().as_ptr());
        *size = buffer.map_or(0, |buffer| buffer.len() * size_of::<u64>());
        *most = 0;
    }
}

unsafe extern "C" fn take_back<H: BufferHandler>(
    _: CUcontext,
    _: u32,
    start: *mut u8,
    _: usize,
    valid: usize,
) {
    let (Some(cupti), Some(buffer)) = (RECORDING.get(), NonNull::new(start)) else {
        return;
    };
    // SAFETY: so many bytes hold records, and CUPTI keeps their names at least during this call.
    let mut records = unsafe { cupti.records(start, valid, None, |_| true) };
    let used = NonNull::slice_from_raw_parts(buffer, valid);
    H::take_back(used, &mut records, cupti.dropped_records());
}

impl Cupti {
    /// The records in a buffer that CUPTI still has, from behind the offset `after` up to the first
    /// whose times are not `finished`.
    ///
    /// CUPTI withholds a buffer while anything in it is unfinished, which on a busy device is
    /// always. But each [flush](Self::flush) completes the earlier records in place. That is not
    /// documented, so `finished` has to refuse times that cannot be true.
    ///
    /// # Safety
    /// The buffer must have been all zeros when it was lent, and stay lent while the records are
    /// used. `after` must be an offset from an earlier call.
    pub unsafe fn peek(
        &self,
        buffer: NonNull<[u64]>,
        after: Option<usize>,
        finished: impl Fn((u64, u64)) -> bool,
    ) -> impl Iterator<Item = (usize, ActivityRecord<'_>)> {
        let (start, length) = (buffer.cast().as_ptr(), buffer.len() * size_of::<u64>());
        // SAFETY: CUPTI finds no record in zeros, and a finished one has its name.
        unsafe {
            self.records(start, length, after, move |times| {
                times.is_some_and(&finished)
            })
        }
    }

    /// # Safety
    /// `length` bytes at `start` must be a buffer of CUPTI's. The records whose times `is_taken`
    /// accepts must be whole.
    unsafe fn records(
        &self,
        start: *mut u8,
        length: usize,
        after: Option<usize>,
        is_taken: impl Fn(Option<(u64, u64)>) -> bool,
    ) -> impl Iterator<Item = (usize, ActivityRecord<'_>)> {
        let mut current = after.map_or(null_mut(), |offset| start.wrapping_add(offset).cast());
        let raws = std::iter::from_fn(move || {
            // SAFETY: the caller vouches for the buffer, and `current` is null or a record in it.
            unsafe {
                let next = self.functions.cuptiActivityGetNextRecord?;
                (next(start, length, &mut current) == CUPTI_SUCCESS)
                    .then(|| (current.addr() - start.addr(), RawRecord::read(current)))
            }
        });
        raws.filter_map(|(offset, raw)| Some((offset, raw?)))
            .take_while(move |(_, raw)| is_taken(raw.record.times))
            // SAFETY: the caller vouches for the name.
            .map(|(offset, raw)| (offset, unsafe { raw.named() }))
    }
}

/// A record whose pointer to a name has not been followed.
struct RawRecord {
    record: ActivityRecord<'static>,
    name: *const c_char,
}

/// Makes an [`ActivityRecord`] of one of CUPTI's, all of whose types name these fields alike.
macro_rules! record {
    ($record:ident, $work:expr) => {
        ActivityRecord {
            correlation: $record.correlationId,
            device: $record.deviceId,
            stream: StreamId {
                context: $record.contextId,
                stream: $record.streamId,
            },
            times: ($record.start != 0 && $record.end != 0).then_some(($record.start, $record.end)),
            // A node's id is its graph's in the upper half, and counts up in the lower.
            node: ($record.graphId != 0).then_some(GraphNode {
                graph: $record.graphId,
                index: $record.graphNodeId as u32,
            }),
            work: $work,
        }
    };
}

impl RawRecord {
    /// Reads a record, or gives `None` for a kind that we have not asked for.
    ///
    /// # Safety
    /// `at` must be a record of CUPTI's. It may still be being written.
    unsafe fn read(at: *const CUpti_Activity) -> Option<Self> {
        let mut name = std::ptr::null();
        // SAFETY: the kind tells the type, and any bytes are a value of that.
        let record = unsafe {
            match at.read_volatile().kind {
                CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => {
                    let kernel = at.cast::<CUpti_ActivityKernel5>().read_volatile();
                    name = kernel.name;
                    record!(
                        kernel,
                        ActivityKind::Kernel(c"unknown kernel", shape(&kernel), resources(&kernel))
                    )
                }
                CUPTI_ACTIVITY_KIND_MEMCPY => {
                    let copy = at.cast::<CUpti_ActivityMemcpy4>().read_volatile();
                    record!(
                        copy,
                        ActivityKind::Copy(copy.bytes, direction(copy.copyKind.into()))
                    )
                }
                CUPTI_ACTIVITY_KIND_MEMCPY2 => {
                    let copy = at.cast::<CUpti_ActivityMemcpyPtoP3>().read_volatile();
                    record!(
                        copy,
                        ActivityKind::Copy(copy.bytes, Direction::DeviceToDevice)
                    )
                }
                CUPTI_ACTIVITY_KIND_MEMSET => {
                    let fill = at.cast::<CUpti_ActivityMemset3>().read_volatile();
                    record!(fill, ActivityKind::Fill(fill.bytes))
                }
                _ => return None,
            }
        };
        Some(Self { record, name })
    }

    /// # Safety
    /// The record must be whole, and its name must last for `'a`.
    unsafe fn named<'a>(self) -> ActivityRecord<'a> {
        let mut record = self.record;
        if let (ActivityKind::Kernel(name, ..), false) = (&mut record.work, self.name.is_null()) {
            // SAFETY: the caller vouches for it.
            *name = unsafe { CStr::from_ptr(self.name) };
        }
        record
    }
}

fn shape(kernel: &CUpti_ActivityKernel5) -> Shape {
    let shared = kernel
        .staticSharedMemory
        .wrapping_add(kernel.dynamicSharedMemory);
    Shape {
        groups: [kernel.gridX, kernel.gridY, kernel.gridZ].map(i32::cast_unsigned),
        group_size: [kernel.blockX, kernel.blockY, kernel.blockZ].map(i32::cast_unsigned),
        local_memory: shared.cast_unsigned(),
    }
}

/// A record rounds small numbers of registers up, and gives 0 for any size of a thread's stack. So
/// this serves only for kernels that the [driver](crate::Call::resources) was not asked about.
fn resources(kernel: &CUpti_ActivityKernel5) -> KernelResources {
    KernelResources {
        simd_width: Some(crate::driver::WARP),
        registers: Some(kernel.registersPerThread.into()),
        spill_bytes: None,
        private_bytes: None,
    }
}

fn direction(kind: CUpti_ActivityMemcpyKind) -> Direction {
    match kind {
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOD | CUPTI_ACTIVITY_MEMCPY_KIND_HTOA => {
            Direction::HostToDevice
        }
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOH | CUPTI_ACTIVITY_MEMCPY_KIND_ATOH => {
            Direction::DeviceToHost
        }
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOH => Direction::HostToHost,
        _ => Direction::DeviceToDevice,
    }
}
