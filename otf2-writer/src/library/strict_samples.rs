//! The samples of strictly synchronous metrics, which every Enter and Leave of a thread must have.

use std::collections::BTreeMap;

use otf2_sys::*;
use zescore_journal::clock::Timestamp;

use super::error::check;
use super::index::DefinitionIndex;
use super::{EventWriter, Result};

/// The latest sample of each such metric on one location.
#[derive(Default)]
pub struct StrictSamples(BTreeMap<OTF2_MetricRef, LatestSample>);

struct LatestSample {
    types: Vec<OTF2_Type>,
    values: Vec<OTF2_MetricValue>,
    is_known: bool,
}

impl StrictSamples {
    pub fn of(index: &DefinitionIndex) -> Self {
        let zeros = |members: &Vec<_>| LatestSample {
            types: members
                .iter()
                .map(|it| {
                    index
                        .member_types
                        .get(it)
                        .copied()
                        .unwrap_or(OTF2_TYPE_UINT64)
                })
                .collect(),
            values: vec![OTF2_MetricValue { unsigned_int: 0 }; members.len()],
            is_known: false,
        };
        Self(
            index
                .strict_metrics
                .iter()
                .map(|(&id, members)| (id, zeros(members)))
                .collect(),
        )
    }

    pub(super) fn has(&self, metric: OTF2_MetricRef) -> bool {
        self.0.contains_key(&metric)
    }

    /// Notes a sample. If it is `upcoming`, it counts only where no earlier one is known.
    pub(super) fn note(
        &mut self,
        metric: OTF2_MetricRef,
        values: &[OTF2_MetricValue],
        is_upcoming: bool,
    ) {
        let fits = |it: &&mut LatestSample| {
            it.values.len() == values.len() && !(is_upcoming && it.is_known)
        };
        if let Some(latest) = self.0.get_mut(&metric).filter(fits) {
            latest.values.copy_from_slice(values);
            latest.is_known = true;
        }
    }

    /// Writes the latest samples again, for an event that is inserted.
    pub fn repeat(&self, out: &mut EventWriter, time: Timestamp) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|(&id, LatestSample { types, values, .. })| {
                let (count, attributes) = (types.len() as u8, std::ptr::null_mut());
                // SAFETY: the writer is open, and both lists have `count` items.
                check(unsafe {
                    OTF2_EvtWriter_Metric(
                        out.raw(),
                        attributes,
                        time.0,
                        id,
                        count,
                        types.as_ptr(),
                        values.as_ptr(),
                    )
                })
            })
    }
}
