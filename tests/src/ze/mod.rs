//! Level Zero in few words, for programs that run on the soft device or the card.
//!
//! Objects are bare handles, which live until a program destroys them, so that it can do so as
//! early or as late as it likes. Every call has to succeed. For what has no method here, there are
//! the macros [`ze!`](crate::ze!), [`ze_get!`](crate::ze_get) and [`ze_append!`](crate::ze_append).
//! As in C, it is up to the program to pass what the API asks for.

mod call;
mod event;
mod gpu;
mod kernel;
mod list;
mod memory;
mod queue;
mod tracer;
mod zebin;

#[doc(hidden)]
pub use call::paste;
pub use call::symbol;
pub use event::{Event, EventKind, Events, after};
pub use gpu::Gpu;
pub use kernel::{Kernel, group_count};
pub use level_zero_sys as sys;
pub use list::{COPY_IN_ORDER, COPY_OUT_OF_ORDER, Graph, IN_ORDER, List, OUT_OF_ORDER, Style};
pub use memory::Memory;
pub use queue::{Fence, Queue};
pub use tracer::trace;

/// The timeout of a wait that has none.
pub const FOREVER: u64 = u64::MAX;
