//! The size that the trace of a recording would have, from its call trees alone.
//!
//! The sizes are those of OTF2's encoding of the events that `otf2-writer` makes of each visit. A
//! number takes one byte and as many as it has significant ones; where a profile does not keep a
//! number, a typical one stands in.

use std::collections::BTreeMap;

use zescore_journal::call_tree::CallNode;
use zescore_journal::counters::{CounterId, CounterTotal, Number};
use zescore_journal::definitions::{Region, Role};
use zescore_journal::event::ParameterValue;

use crate::read::Recording;

/// A timestamp, which precedes each event that is later than the one before.
const TIMESTAMP: u64 = 9;
/// The kind and the length of any record but Enter and Leave.
const HEADER: u64 = 2;
/// The id of an attribute, a parameter or a metric, or a count of a few.
const SMALL: u64 = 2;
/// An attribute's id and type.
const ATTRIBUTE: u64 = SMALL + 1;
/// The attributes of a kernel: six sizes and the local memory.
const SHAPE: u64 = 7 * (ATTRIBUTE + SMALL);
/// A metric event without its value.
const METRIC: u64 = TIMESTAMP + HEADER + SMALL + 2;
const REAL: u64 = 9;

/// The anchor file, and the definitions that every trace has.
const FIXED: u64 = 1_500;
/// The definitions of a region, without their strings.
const PER_REGION: u64 = 35;
/// The definitions of a location.
const PER_LOCATION: u64 = 150;

/// Gives the bytes of the whole trace, without the visits of the regions that are `left_out`.
pub fn of(recording: &Recording, left_out: impl Fn(&Region) -> bool) -> u64 {
    let is_kept: Vec<_> = recording.regions.iter().map(|r| !left_out(r)).collect();
    let submitted = recording.accounting().submitted;
    let mut bytes = FIXED;
    for region in &recording.regions {
        let strings = region.name.len() + region.symbol.as_ref().map_or(0, String::len);
        bytes += PER_REGION + strings as u64;
    }
    for tree in recording.processes.iter().flat_map(|p| &p.profile.trees) {
        let nodes = tree.nodes();
        let kept = nodes.iter().filter(|node| is_kept[node.key.region.index()]);
        let events = kept.map(|node| {
            let role = recording.region(node.key.region).role;
            (node.values.visits).saturating_mul(visit_bytes(node, role, submitted))
        });
        // A profile has the sum of a metric's values, but not their count: take one a visit.
        let reports = tree.metrics().keys().map(|&(node, _)| {
            let node = nodes.get(node as usize);
            (METRIC + REAL).saturating_mul(node.map_or(1, |node| node.values.visits))
        });
        let location = events.chain(reports).chain([PER_LOCATION]);
        bytes = location.fold(bytes, u64::saturating_add);
    }
    for profile in recording.processes.iter().map(|p| &p.profile) {
        let kernels = profile
            .counters
            .kernels
            .iter()
            .filter(|&(&(lane, node), _)| {
                is_kept[profile.trees[lane.index()].nodes()[node as usize]
                    .key
                    .region
                    .index()]
            });
        // A kernel has an event of zeros at its start, and shares its timestamps.
        let kernels = kernels.map(|(_, totals)| counter_bytes(totals, 2, 0));
        let samples = profile.counters.samples.values();
        let samples = samples.map(|sampled| counter_bytes(&sampled.counters, 1, TIMESTAMP));
        bytes = kernels.chain(samples).fold(bytes, u64::saturating_add);
    }
    bytes
}

/// Gives the bytes of the counters of launches or samples, each of which has that many metric
/// `events` and `more` bytes.
fn counter_bytes(totals: &BTreeMap<CounterId, CounterTotal>, events: u64, more: u64) -> u64 {
    let count = totals.values().map(|total| total.count).max().unwrap_or(0);
    let values = totals.values().map(|total| match total.sum {
        Number::Unsigned(sum) => number_bytes(sum / total.count.max(1)),
        _ => REAL,
    });
    let event = HEADER + SMALL + 1 + 2 * totals.len() as u64;
    count.saturating_mul(events * event + values.map(|bytes| bytes - 1).sum::<u64>() + more)
}

fn visit_bytes(CallNode { key, values, .. }: &CallNode, role: Role, submitted: u64) -> u64 {
    if let Some(parameter) = key.parameter {
        let value = match parameter.value {
            ParameterValue::Signed(value) => value.cast_unsigned(),
            ParameterValue::Unsigned(value) => value,
            ParameterValue::Text(text) => text.0.into(),
        };
        return TIMESTAMP + HEADER + SMALL + number_bytes(value);
    }

    let serial = number_bytes(submitted / 2);
    let size = number_bytes(values.bytes / values.visits.max(1));
    let attributes = |bytes| HEADER + SMALL + bytes;
    let submission = |more| attributes(ATTRIBUTE + serial + more);
    let details = match role {
        Role::Kernel => submission(SHAPE),
        Role::Copy => {
            let transfer = 2 * (HEADER + 1 + serial) + SMALL + size;
            submission(2 * ATTRIBUTE + size + SMALL) + transfer
        }
        Role::Fill => submission(ATTRIBUTE + size),
        Role::Replay => submission(ATTRIBUTE + SMALL),
        Role::Barrier | Role::Command => submission(0),
        Role::AllocateCall | Role::FreeCall => attributes(ATTRIBUTE + size) + METRIC + size,
        _ if key.callsite.is_some() => submission(0),
        _ => 0,
    };
    let callsite = key
        .callsite
        .map_or(0, |id| HEADER + 1 + number_bytes(id.0.into()));
    2 * (TIMESTAMP + 1 + number_bytes(key.region.0.into())) + callsite + details
}

fn number_bytes(value: u64) -> u64 {
    1 + u64::from(u64::BITS - value.leading_zeros()).div_ceil(8)
}
