//! What `zescore metrics` says. The names of the fields are the keys of the JSON.

use std::collections::BTreeMap;

use serde::Serialize;
use zescore_adapter::counters::{Counter, CounterGroup, DeviceCatalog, Obstacle, Preset, Sampling};

#[derive(Serialize)]
pub struct Listing {
    pub devices: Vec<DeviceListing>,
}

#[derive(Serialize)]
pub struct DeviceListing {
    pub name: String,
    pub uuid: String,
    pub properties: BTreeMap<String, String>,
    pub obstacle: Option<Obstacle>,
    /// The presets, each with those of its names that the device has.
    pub presets: BTreeMap<Preset, Vec<String>>,
    pub groups: Vec<CounterGroup>,
}

impl DeviceListing {
    /// Lists a device's counters. With a `name`, it gives only what that stands for, or `None` if
    /// the device knows no such name.
    pub fn of(catalog: &DeviceCatalog, name: Option<&str>) -> Option<Self> {
        let mut presets = catalog.presets.clone();
        for names in presets.values_mut() {
            names.retain(|name| catalog.groups.iter().any(|g| part(g, name).is_some()));
        }
        let groups = match name.map(|name| (name, Preset::named(name))) {
            None => catalog.groups.clone(),
            Some((name, Some(preset))) => {
                presets = [(preset, presets.remove(&preset).unwrap_or_default())].into();
                selected(catalog, name)
            }
            Some((name, None)) => {
                presets.clear();
                let parts = catalog.groups.iter().filter_map(|group| part(group, name));
                Some(parts.collect::<Vec<_>>()).filter(|parts| !parts.is_empty())?
            }
        };
        Some(Self {
            name: catalog.name.clone(),
            uuid: catalog.uuid.clone(),
            properties: catalog.properties.iter().cloned().collect(),
            obstacle: catalog.obstacle.clone(),
            presets,
            groups,
        })
    }
}

/// What `name` stands for in `group`: all of it, a counter with its forms, or one form.
fn part(group: &CounterGroup, name: &str) -> Option<CounterGroup> {
    if group.name.eq_ignore_ascii_case(name) {
        return Some(group.clone());
    }
    let (index, form) = group.find(name)?;
    let base = &group.counters[index];
    Some(match base.name.len() == name.len() {
        true => CounterGroup {
            submetrics: group.submetrics.clone(),
            ..with(group, vec![base.clone()])
        },
        false => with(group, vec![group.form(index, form)]),
    })
}

/// What a run would measure for `list`, in either way.
fn selected(catalog: &DeviceCatalog, list: &str) -> Vec<CounterGroup> {
    let selections = [Sampling::Kernel, Sampling::Time].map(|way| catalog.select(list, way));
    let chosen = selections.into_iter().flatten().flat_map(|s| s.groups);
    let groups = chosen.map(|chosen| {
        let counters = chosen.counters.into_iter().map(|(_, counter)| counter);
        with(&catalog.groups[chosen.group], counters.collect())
    });
    groups.collect()
}

fn with(group: &CounterGroup, counters: Vec<Counter>) -> CounterGroup {
    CounterGroup {
        name: group.name.clone(),
        description: group.description.clone(),
        sampling: group.sampling,
        domain: group.domain,
        counters,
        submetrics: Vec::new(),
    }
}
