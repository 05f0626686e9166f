//! A tile's counters, and who has the use of them.

use super::group::UnitConfiguration;
use super::{Total, Totals};
use crate::driver::driver;
use crate::ffi::os::try_lock;
use crate::settings::MetricSupport;
use crate::topology::Device;
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;

/// All units, by card and tile.
#[derive(Default)]
pub struct CounterUnits(BTreeMap<(u8, u8), CounterUnit>);

impl CounterUnits {
    pub fn of(&mut self, device: &Device, now: u64) -> Vec<&mut CounterUnit> {
        let position = |tile: &Device| (tile.card, tile.tile.unwrap_or(0));
        let positions: Vec<_> = match &device.children[..] {
            [] => vec![position(device)],
            tiles => {
                let devices = &driver().topology.devices;
                tiles.iter().map(|&tile| position(&devices[tile])).collect()
            }
        };
        for &position in &positions {
            let new = || CounterUnit {
                position,
                ..CounterUnit::default()
            };
            self.0.entry(position).or_insert_with(new).advance(now);
        }
        let units = self.0.values_mut();
        units
            .filter(|unit| positions.contains(&unit.position))
            .collect()
    }
}

#[derive(Default)]
pub struct CounterUnit {
    position: (u8, u8),
    pub totals: Totals,
    /// How many kernels are running.
    pub kernels: u32,
    pub active: Option<UnitConfiguration>,
    pub pools: usize,
    pub stream: Option<ReportBuffer>,
    /// A locked file that keeps other processes out, while there are pools or a stream.
    lock: Option<File>,
}

/// Reports at a fixed period. A full buffer takes no more.
pub struct ReportBuffer {
    pub period: u64,
    pub next: u64,
    pub capacity: usize,
    pub reports: VecDeque<Totals>,
    pub overflowed: bool,
}

impl CounterUnit {
    pub fn time(&self) -> u64 {
        self.totals[Total::Time]
    }

    /// Says whether this process may use the unit.
    pub fn acquire(&mut self) -> bool {
        let settings = &driver().settings.metrics;
        if let (Some(folder), None) = (&settings.locks, &self.lock) {
            let (card, tile) = self.position;
            let file = File::create(folder.join(format!("metrics-{card}.{tile}")));
            self.lock = file.ok().filter(try_lock);
        }
        settings.support == MetricSupport::Full && (settings.locks.is_none() || self.lock.is_some())
    }

    pub fn release_if_unused(&mut self) {
        self.lock
            .take_if(|_| self.pools == 0 && self.stream.is_none());
    }

    /// Brings the unit up to `now`. Nothing has started or ended since the last call, so the
    /// reports that are due can be computed.
    fn advance(&mut self, now: u64) {
        let (before, is_busy) = (self.totals, self.kernels > 0);
        let at = |time: u64| {
            let passed = time - before[Total::Time];
            let busy = before[Total::Busy] + if is_busy { passed } else { 0 };
            before.with(Total::Time, time).with(Total::Busy, busy)
        };
        if let Some(stream) = &mut self.stream {
            while stream.next <= now && stream.reports.len() < stream.capacity {
                stream.reports.push_back(at(stream.next));
                stream.next += stream.period;
            }
            if stream.next <= now {
                stream.overflowed = true;
                stream.next += ((now - stream.next) / stream.period + 1) * stream.period;
            }
        }
        self.totals = at(now);
    }
}
