//! The queries of one device and context. They are reused, so there are as many as are in flight.

use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_adapter::counters::CounterValue;
use zescore_level_zero_metrics::{Calculator, Failure};

use super::{ActiveGroups, Counters, MissingReason};

const POOL_QUERIES: u32 = 64;
/// The reports of this many queries fill the largest buffer of a Max GPU.
const MOST_QUERIES: usize = 32_768;
/// After so many failures in a row, queries no longer hold kernels up in vain.
const MOST_FAILURES: u32 = 64;

/// A query for each group.
pub(super) type QueryHandles = SmallVec<[zet_metric_query_handle_t; 1]>;

pub struct QueryAllocator {
    pub(super) active_groups: ActiveGroups,
    state: Mutex<AllocatorState>,
}

#[derive(Default)]
struct AllocatorState {
    /// The pools are created in batches, with one pool for each group in each batch.
    batches: Vec<Vec<zet_metric_query_pool_handle_t>>,
    all: Vec<QueryHandles>,
    free: Vec<QueryHandles>,
    /// The device may yet write to a query, so nothing can be destroyed.
    may_be_written: bool,
    /// Why no more queries are handed out.
    stopped: Option<MissingReason>,
    failures: u32,
    calculator: Calculator,
}

impl AllocatorState {
    fn count_failure(&mut self, reason: MissingReason) {
        self.failures += 1;
        if self.failures == MOST_FAILURES {
            self.stopped.get_or_insert(reason);
        }
    }
}

impl QueryAllocator {
    /// Creates the first query, or tells the user why that has failed.
    pub(super) fn open(active_groups: ActiveGroups) -> Option<Arc<Self>> {
        let allocator = Self {
            active_groups,
            state: Mutex::default(),
        };
        let first = allocator.create(&mut allocator.state.lock());
        match first {
            Ok(handles) => allocator.state.lock().free.push(handles),
            Err(failure) => {
                allocator.active_groups.report_refusal(failure);
                allocator.close();
                return None;
            }
        }
        Some(Arc::new(allocator))
    }

    pub fn counters(&self) -> &'static Counters {
        self.active_groups.counters
    }

    /// Gives a free query.
    pub(super) fn take(&self) -> Result<QueryHandles, MissingReason> {
        let state = &mut *self.state.lock();
        state.stopped.map_or(Ok(()), Err)?;
        match state.free.pop() {
            Some(handles) => Ok(handles),
            None if state.all.len() >= MOST_QUERIES => Err(MissingReason::TooManyQueries),
            None => (self.create(state).map_err(MissingReason::Failed))
                .inspect_err(|&reason| state.count_failure(reason)),
        }
    }

    /// Takes back a query that the device has finished with.
    pub(super) fn take_back(&self, handles: QueryHandles) {
        let state = &mut *self.state.lock();
        state.free.push(handles);
        if state.stopped.is_some() && state.free.len() == state.all.len() {
            self.destroy_all(state);
        }
    }

    pub(super) fn count_failure(&self, reason: MissingReason) {
        self.state.lock().count_failure(reason);
    }

    pub(super) fn note_pending_write(&self) {
        self.state.lock().may_be_written = true;
    }

    /// The values of a query that has ended, which is then ready for another run.
    pub(super) fn read(&self, handles: &QueryHandles) -> Result<Vec<CounterValue>, MissingReason> {
        let state = &mut *self.state.lock();
        if state.stopped == Some(MissingReason::Stopped) {
            return Err(MissingReason::Stopped);
        }
        let values = self.values(handles, &mut state.calculator);
        for &query in handles {
            let _ = self.active_groups.api().reset_query(query);
        }
        match values {
            Ok(_) => state.failures = 0,
            Err(reason) => state.count_failure(reason),
        }
        values
    }

    fn values(
        &self,
        handles: &QueryHandles,
        calculator: &mut Calculator,
    ) -> Result<Vec<CounterValue>, MissingReason> {
        let (api, mut values, mut window) = (self.active_groups.api(), Vec::new(), None);
        for (&query, (group, ids)) in handles.iter().zip(&self.active_groups.groups) {
            api.read_query(query, &mut calculator.raw)
                .map_err(MissingReason::Failed)?;
            let report = calculator
                .query(api, group)
                .map_err(MissingReason::Failed)?;
            let report = report.ok_or(MissingReason::InvalidReport)?;
            let numbers = ids.iter().zip(report.numbers());
            values.extend(numbers.map(|(&counter, number)| CounterValue { counter, number }));
            window = report.stamp().zip(report.length());
        }
        if let Some(window) = window {
            self.counters()
                .note_window(self.active_groups.device_context.device.handle, window);
        }
        Ok(values)
    }

    /// Stops handing out and reading queries. The pools go as soon as no list has a query of
    /// theirs.
    pub(super) fn stop(&self) {
        self.shut_down(false);
    }

    /// Stops as [`Self::stop`] does and destroys the pools at once, since the context is about to
    /// go and no list of it will run again.
    pub(super) fn close(&self) {
        self.shut_down(true);
    }

    fn shut_down(&self, at_once: bool) {
        let state = &mut *self.state.lock();
        state.stopped = Some(MissingReason::Stopped);
        if at_once || state.free.len() == state.all.len() {
            self.destroy_all(state);
        }
        self.active_groups.deactivate();
    }

    fn create(&self, state: &mut AllocatorState) -> Result<QueryHandles, Failure> {
        let (api, count) = (self.active_groups.api(), state.all.len() as u32);
        let (batch, index) = ((count / POOL_QUERIES) as usize, count % POOL_QUERIES);
        state.batches.resize(batch + 1, Vec::new());
        let pools = &mut state.batches[batch];
        for (group, _) in &self.active_groups.groups[pools.len()..] {
            pools.push(api.create_pool(
                self.active_groups.handles(),
                group.handle,
                POOL_QUERIES,
            )?);
        }
        let queries = pools.iter().map(|&pool| api.create_query(pool, index));
        let handles: QueryHandles = queries.collect::<Result<_, _>>()?;
        state.all.push(handles.clone());
        Ok(handles)
    }

    fn destroy_all(&self, state: &mut AllocatorState) {
        let (queries, pools) = (state.all.drain(..), state.batches.drain(..));
        if !state.may_be_written {
            let api = self.active_groups.api();
            queries
                .flatten()
                .for_each(|query| _ = api.destroy_query(query));
            pools.flatten().for_each(|pool| _ = api.destroy_pool(pool));
        }
    }
}
