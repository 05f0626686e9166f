//! The measurement core of zescore. It knows no GPU API and no output format.
//!
//! A source of events writes through [`record`] into a journal; the writers and the report get
//! it back through [`read`].
//!
//! ```
//! use zescore_adapter::clock::Start;
//! use zescore_adapter::config::Config;
//! use zescore_adapter::definitions::{Region, Role};
//! use zescore_adapter::event::Note;
//! use zescore_adapter::experiment::{Experiment, RunId};
//! use zescore_adapter::read::Recording;
//! use zescore_adapter::record::Measurement;
//!
//! # let scratch = tempfile::tempdir()?;
//! let experiment = Experiment::claim(&scratch.path().join("run"), &RunId::fresh(), true)?;
//! let measurement = Measurement::begin(&experiment, &Config::default(), Start::now())?;
//! let solve = measurement.region(Region::new("solve", Role::Call));
//!
//! let mut thread = measurement.thread();
//! thread.enter(solve, Note::None);
//! thread.leave(Note::None);
//! measurement.end();
//!
//! let recording = Recording::open(&experiment)?;
//! let calls = recording.processes[0].profile.trees[0].nodes();
//! assert_eq!(recording.region(calls[0].key.region).name, "solve");
//! assert_eq!(calls[0].values.visits, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod accounting;
pub mod call_tree;
pub mod clock;
pub mod config;
pub mod counters;
pub mod definitions;
pub mod event;
pub mod experiment;
pub mod filter;
mod host;
pub mod job;
mod journal;
pub mod launcher;
pub mod owner;
pub mod profile;
pub mod read;
pub mod record;
pub mod scorep;
pub mod signals;
mod window;
pub mod write_ahead;

/// The same cases on every run, and no files left behind.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x2e5c_04e5),
        failure_persistence: None,
        ..Default::default()
    }
}
