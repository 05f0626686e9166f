//! zescore beside Score-P, and `zescore merge`.
//!
//! `real` needs `scorep` on the PATH. The others have a small host in its place.

mod archive;
mod beside;
mod host;
mod merge;
mod real;
mod support;
