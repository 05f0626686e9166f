//! How a source defines what its events refer to. Equal definitions get one id.

use std::sync::atomic::Ordering::Relaxed;

use super::tables::DefinitionTables;
use super::{FRESH_LOCATIONS, Measurement, RegionRef};
use crate::clock::Alignment;
use crate::definitions::{
    Annotation, Communicator, CommunicatorId, Context, ContextId, Counter, CounterId, Definition,
    Device, DeviceId, KernelResources, Location, LocationId, Metric, MetricId, Region, RegionId,
    Role, TextId,
};
use crate::event::Note;

/// The most regions that a process defines, and the most bytes in all their names.
const MOST_REGIONS: (usize, usize) = (1 << 18, 64 << 20);
/// The most texts that a process defines, and the most bytes in all of them.
const MOST_TEXTS: (usize, usize) = (1 << 16, 8 << 20);
const MOST_NOTICES: usize = 256;

impl Measurement {
    /// The target under which notices are logged.
    pub const NOTICES: &str = "notice";

    /// The name that stands for all those for which there is no room.
    pub const OTHERS: &str = "(others)";

    /// Defines a region, or finds the equal one. Without room, one region serves for its role.
    pub fn region(&self, mut region: Region) -> RegionRef {
        let mut tables = self.tables.lock();
        let is_full =
            tables.regions.len() >= MOST_REGIONS.0 || tables.region_bytes >= MOST_REGIONS.1;
        let is_of_the_program = matches!(
            region.role,
            Role::Kernel
                | Role::Function
                | Role::Caller
                | Role::User(_)
                | Role::Foreign
                | Role::Range
        );
        if is_full && is_of_the_program && !tables.regions.contains_key(&region) {
            region = Region {
                group: region.group.filter(|_| region.role == Role::Kernel),
                ..Region::new(Self::OTHERS, region.role)
            };
            self.add_others_notice(&mut tables, "functions and kernels");
        }
        let DefinitionTables {
            regions,
            region_bytes,
            ..
        } = &mut *tables;
        let id = RegionId(regions.len() as u32);
        *regions.entry(region).or_insert_with_key(|region| {
            *region_bytes += region.name.len();
            self.define(Definition::Region(region.clone()));
            RegionRef::new(id, region)
        })
    }

    /// Notes what the compiler has made of a kernel.
    pub fn resources(&self, kernel: RegionId, resources: KernelResources) {
        self.define(Definition::Resources(kernel, resources));
    }

    /// Gives the note for the Leave of a call that has returned the error with this name.
    #[cold]
    pub fn failure(&self, error: &str) -> Note {
        Note::Fails(self.text(error))
    }

    /// Gives the definition of a region. That is slow, since it searches all regions.
    pub fn definition_of(&self, id: RegionId) -> Region {
        let regions = &self.tables.lock().regions;
        let found = regions.iter().find(|(_, known)| known.id == id);
        found.expect("ids come from `region`").0.clone()
    }

    /// Defines a string, or finds the equal one. Without room for it, gives [`Self::OTHERS`].
    pub fn text(&self, text: &str) -> TextId {
        self.text_if_there_is_room(text).unwrap_or_else(|| {
            let tables = &mut self.tables.lock();
            self.add_others_notice(tables, "names and values of parameters");
            self.define_text(tables, Self::OTHERS)
        })
    }

    /// Defines a string, or finds the equal one. Without room for it, gives `None`.
    pub fn text_if_there_is_room(&self, text: &str) -> Option<TextId> {
        let tables = &mut self.tables.lock();
        let has_room = tables.texts.len() < MOST_TEXTS.0 && tables.text_bytes < MOST_TEXTS.1;
        (has_room || tables.texts.contains_key(text)).then(|| self.define_text(tables, text))
    }

    fn define_text(&self, tables: &mut DefinitionTables, text: &str) -> TextId {
        let id = TextId(tables.texts.len() as u32);
        *tables.texts.entry_ref(text).or_insert_with(|| {
            tables.text_bytes += text.len();
            self.define(Definition::Text(text.to_owned()));
            id
        })
    }

    /// Leaves a notice that there was no room for further `things`.
    pub fn notice_others(&self, things: &str) {
        self.add_others_notice(&mut self.tables.lock(), things);
    }

    fn add_others_notice(&self, tables: &mut DefinitionTables, things: &str) {
        let others = Self::OTHERS;
        let message =
            format!("there were too many distinct {things}, so further ones are shown as {others}");
        self.add_notice(tables, &message);
    }

    /// Defines a metric, or finds the equal one.
    pub fn metric(&self, metric: Metric) -> MetricId {
        let metrics = &mut self.tables.lock().metrics;
        let id = MetricId(metrics.len() as u32);
        *metrics.entry(metric).or_insert_with_key(|metric| {
            self.define(Definition::Metric(metric.clone()));
            id
        })
    }

    /// Defines a hardware counter, or finds the equal one.
    pub fn counter(&self, counter: Counter) -> CounterId {
        let counters = &mut self.tables.lock().counters;
        let id = CounterId(counters.len() as u32);
        *counters.entry(counter).or_insert_with_key(|counter| {
            self.define(Definition::Counter(counter.clone()));
            id
        })
    }

    pub fn communicator(&self, communicator: Communicator) -> CommunicatorId {
        let mut tables = self.tables.lock();
        tables.communicators += 1;
        self.define(Definition::Communicator(communicator));
        CommunicatorId(tables.communicators - 1)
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
        let devices = &mut self.tables.lock().devices;
        let id = DeviceId(devices.len() as u32);
        *devices.entry(device.uuid.clone()).or_insert_with(|| {
            self.define(Definition::Device(device));
            id
        })
    }

    /// Defines a context, which `name` may name after its id.
    pub fn context(&self, device: DeviceId, name: impl FnOnce(ContextId) -> String) -> ContextId {
        let mut tables = self.tables.lock();
        let vacancy = tables.vacant_contexts.iter().position(|it| it.0 == device);
        if let Some(index) = vacancy.filter(|_| tables.contexts.len() >= FRESH_LOCATIONS) {
            return tables.vacant_contexts.swap_remove(index).1;
        }
        let id = ContextId(tables.contexts.len() as u32);
        tables.contexts.push(device);
        let name = name(id);
        self.define(Definition::Context(Context { name, device }));
        id
    }

    /// Offers a context's definition, and with it the locations of its queues, to a later one.
    pub fn context_ended(&self, device: DeviceId, context: ContextId) {
        self.tables.lock().vacant_contexts.push((device, context));
    }

    /// Leaves a message for the user with the results. A repeated one is dropped.
    pub fn notice(&self, message: &str) {
        self.add_notice(&mut self.tables.lock(), message);
    }

    fn add_notice(&self, DefinitionTables { notices, .. }: &mut DefinitionTables, message: &str) {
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
        let mut tables = self.tables.lock();
        tables.locations += 1;
        self.define(Definition::Location(location));
        LocationId(tables.locations - 1)
    }

    pub(super) fn define(&self, definition: Definition) {
        self.sink.lock().define(&definition);
    }
}
