//! What must hold under default settings: no harm to the program, no silent loss, no change to the
//! user's files.

mod bounds;
mod deaths;
mod files;
mod inside;
mod linking;
mod moves;
mod names;
mod processes;
mod support;
