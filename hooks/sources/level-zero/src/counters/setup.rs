//! The groups that are active on one device, and the counters wanted of them.

use std::sync::Arc;

use level_zero_sys::*;
use zescore_adapter::counters::{CounterId, Obstacle};
use zescore_level_zero_metrics::{Api, Failure, Group, Offer, diagnosis};

use super::Counters;
use crate::objects::Site;

pub struct Setup {
    pub counters: &'static Counters,
    pub site: Arc<Site>,
    /// One of each domain, with the ids of its counters.
    pub groups: Vec<(Group, Vec<CounterId>)>,
}

impl Setup {
    /// Or tells the user why not.
    pub fn activate(counters: &'static Counters, site: &Arc<Site>) -> Option<Self> {
        let select = |offer: Offer| {
            let selected = offer.select(counters.list, counters.sampling);
            selected.map_err(|error| Obstacle::new(error.to_string(), ""))
        };
        let activate = |groups: Vec<Group>| {
            let handles: Vec<_> = groups.iter().map(|group| group.handle).collect();
            let activated = counters.api.activate(handles_of(site), &handles);
            activated.map(|()| groups).map_err(diagnosis::of_access)
        };
        let mut active = counters.active.lock();
        let offer = Offer::of(&counters.api, site.device.handle);
        let groups = offer.and_then(select).and_then(activate);
        let groups = groups
            .inspect_err(|why| counters.notice(&why.to_string()))
            .ok()?;
        active.push(site.clone());

        let define = |group: Group| {
            let measurement = &counters.session.measurement;
            let wanted = group.counters.iter().map(|(_, counter)| counter.clone());
            let ids = wanted.map(|counter| measurement.counter(counter)).collect();
            (group, ids)
        };
        Some(Self {
            counters,
            site: site.clone(),
            groups: groups.into_iter().map(define).collect(),
        })
    }

    pub fn api(&self) -> &'static Api {
        &self.counters.api
    }

    pub fn handles(&self) -> (ze_context_handle_t, ze_device_handle_t) {
        handles_of(&self.site)
    }

    /// Tells the user that the driver refuses queries or a streamer.
    pub fn complain(&self, failure: Failure) {
        self.counters
            .notice(&diagnosis::of_access(failure).to_string());
    }

    /// Does nothing the second time. Intel's driver has one set of active groups for all contexts,
    /// and a card's are its tiles', so they stay while another site may need them.
    pub fn deactivate(&self) {
        let mut active = self.counters.active.lock();
        let was_active = active
            .extract_if(.., |site| Arc::ptr_eq(site, &self.site))
            .count()
            > 0;
        if was_active && !active.iter().any(|other| self.shares_tiles_with(other)) {
            let _ = self.api().activate(self.handles(), &[]);
        }
    }

    fn shares_tiles_with(&self, other: &Site) -> bool {
        let [ours, theirs] = [self.site.device.handle, other.device.handle];
        let is_tile_of = |tile, card| self.api().tiles(card).is_ok_and(|all| all.contains(&tile));
        ours == theirs || is_tile_of(ours, theirs) || is_tile_of(theirs, ours)
    }
}

fn handles_of(site: &Site) -> (ze_context_handle_t, ze_device_handle_t) {
    (site.context, site.device.handle)
}
