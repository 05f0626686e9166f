//! An analysed measurement for people and their scripts: as text, CSV, JSON, a page, or an export.

pub mod csv;
pub mod export;
pub mod html;
pub mod json;
pub mod table;
pub mod tables;
pub mod text;
