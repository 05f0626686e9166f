//! From journals to visits, call paths, tables and findings.
//!
//! Start with [`read::Recording::open`], which reads all journals of an experiment. The rest takes a
//! recording, or one of its processes:
//!
//! | To get | Use |
//! |---|---|
//! | A location's records, each with its visit, as a stream | [`read::TraceReader`] |
//! | The flows from calls to the device work that they submitted | [`read::Flows`] |
//! | The tables of kernels, copies, calls and call paths | [`summary::Summary::of`] |
//! | Idle time, launch-bound stretches and imbalance | [`findings::Findings::of`] |
//! | What has changed between two summaries | [`diff::Diff::of`] |
//! | Short names for kernels | [`names::shorten`] |
//! | The operations of many queues in time order | [`trace::MergedOperations`] |
//! | What a report calls a region's role | [`category::Category::of`] |
//! | What is known of a Score-P in the process | [`scorep::ScorepProcess::of`] |
//!
//! Only [`recovery`] writes anything: it completes the journal of a killed process. The writers and
//! the command share [`parallel`] and [`progress`] for long work, and [`units`] and [`words`] for
//! text.
//!
//! This example records one visit, and reads it back:
//!
//! ```
//! use zescore_adapter::clock::Start;
//! use zescore_adapter::config::Config;
//! use zescore_adapter::definitions::{Region, Role};
//! use zescore_adapter::event::Note;
//! use zescore_experiment::{Experiment, RunId};
//! use zescore_analysis::read::Recording;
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
//! let calls = recording.processes[0].profile.trees[thread.location().index()].nodes();
//! assert_eq!(recording.region(calls[0].key.region).name, "solve");
//! assert_eq!(calls[0].values.visits, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod category;
pub mod diff;
pub mod findings;
pub mod names;
pub mod parallel;
pub mod progress;
pub mod read;
pub mod recovery;
pub mod scorep;
pub mod summary;
pub mod trace;
pub mod units;
pub mod words;

/// Names this release in all that it writes.
pub const CREATOR: &str = concat!("zescore ", env!("CARGO_PKG_VERSION"));
