//! Hardware counters, through either a query around each kernel or a streamer for each tile.
//!
//! | Module | Job |
//! |---|---|
//! | `active_groups` | The groups that are active on one device, and the counters wanted of them |
//! | `allocator` | The queries of one device and context |
//! | `launch_query` | Puts a query around a launch |
//! | `query` | One query, through each of its runs |
//! | `pending` | What one launch waits for besides its timestamps |
//! | `missing` | Why a launch has no values |
//! | `overlap` | Notices kernels that are in each other's values |
//! | `sampler` | Who samples which tile |
//! | `streamer` | One streamer's samples, on their way to the host's time axis |
//! | `metric_clock` | From the metric clock to the host's time |
//!
//! Locks are taken after those of `timing`, in this order: samplers, allocators, query, allocator.

mod active_groups;
mod allocator;
mod launch_query;
mod metric_clock;
mod missing;
mod overlap;
mod pending;
mod query;
mod sampler;
mod streamer;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::config::Config;
use zescore_adapter::counters::Sampling;
use zescore_level_zero_metrics::{MetricApi, diagnosis, switch};
use zescore_runtime::{Session, find_command};

pub use launch_query::LaunchQuery;
pub use missing::MissingReason;
pub use pending::PendingValues;

use crate::objects::DeviceContext;
use active_groups::ActiveGroups;
use allocator::QueryAllocator;
use overlap::Overlaps;
use query::MetricQuery;
use sampler::TileSamplers;

/// The allocator of each device and context, or `None` where the user has been told why there are
/// no counters.
type Allocators = Vec<(Arc<DeviceContext>, Option<Arc<QueryAllocator>>)>;

pub struct Counters {
    session: &'static Session,
    journal_folder: &'static Path,
    api: MetricApi,
    list: &'static str,
    sampling: Sampling,
    allocators: Mutex<Allocators>,
    sampler: Mutex<TileSamplers>,
    /// The devices and contexts that have our groups active.
    active: Mutex<Vec<Arc<DeviceContext>>>,
    missing_values: Mutex<BTreeMap<MissingReason, u64>>,
    overlaps: Mutex<Overlaps>,
    has_ceded: AtomicBool,
}

/// Switches metrics on if counters are wanted. This has an effect only before the loader starts its
/// drivers.
pub fn prepare_driver() {
    if are_wanted() && switch::may_turn_on(&find_command()) {
        zescore_runtime::set_variable(switch::VARIABLE, "1".as_ref());
    }
}

pub fn are_wanted() -> bool {
    Config::from_env().is_ok_and(|config| config.counter_request().is_some())
}

/// What may be behind a failed init call.
pub fn explain_failed_init() -> Option<String> {
    switch::is_on().then(|| {
        let obstacle = diagnosis::of_start();
        format!("{}; {}, or unset it", obstacle.cause, obstacle.remedy)
    })
}

impl Counters {
    /// Gives `None` unless the user has asked for counters, and there is an experiment to hold
    /// them.
    pub fn new(session: &'static Session) -> Option<&'static Self> {
        let (list, sampling) = session.config.counter_request()?;
        Some(Box::leak(Box::new(Self {
            session,
            journal_folder: session.journal_folder()?,
            api: MetricApi::open()?,
            list,
            sampling,
            allocators: Mutex::default(),
            sampler: Mutex::default(),
            active: Mutex::default(),
            missing_values: Mutex::default(),
            overlaps: Mutex::default(),
            has_ceded: AtomicBool::new(false),
        })))
    }

    pub fn are_for_kernels(&self) -> bool {
        self.sampling == Sampling::Kernel
    }

    /// Gives the allocator of queries for a device and context, if their kernels can have any.
    fn allocator(
        &'static self,
        device_context: &Arc<DeviceContext>,
    ) -> Option<Arc<QueryAllocator>> {
        let mut allocators = self.allocators.lock();
        if self.has_ceded.load(SeqCst) {
            return None;
        }
        if let Some((_, allocator)) = allocators
            .iter()
            .find(|(known, _)| Arc::ptr_eq(known, device_context))
        {
            return allocator.clone();
        }
        let allocator = ActiveGroups::activate(self, device_context).and_then(QueryAllocator::open);
        allocators.push((device_context.clone(), allocator.clone()));
        allocator
    }

    /// Starts to sample a device that gets a queue, if samples are wanted. `context_of_tile` gives
    /// the [`DeviceContext`] of one of its tiles.
    pub fn add_device(
        &'static self,
        device_context: &Arc<DeviceContext>,
        context_of_tile: impl Fn(ze_device_handle_t) -> Arc<DeviceContext>,
    ) {
        if self.are_for_kernels() || Session::is_exiting() {
            return;
        }
        // Each tile has counters and a stream of its own, and may be another process's device.
        let tiles = self
            .api
            .tiles(device_context.device.handle)
            .unwrap_or_default();
        let tiles: Vec<_> = match &tiles[..] {
            [] => vec![device_context.clone()],
            _ => tiles.iter().map(|&tile| context_of_tile(tile)).collect(),
        };
        let mut sampler = self.sampler.lock();
        if !self.has_ceded.load(SeqCst) {
            tiles.into_iter().for_each(|tile| sampler.want(self, tile));
        }
    }

    /// Stores the samples so far, and says how long the next poll may be put off.
    pub fn poll(&'static self) -> Duration {
        self.sampler.lock().poll(self)
    }

    /// Releases the streamers and queries of a context. Its queues must have been collected, and it
    /// must still exist.
    pub fn close(&'static self, context: ze_context_handle_t) {
        let is_in_context = |device_context: &DeviceContext| device_context.context == context;
        let mut sampler = self.sampler.lock();
        sampler.stop(is_in_context);
        sampler.poll(self);
        let mut allocators = self.allocators.lock();
        let closed = allocators.extract_if(.., |(device_context, _)| is_in_context(device_context));
        closed
            .filter_map(|(_, allocator)| allocator)
            .for_each(|allocator| allocator.close());
    }

    /// Stops the sampling. Queries go on, since exit handlers may still launch kernels.
    pub fn wind_down(&self) {
        self.sampler.lock().stop(|_| true);
    }

    pub fn end(&self) {
        for (reason, launches) in std::mem::take(&mut *self.missing_values.lock()) {
            reason
                .explain(launches)
                .inspect(|message| self.notice(message));
        }
    }

    /// Leaves the counters to the program, for good.
    pub fn cede_to_program(&self) {
        if !self.has_ceded.swap(true, SeqCst) {
            self.notice(
                "the program uses hardware counters itself, and a device has only one set, so \
                 zescore has left them to it from then on",
            );
            self.sampler.lock().stop(|_| true);
            let allocators = self.allocators.lock();
            allocators
                .iter()
                .flat_map(|(_, allocator)| allocator)
                .for_each(|allocator| allocator.stop());
        }
    }

    fn notice(&self, message: &str) {
        self.session.measurement.notice(message);
    }
}
