//! A Level Zero driver that runs on the CPU, under the real loader.
//!
//! It executes work asynchronously, keeps time like a Max GPU, imitates the quirks of Intel's
//! driver, and can log what truly happened. `doc/internals/soft-device.md` is its manual.
//!
//! The path of a command:
//!
//! ```text
//! loader ─ ffi ─ api ─ list ─ engine::queue ─ engine::job ─ engine::workers ─ command ─ oracle
//!                               orders it      waits          runs it
//! ```

mod api;
mod clock;
mod command;
mod context;
mod counts;
mod cpu_copy;
mod driver;
mod engine;
mod error;
mod event;
mod faults;
mod ffi;
mod graph;
mod handles;
mod host_copies;
mod image;
mod latch;
mod list;
mod lock;
mod memory;
mod metrics;

mod notice;
mod oracle;
mod program;
mod recorded;
mod release;
mod semaphore;
mod settings;
mod timestamp_query;
mod timing;
mod topology;
