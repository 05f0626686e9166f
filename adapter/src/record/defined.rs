//! What a measurement has defined. Equal definitions get one id.

use hashbrown::HashMap;

use super::Measurement;
use crate::clock::Alignment;
use crate::definitions::{
    Annotation, Context, ContextId, Definition, Device, DeviceId, Location, LocationId, Metric,
    MetricId, Region, RegionId, Role, TextId,
};
use crate::event::Callsite;

/// A defined region, as a recorder needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionRef {
    pub id: RegionId,
    pub(super) hash: u32,
    pub(super) nature: Nature,
}

/// As wide as its neighbours, so that a [`RegionRef`] is moved in whole words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Nature {
    /// Of the program's.
    Function,
    Pause,
    Other,
}

#[derive(Default)]
pub(super) struct Defined {
    regions: HashMap<Region, RegionRef>,
    devices: HashMap<String, DeviceId>,
    texts: HashMap<String, TextId>,
    metrics: HashMap<Metric, MetricId>,
    contexts: u32,
    locations: u32,
    notices: Vec<String>,
}

impl Measurement {
    /// The target under which notices are logged.
    pub const NOTICES: &str = "notice";

    /// Defines a region, or finds the equal one.
    pub fn region(&self, region: Region) -> RegionRef {
        let regions = &mut self.defined.lock().regions;
        let id = RegionId(regions.len() as u32);
        *regions.entry(region).or_insert_with_key(|region| {
            self.define(Definition::Region(region.clone()));
            RegionRef {
                id,
                hash: Callsite::hash(&region.name),
                nature: match region.role {
                    Role::Function | Role::Foreign => Nature::Function,
                    Role::Pause => Nature::Pause,
                    _ => Nature::Other,
                },
            }
        })
    }

    /// This searches all regions.
    pub fn definition_of(&self, id: RegionId) -> Region {
        let regions = &self.defined.lock().regions;
        let found = regions.iter().find(|(_, known)| known.id == id);
        found.expect("ids come from `region`").0.clone()
    }

    /// Defines a string, or finds the equal one.
    pub fn text(&self, text: &str) -> TextId {
        let texts = &mut self.defined.lock().texts;
        let id = TextId(texts.len() as u32);
        *texts.entry_ref(text).or_insert_with(|| {
            self.define(Definition::Text(text.to_owned()));
            id
        })
    }

    /// Defines a metric, or finds the equal one.
    pub fn metric(&self, metric: Metric) -> MetricId {
        let metrics = &mut self.defined.lock().metrics;
        let id = MetricId(metrics.len() as u32);
        *metrics.entry(metric).or_insert_with_key(|metric| {
            self.define(Definition::Metric(metric.clone()));
            id
        })
    }

    /// Leaves a fact about the process or one of its locations in the journal.
    pub fn annotate(&self, location: Option<LocationId>, name: &str, value: &str) {
        let (name, value) = (name.to_owned(), value.to_owned());
        self.define(Definition::Annotation(Annotation {
            location,
            name,
            value,
        }));
    }

    /// Notes how this host's clock stands to those of the job's other ranks.
    pub fn align(&self, alignment: Alignment) {
        self.define(Definition::Alignment(alignment));
    }

    /// Defines a device, or finds the one with its UUID.
    pub fn device(&self, device: Device) -> DeviceId {
        let devices = &mut self.defined.lock().devices;
        let id = DeviceId(devices.len() as u32);
        *devices.entry(device.uuid.clone()).or_insert_with(|| {
            self.define(Definition::Device(device));
            id
        })
    }

    /// Defines a context, which `name` may name after its id.
    pub fn context(&self, device: DeviceId, name: impl FnOnce(ContextId) -> String) -> ContextId {
        let mut defined = self.defined.lock();
        let id = ContextId(defined.contexts);
        defined.contexts += 1;
        let name = name(id);
        self.define(Definition::Context(Context { name, device }));
        id
    }

    /// Leaves a message for the user with the results. A repeated one is dropped.
    pub fn notice(&self, message: &str) {
        let notices = &mut self.defined.lock().notices;
        if !notices.iter().any(|known| known == message) {
            log::info!(target: Self::NOTICES, "{message}");
            notices.push(message.to_owned());
            self.define(Definition::Notice(message.to_owned()));
        }
    }

    pub(super) fn location(&self, location: Location) -> LocationId {
        let mut defined = self.defined.lock();
        defined.locations += 1;
        self.define(Definition::Location(location));
        LocationId(defined.locations - 1)
    }

    pub(super) fn define(&self, definition: Definition) {
        self.sink().lock().define(&definition);
    }
}
