//! The queries of one device and context. They are reused, so there are as many as are in flight.

use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_adapter::counters::CounterValue;
use zescore_level_zero_metrics::{Calculator, Failure};

use super::{Counters, Gap, Setup};

const POOL_QUERIES: u32 = 64;
/// Their reports fill the largest buffer of a Max GPU.
const MOST_QUERIES: usize = 32_768;
/// After so many failures in a row, queries no longer hold kernels up in vain.
const MOST_FAILURES: u32 = 64;

/// A query for each group.
pub(super) type Handles = SmallVec<[zet_metric_query_handle_t; 1]>;

pub struct Bank {
    pub(super) setup: Setup,
    vault: Mutex<Vault>,
}

#[derive(Default)]
struct Vault {
    /// Each round has a pool for each group.
    rounds: Vec<Vec<zet_metric_query_pool_handle_t>>,
    all: Vec<Handles>,
    free: Vec<Handles>,
    /// The device may yet write to a query, so nothing can be destroyed.
    is_in_doubt: bool,
    /// Why no more queries are handed out.
    stop: Option<Gap>,
    failures: u32,
    calculator: Calculator,
}

impl Vault {
    fn count_failure(&mut self, gap: Gap) {
        self.failures += 1;
        if self.failures == MOST_FAILURES {
            self.stop.get_or_insert(gap);
        }
    }
}

impl Bank {
    /// Or tells the user why not.
    pub(super) fn open(setup: Setup) -> Option<Arc<Self>> {
        let bank = Self {
            setup,
            vault: Mutex::default(),
        };
        let first = bank.create(&mut bank.vault.lock());
        match first {
            Ok(handles) => bank.vault.lock().free.push(handles),
            Err(failure) => {
                bank.setup.complain(failure);
                bank.close();
                return None;
            }
        }
        Some(Arc::new(bank))
    }

    pub fn counters(&self) -> &'static Counters {
        self.setup.counters
    }

    /// Gives a free query.
    pub(super) fn take(&self) -> Result<Handles, Gap> {
        let vault = &mut *self.vault.lock();
        vault.stop.map_or(Ok(()), Err)?;
        match vault.free.pop() {
            Some(handles) => Ok(handles),
            None if vault.all.len() >= MOST_QUERIES => Err(Gap::Crowded),
            None => (self.create(vault).map_err(Gap::Failed))
                .inspect_err(|&gap| vault.count_failure(gap)),
        }
    }

    /// Takes back a query that the device has finished with.
    pub(super) fn take_back(&self, handles: Handles) {
        let vault = &mut *self.vault.lock();
        vault.free.push(handles);
        if vault.stop.is_some() && vault.free.len() == vault.all.len() {
            self.empty(vault);
        }
    }

    pub(super) fn count_failure(&self, gap: Gap) {
        self.vault.lock().count_failure(gap);
    }

    pub(super) fn doubt(&self) {
        self.vault.lock().is_in_doubt = true;
    }

    /// The values of a query that has ended, which is then ready for another run.
    pub(super) fn read(&self, handles: &Handles) -> Result<Vec<CounterValue>, Gap> {
        let vault = &mut *self.vault.lock();
        if vault.stop == Some(Gap::Withdrawn) {
            return Err(Gap::Withdrawn);
        }
        let values = self.values(handles, &mut vault.calculator);
        for &query in handles {
            let _ = self.setup.api().reset_query(query);
        }
        match values {
            Ok(_) => vault.failures = 0,
            Err(gap) => vault.count_failure(gap),
        }
        values
    }

    fn values(
        &self,
        handles: &Handles,
        calculator: &mut Calculator,
    ) -> Result<Vec<CounterValue>, Gap> {
        let (api, mut values, mut window) = (self.setup.api(), Vec::new(), None);
        for (&query, (group, ids)) in handles.iter().zip(&self.setup.groups) {
            api.read_query(query, &mut calculator.raw)
                .map_err(Gap::Failed)?;
            let report = calculator.query(api, group).map_err(Gap::Failed)?;
            let report = report.ok_or(Gap::Spoilt)?;
            let numbers = ids.iter().zip(report.numbers());
            values.extend(numbers.map(|(&counter, number)| CounterValue { counter, number }));
            window = report.stamp().zip(report.length());
        }
        if let Some(window) = window {
            self.counters()
                .note_window(self.setup.site.device.handle, window);
        }
        Ok(values)
    }

    /// Hands out and reads no more. The pools go as soon as no list has a query of theirs.
    pub(super) fn retire(&self) {
        self.withdraw(false);
    }

    /// The same when the context is about to go, and no list of it will run again.
    pub(super) fn close(&self) {
        self.withdraw(true);
    }

    fn withdraw(&self, at_once: bool) {
        let vault = &mut *self.vault.lock();
        vault.stop = Some(Gap::Withdrawn);
        if at_once || vault.free.len() == vault.all.len() {
            self.empty(vault);
        }
        self.setup.deactivate();
    }

    fn create(&self, vault: &mut Vault) -> Result<Handles, Failure> {
        let (api, count) = (self.setup.api(), vault.all.len() as u32);
        let (round, index) = ((count / POOL_QUERIES) as usize, count % POOL_QUERIES);
        vault.rounds.resize(round + 1, Vec::new());
        let pools = &mut vault.rounds[round];
        for (group, _) in &self.setup.groups[pools.len()..] {
            pools.push(api.create_pool(self.setup.handles(), group.handle, POOL_QUERIES)?);
        }
        let queries = pools.iter().map(|&pool| api.create_query(pool, index));
        let handles: Handles = queries.collect::<Result<_, _>>()?;
        vault.all.push(handles.clone());
        Ok(handles)
    }

    fn empty(&self, vault: &mut Vault) {
        let (queries, pools) = (vault.all.drain(..), vault.rounds.drain(..));
        if !vault.is_in_doubt {
            let api = self.setup.api();
            queries
                .flatten()
                .for_each(|query| _ = api.destroy_query(query));
            pools.flatten().for_each(|pool| _ = api.destroy_pool(pool));
        }
    }
}
