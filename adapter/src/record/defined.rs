//! What a measurement has defined. Equal definitions get one id.

use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;

use super::{FRESH_LOCATIONS, Measurement};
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
    /// The length of all regions' names and of all texts.
    region_bytes: usize,
    text_bytes: usize,
    contexts: u32,
    /// The contexts that have ended.
    vacant_contexts: Vec<(DeviceId, ContextId)>,
    locations: u32,
    notices: Vec<String>,
}

/// A process defines so many regions, and so many texts, with names of so many bytes in all.
const MOST_REGIONS: (usize, usize) = (1 << 18, 64 << 20);
const MOST_TEXTS: (usize, usize) = (1 << 16, 8 << 20);
const MOST_NOTICES: usize = 256;

impl Measurement {
    /// The target under which notices are logged.
    pub const NOTICES: &str = "notice";

    /// The name that stands for all those for which there is no room.
    pub const OTHERS: &str = "(others)";

    /// Defines a region, or finds the equal one. Without room, one region serves for its role.
    pub fn region(&self, mut region: Region) -> RegionRef {
        let mut defined = self.defined.lock();
        let is_full =
            defined.regions.len() >= MOST_REGIONS.0 || defined.region_bytes >= MOST_REGIONS.1;
        let is_of_the_program = matches!(
            region.role,
            Role::Kernel | Role::Function | Role::Caller | Role::User(_) | Role::Foreign
        );
        if is_full && is_of_the_program && !defined.regions.contains_key(&region) {
            region = Region {
                group: region.group.filter(|_| region.role == Role::Kernel),
                ..Region::new(Self::OTHERS, region.role)
            };
            self.note_others(&mut defined, "functions and kernels");
        }
        let Defined {
            regions,
            region_bytes,
            ..
        } = &mut *defined;
        let id = RegionId(regions.len() as u32);
        *regions.entry(region).or_insert_with_key(|region| {
            *region_bytes += region.name.len();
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

    /// Defines a string, or finds the equal one. Without room for it, this is [`Self::OTHERS`].
    pub fn text(&self, text: &str) -> TextId {
        self.text_if_there_is_room(text).unwrap_or_else(|| {
            let defined = &mut self.defined.lock();
            self.note_others(defined, "names and values of parameters");
            self.define_text(defined, Self::OTHERS)
        })
    }

    pub fn text_if_there_is_room(&self, text: &str) -> Option<TextId> {
        let defined = &mut self.defined.lock();
        let has_room = defined.texts.len() < MOST_TEXTS.0 && defined.text_bytes < MOST_TEXTS.1;
        (has_room || defined.texts.contains_key(text)).then(|| self.define_text(defined, text))
    }

    fn define_text(&self, defined: &mut Defined, text: &str) -> TextId {
        let id = TextId(defined.texts.len() as u32);
        *defined.texts.entry_ref(text).or_insert_with(|| {
            defined.text_bytes += text.len();
            self.define(Definition::Text(text.to_owned()));
            id
        })
    }

    /// Says that there was no room for further `things`.
    pub fn notice_others(&self, things: &str) {
        self.note_others(&mut self.defined.lock(), things);
    }

    fn note_others(&self, defined: &mut Defined, things: &str) {
        let others = Self::OTHERS;
        let message =
            format!("there were too many distinct {things}, so further ones are shown as {others}");
        self.note(defined, &message);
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

    /// Marks the process's records as incomplete. `cause` is a clause about the process.
    pub fn declare_incomplete(&self, cause: &str) {
        if !self.is_incomplete.swap(true, Relaxed) {
            self.annotate(None, Annotation::INCOMPLETE, cause);
        }
    }

    /// Notes that the process starts a further MPI job.
    pub fn note_spawn(&self) {
        self.annotate(None, Annotation::SPAWN, "");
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
        let vacancy = defined.vacant_contexts.iter().position(|it| it.0 == device);
        if let Some(index) = vacancy.filter(|_| defined.contexts as usize >= FRESH_LOCATIONS) {
            return defined.vacant_contexts.swap_remove(index).1;
        }
        let id = ContextId(defined.contexts);
        defined.contexts += 1;
        let name = name(id);
        self.define(Definition::Context(Context { name, device }));
        id
    }

    /// Offers a context's definition, and with it the locations of its queues, to a later one.
    pub fn context_ended(&self, device: DeviceId, context: ContextId) {
        self.defined.lock().vacant_contexts.push((device, context));
    }

    /// Leaves a message for the user with the results. A repeated one is dropped.
    pub fn notice(&self, message: &str) {
        self.note(&mut self.defined.lock(), message);
    }

    fn note(&self, Defined { notices, .. }: &mut Defined, message: &str) {
        let message = match notices.len() < MOST_NOTICES {
            true => message,
            false => "there were further notices",
        };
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
