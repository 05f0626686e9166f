//! The recorder: a source of events writes through [`record`] into a journal. It knows no GPU API and
//! no output format.

pub mod cache;
pub mod clock;
pub mod config;
pub mod counters;
pub mod launcher;
pub mod record;
pub mod signals;
mod window;

pub use zescore_journal::{accounting, communication, definitions, event, scorep};
