//! What we know of the program's objects. Each is found by its handle in a [`Registry`].

mod context;
mod device;
mod image;
mod kernel;
mod observed;
mod plain_event;
mod pool;
mod progress;
mod registry;
mod resources;

pub use context::{Context, DeviceContext, Engine};
pub use device::Device;
pub use image::Image;
pub use kernel::Kernel;
pub use observed::{Objects, ObservedObjects};
pub use plain_event::PlainEvent;
pub use pool::{EventKind, Extension, Pool, Timestamps};
pub use progress::{EngineId, Milestone, Milestones, Progress};
pub use registry::Registry;
pub use resources::{OwnEvent, OwnKind, OwnList, Resources, Slots};
