//! What we know of the program's objects. Each is found by its handle in a [`Registry`].

mod context;
mod device;
mod event;
mod image;
mod kernel;
mod list;
mod pool;
mod registry;
mod trail;

pub use context::{Allocation, Context, Site};
pub use device::Device;
pub use event::{Claim, Event, EventKind, Home, Timestamps};
pub use image::Image;
pub use kernel::Kernel;
pub use list::{Engine, List};
pub use pool::{Extension, Pool};
pub use registry::Registry;
