//! What is known of each kernel besides its times.

use std::collections::HashMap;

use zescore_journal::definitions::{KernelResources, Region};
use zescore_journal::event::Shape;
use zescore_journal::region_totals::LaunchSizes;

use super::model::{RegionRow, Summary};
use super::rows::{KernelRow, LaunchRow, SourcePlace};
use crate::names::{ShortNames, shorten};
use crate::read::Recording;

pub fn rows(recording: &Recording, times: Vec<RegionRow>) -> Vec<KernelRow> {
    fn symbol(region: &Region) -> &str {
        region.symbol.as_ref().unwrap_or(&region.name)
    }
    let mut rows: Vec<_> = (times.into_iter())
        .map(|RegionRow { name, times }| KernelRow {
            name,
            times,
            ..KernelRow::default()
        })
        .collect();
    let mut resources = HashMap::<&str, Vec<KernelResources>>::new();
    let mut launched = HashMap::<&str, (Vec<&Region>, LaunchSizes)>::new();
    for process in &recording.processes {
        for (kernel, own) in &process.resources {
            let known = resources
                .entry(symbol(recording.region(*kernel)))
                .or_default();
            known.extend(Some(own).filter(|own| !known.contains(own)));
        }
        for (&kernel, own) in &process.profile.regions.launches {
            let region = recording.region(kernel);
            let (regions, sizes) = launched.entry(&region.name).or_default();
            regions.extend(
                Some(region).filter(|&it| !regions.iter().any(|&known| std::ptr::eq(known, it))),
            );
            sizes.merge(own);
        }
    }
    for row in &mut rows {
        let Some((regions, sizes)) = launched.get(&*row.name) else {
            continue;
        };
        let all = regions
            .iter()
            .filter_map(|it| resources.get(symbol(it)))
            .flatten();
        let most = |of: fn(&KernelResources) -> Option<u32>| all.clone().filter_map(of).max();
        let launch =
            |shape @ Shape {
                 groups, group_size, ..
             }| (shape.items() > 0).then_some(LaunchRow { groups, group_size });
        let placed = regions.iter().find(|it| it.place().is_some());
        row.source = placed.map(|it| SourcePlace::of(it)).unwrap_or_default();
        (row.smallest_launch, row.largest_launch) = (launch(sizes.smallest), launch(sizes.largest));
        (row.simd_width, row.registers) = (most(|it| it.simd_width), most(|it| it.registers));
        (row.spill_bytes, row.private_bytes) =
            (most(|it| it.spill_bytes), most(|it| it.private_bytes));
        row.local_bytes = Some(sizes.local_memory);
    }
    rows
}

impl Summary {
    /// Gives each kernel its short name and its share, which follow from the other rows.
    pub fn derive_kernel_columns(&mut self) {
        let times = self.kernels.iter().map(|it| it.times);
        let times = times.chain(self.copies.iter().map(|it| it.times));
        let times = times.chain(self.commands.iter().map(|it| it.times));
        let all: f64 = times.map(|it| it.seconds).sum();
        let names: Vec<_> = self.kernels.iter().map(|it| &*it.name).collect();
        for (short_name, kernel) in shorten(&names).into_iter().zip(&mut self.kernels) {
            kernel.short_name = short_name;
            kernel.share = kernel.times.seconds / all.max(f64::MIN_POSITIVE);
        }
    }

    pub fn short_names(&self) -> ShortNames<'_> {
        self.kernels
            .iter()
            .map(|it| (&*it.name, &*it.short_name))
            .collect()
    }
}
