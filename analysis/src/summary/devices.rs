//! Which process uses which card and tile, and what energy those use.

use std::collections::{BTreeMap, BTreeSet};

use zescore_journal::counters::{CounterTotal, Meaning, SampleTotals};
use zescore_journal::definitions::{Device, DeviceId};

use super::host_time::overlap;
use super::rows::{DevicePlace, EnergyRow, PlacementRow, SharedDevice};
use crate::read::{Host, Recording};

fn place(host: &Host, device: &Device) -> DevicePlace {
    DevicePlace {
        host: host.name.clone(),
        card: match Device::PCI_ADDRESS.map(|name| device.number(name)) {
            [Some(domain), Some(bus), Some(slot)] => format!("{domain:04x}:{bus:02x}:{slot:02x}"),
            _ => device.uuid.clone(),
        },
        tile: device.number(Device::TILE),
        uuid: device.uuid.clone(),
    }
}

/// Gives a row for each device on which a process has submitted work or allocated memory.
pub fn placements(recording: &Recording) -> Vec<PlacementRow> {
    let mut rows = Vec::new();
    for (index, process) in recording.processes.iter().enumerate() {
        let mut own = BTreeMap::new();
        let blank = |device| PlacementRow {
            process: index,
            rank: process.job.as_ref().map(|job| job.rank),
            device: place(
                &recording.hosts[process.host],
                recording.device(process, device),
            ),
            operations: 0,
            busy_seconds: 0.0,
            peak_bytes: None,
        };
        let queues = process.queues.iter().zip(&process.totals);
        for (queue, totals) in queues.filter(|(_, it)| it.accounting.submitted > 0) {
            let device = process.contexts[queue.context.index()].device;
            let row = own.entry(device).or_insert_with(|| blank(device));
            row.operations = row.operations.saturating_add(totals.accounting.submitted);
            row.busy_seconds += recording.clock.seconds(totals.busy);
        }
        for &(device, bytes) in &process.peak_memory {
            own.entry(device)
                .or_insert_with(|| blank(device))
                .peak_bytes = Some(bytes);
        }
        rows.extend(own.into_values());
    }
    rows
}

/// Gives the devices that ranks share while their host has empty ones, the longest shared first.
pub fn shared(recording: &Recording, placements: &[PlacementRow]) -> Vec<SharedDevice> {
    let mut hosts = BTreeMap::<usize, BTreeMap<&str, Vec<&PlacementRow>>>::new();
    for row in placements.iter().filter(|row| row.operations > 0) {
        let devices = hosts
            .entry(recording.processes[row.process].host)
            .or_default();
        devices.entry(&row.device.uuid).or_default().push(row);
    }
    let mut busiest = vec![0.0; recording.processes.len()];
    for row in placements {
        busiest[row.process] = row.busy_seconds.max(busiest[row.process]);
    }
    // A rank that mostly works elsewhere only visits the device.
    let is_resident = |row: &&&PlacementRow| row.busy_seconds >= busiest[row.process] / 10.0;
    let mut shared = Vec::new();
    for (host, devices) in hosts {
        let host = &recording.hosts[host];
        let known: Vec<_> = host.devices.iter().map(|it| place(host, it)).collect();
        let used: Vec<_> = devices.values().map(|users| &users[0].device).collect();
        let empty_devices = count_empty(&known, &used);
        for users in devices.values().filter(|_| empty_devices > 0) {
            let ranks: BTreeMap<_, _> = users
                .iter()
                .filter(is_resident)
                .filter_map(|it| Some((it.rank?, it.process)))
                .collect();
            let (at_once, ticks) = overlap(ranks.values().map(|&it| &recording.processes[it]));
            shared.extend((at_once > 1).then(|| SharedDevice {
                device: users[0].device.clone(),
                ranks: ranks.into_keys().collect(),
                seconds: recording.clock.seconds(ticks),
                empty_devices,
            }));
        }
    }
    shared.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    shared
}

/// Counts the tiles, and the cards without tiles, that no used device covers. An affinity mask may
/// hide a tile from all ranks, but a card with one tile has at least two.
fn count_empty(known: &[DevicePlace], used: &[&DevicePlace]) -> usize {
    let mut cards = BTreeMap::<&str, BTreeSet<u32>>::new();
    for device in known {
        let tiles = cards.entry(&device.card).or_default();
        tiles.extend(device.tile.into_iter().flat_map(|tile| [0, 1, tile]));
    }
    let is_empty = |card: &str, tile: Option<u32>| {
        !used
            .iter()
            .any(|it| it.card == card && (it.tile.is_none() || it.tile == tile))
    };
    let count = |(card, tiles): (&str, BTreeSet<u32>)| match tiles.is_empty() {
        true => usize::from(is_empty(card, None)),
        false => tiles
            .into_iter()
            .filter(|&tile| is_empty(card, Some(tile)))
            .count(),
    };
    cards.into_iter().map(count).sum()
}

/// The total of the counter with this meaning.
pub fn total<'a>(
    recording: &Recording,
    samples: &'a SampleTotals,
    meaning: Meaning,
) -> Option<&'a CounterTotal> {
    let mut totals = samples.counters.iter();
    totals
        .find_map(|(&id, total)| (recording.counter(id).meaning == Some(meaning)).then_some(total))
}

pub fn energy(recording: &Recording) -> Vec<EnergyRow> {
    let mut sums = BTreeMap::<(usize, DeviceId), SampleTotals>::new();
    for process in &recording.processes {
        for (location, samples) in &process.profile.counters.samples {
            if let Some(context) = process.context_of(&process.locations[location.index()])
                && total(recording, samples, Meaning::Energy).is_some()
            {
                let device = process.contexts[context.index()].device;
                sums.entry((process.host, device)).or_default().add(samples);
            }
        }
    }
    let row = |((host, device), samples): ((usize, DeviceId), SampleTotals)| {
        let (host, energy) = (
            &recording.hosts[host],
            total(recording, &samples, Meaning::Energy)?,
        );
        let (seconds, joules) = (recording.clock.seconds(energy.time), energy.sum.as_f64());
        Some(EnergyRow {
            device: place(host, &host.devices[device.index()]),
            seconds,
            joules,
            mean_watts: joules / seconds,
            mean_megahertz: total(recording, &samples, Meaning::Frequency).map(|it| it.mean),
        })
    };
    sums.into_iter().filter_map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_and_its_tiles_are_the_same_hardware() {
        let at = |card: &str, tile| DevicePlace {
            host: String::new(),
            card: card.to_owned(),
            tile,
            uuid: String::new(),
        };
        let known = [
            at("a", None),
            at("a", Some(0)),
            at("a", Some(1)),
            at("b", None),
        ];
        assert_eq!(count_empty(&known, &[&known[0]]), 1);
        assert_eq!(count_empty(&known, &[&known[1]]), 2);
        assert_eq!(count_empty(&known, &[&known[1], &known[2], &known[3]]), 0);
        assert_eq!(count_empty(&known[2..3], &[&known[2]]), 1);
    }
}
