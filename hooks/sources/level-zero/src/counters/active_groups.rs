//! The groups that are active on one device, and the counters wanted of them.

use std::sync::Arc;

use level_zero_sys::*;
use zescore_adapter::counters::{CounterId, Obstacle};
use zescore_level_zero_metrics::{DeviceMetrics, Failure, Group, MetricApi, diagnosis};

use super::Counters;
use crate::objects::DeviceContext;

pub struct ActiveGroups {
    pub counters: &'static Counters,
    pub device_context: Arc<DeviceContext>,
    /// One group of each domain, with the ids of its counters.
    pub groups: Vec<(Group, Vec<CounterId>)>,
}

impl ActiveGroups {
    /// Activates the groups that the user's counters need, or tells the user why that has failed.
    pub fn activate(
        counters: &'static Counters,
        device_context: &Arc<DeviceContext>,
    ) -> Option<Self> {
        let select = |device_metrics: DeviceMetrics| {
            let selected = device_metrics.select(counters.list, counters.sampling);
            selected.map_err(|error| Obstacle::new(error.to_string(), ""))
        };
        let activate = |groups: Vec<Group>| {
            let handles: Vec<_> = groups.iter().map(|group| group.handle).collect();
            let activated = counters.api.activate(handles_of(device_context), &handles);
            activated.map(|()| groups).map_err(diagnosis::of_access)
        };
        let mut active = counters.active.lock();
        let device_metrics = DeviceMetrics::of(&counters.api, device_context.device.handle);
        let groups = device_metrics.and_then(select).and_then(activate);
        let groups = groups
            .inspect_err(|why| counters.notice(&why.to_string()))
            .ok()?;
        active.push(device_context.clone());

        let define = |group: Group| {
            let measurement = &counters.session.measurement;
            let wanted = group.counters.iter().map(|(_, counter)| counter.clone());
            let ids = wanted.map(|counter| measurement.counter(counter)).collect();
            (group, ids)
        };
        Some(Self {
            counters,
            device_context: device_context.clone(),
            groups: groups.into_iter().map(define).collect(),
        })
    }

    pub fn api(&self) -> &'static MetricApi {
        &self.counters.api
    }

    pub fn handles(&self) -> (ze_context_handle_t, ze_device_handle_t) {
        handles_of(&self.device_context)
    }

    /// Tells the user that the driver refuses queries or a streamer.
    pub fn report_refusal(&self, failure: Failure) {
        self.counters
            .notice(&diagnosis::of_access(failure).to_string());
    }

    /// Deactivates the groups, and does nothing the second time. Intel's driver has one set of
    /// active groups for all contexts, and a card's are its tiles', so they stay while another
    /// device or context may need them.
    pub fn deactivate(&self) {
        let mut active = self.counters.active.lock();
        let was_active = active
            .extract_if(.., |device_context| {
                Arc::ptr_eq(device_context, &self.device_context)
            })
            .count()
            > 0;
        if was_active && !active.iter().any(|other| self.shares_tiles_with(other)) {
            let _ = self.api().activate(self.handles(), &[]);
        }
    }

    fn shares_tiles_with(&self, other: &DeviceContext) -> bool {
        let [ours, theirs] = [self.device_context.device.handle, other.device.handle];
        let is_tile_of = |tile, card| self.api().tiles(card).is_ok_and(|all| all.contains(&tile));
        ours == theirs || is_tile_of(ours, theirs) || is_tile_of(theirs, ours)
    }
}

fn handles_of(device_context: &DeviceContext) -> (ze_context_handle_t, ze_device_handle_t) {
    (device_context.context, device_context.device.handle)
}
