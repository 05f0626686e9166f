//! An analysed measurement for people and their scripts: as text, CSV, JSON, a page, or an export.
//!
//! [`text`], [`json`] and [`html`] each have a `render`, which takes the analysis's summary and
//! findings. [`tables::all`] turns those into the typed [`table`]s that [`mod@csv`] and the page share.
//! [`export`] streams a recording's trace, and needs neither.

pub mod csv;
pub mod export;
pub mod html;
pub mod json;
pub mod selection;
pub mod table;
pub mod tables;
pub mod text;
