//! Hardware counters, through either a query around each kernel or a streamer for each tile.
//!
//! | Module | Job |
//! |---|---|
//! | `setup` | The groups that are active on one device, and the counters wanted of them |
//! | `bank` | The queries of one device and context |
//! | `bracket` | Puts a query around a launch |
//! | `query` | One query, through each of its runs |
//! | `count` | What one launch waits for besides its timestamps |
//! | `gap` | Why a launch has no values |
//! | `overlap` | Notices kernels that are in each other's values |
//! | `sampler` | Who samples which tile |
//! | `stream` | One streamer's samples, on their way to the host's time axis |
//! | `axis` | From the metric clock to the host's time |
//!
//! Locks are taken after those of `timing`, in this order: sampler, banks, query, bank.

mod axis;
mod bank;
mod bracket;
mod count;
mod gap;
mod overlap;
mod query;
mod sampler;
mod setup;
mod stream;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::config::Config;
use zescore_adapter::counters::Sampling;
use zescore_level_zero_metrics::{Api, diagnosis, switch};
use zescore_runtime::{Session, find_command};

pub use bracket::Bracket;
pub use count::Count;
pub use gap::Gap;

use crate::objects::Site;
use bank::Bank;
use overlap::Overlaps;
use query::Query;
use sampler::Sampler;
use setup::Setup;

/// `None` where the user has been told why there are no counters.
type Banks = Vec<(Arc<Site>, Option<Arc<Bank>>)>;

pub struct Counters {
    session: &'static Session,
    journal_folder: &'static Path,
    api: Api,
    list: &'static str,
    sampling: Sampling,
    banks: Mutex<Banks>,
    sampler: Mutex<Sampler>,
    /// The sites that have our groups active.
    active: Mutex<Vec<Arc<Site>>>,
    gaps: Mutex<BTreeMap<Gap, u64>>,
    overlaps: Mutex<Overlaps>,
    has_given_way: AtomicBool,
}

/// To be called before the loader starts its drivers.
pub fn prepare_driver() {
    if are_wanted() && switch::may_turn_on(&find_command()) {
        zescore_runtime::set_variable(switch::VARIABLE, "1".as_ref());
    }
}

pub fn are_wanted() -> bool {
    Config::from_env().is_ok_and(|config| config.counter_request().is_some())
}

/// What may be behind a failed init call.
pub fn suspicion_of_init() -> Option<String> {
    switch::is_on().then(|| {
        let obstacle = diagnosis::of_start();
        format!("{}; {}, or unset it", obstacle.cause, obstacle.remedy)
    })
}

impl Counters {
    /// `None` unless the user has asked for any, and there is an experiment to hold them.
    pub fn new(session: &'static Session) -> Option<&'static Self> {
        let (list, sampling) = session.config.counter_request()?;
        Some(Box::leak(Box::new(Self {
            session,
            journal_folder: session.journal_folder()?,
            api: Api::open()?,
            list,
            sampling,
            banks: Mutex::default(),
            sampler: Mutex::default(),
            active: Mutex::default(),
            gaps: Mutex::default(),
            overlaps: Mutex::default(),
            has_given_way: AtomicBool::new(false),
        })))
    }

    pub fn are_for_kernels(&self) -> bool {
        self.sampling == Sampling::Kernel
    }

    /// Where the site's kernels get their queries, if they can have any.
    fn bank(&'static self, site: &Arc<Site>) -> Option<Arc<Bank>> {
        let mut banks = self.banks.lock();
        if self.has_given_way.load(SeqCst) {
            return None;
        }
        if let Some((_, bank)) = banks.iter().find(|(its, _)| Arc::ptr_eq(its, site)) {
            return bank.clone();
        }
        let bank = Setup::activate(self, site).and_then(Bank::open);
        banks.push((site.clone(), bank.clone()));
        bank
    }

    /// Notes that `site` gets a queue. `site_of` gives the site of one of its tiles.
    pub fn meet(
        &'static self,
        site: &Arc<Site>,
        site_of: impl Fn(ze_device_handle_t) -> Arc<Site>,
    ) {
        if self.are_for_kernels() || Session::is_exiting() {
            return;
        }
        // Each tile has counters and a stream of its own, and may be another process's device.
        let tiles = self.api.tiles(site.device.handle).unwrap_or_default();
        let tiles: Vec<_> = match &tiles[..] {
            [] => vec![site.clone()],
            _ => tiles.iter().map(|&tile| site_of(tile)).collect(),
        };
        let mut sampler = self.sampler.lock();
        if !self.has_given_way.load(SeqCst) {
            tiles.into_iter().for_each(|tile| sampler.want(self, tile));
        }
    }

    /// Stores the samples so far, and says how long the next poll may be put off.
    pub fn poll(&'static self) -> Duration {
        self.sampler.lock().poll(self)
    }

    /// To be called before the context is destroyed, once its queues are settled.
    pub fn close(&'static self, context: ze_context_handle_t) {
        let is_its = |site: &Site| site.context == context;
        let mut sampler = self.sampler.lock();
        sampler.stop(is_its);
        sampler.poll(self);
        let mut banks = self.banks.lock();
        let closed = banks.extract_if(.., |(site, _)| is_its(site));
        closed
            .filter_map(|(_, bank)| bank)
            .for_each(|bank| bank.close());
    }

    /// Queries go on, since exit handlers may still launch kernels.
    pub fn wind_down(&self) {
        self.sampler.lock().stop(|_| true);
    }

    pub fn end(&self) {
        for (gap, launches) in std::mem::take(&mut *self.gaps.lock()) {
            gap.explain(launches)
                .inspect(|message| self.notice(message));
        }
    }

    /// Leaves the counters to the program, for good.
    pub fn give_way(&self) {
        if !self.has_given_way.swap(true, SeqCst) {
            self.notice(
                "the program uses hardware counters itself, and a device has only one set, so \
                 zescore has left them to it from then on",
            );
            self.sampler.lock().stop(|_| true);
            let banks = self.banks.lock();
            banks
                .iter()
                .flat_map(|(_, bank)| bank)
                .for_each(|bank| bank.retire());
        }
    }

    fn notice(&self, message: &str) {
        self.session.measurement.notice(message);
    }
}
