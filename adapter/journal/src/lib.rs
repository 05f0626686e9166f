//! What a measurement stores, and how it is encoded. The recorder writes these types, and the analysis
//! reads them. [`file`](mod@file) draws the format, and says how a stored type may change.

pub mod accounting;
pub mod call_tree;
pub mod clock;
pub mod counters;
pub mod definitions;
pub mod event;
pub mod file;
pub mod profile;
pub mod scorep;
pub mod settings;
pub mod write_ahead;
