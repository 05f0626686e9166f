//! The program's own functions as regions.
//!
//! | Module | Job |
//! |---|---|
//! | `hooks` | What `-finstrument-functions` calls |
//! | `stack` | The callers of a launch, for a program without that |
//! | `cache` | From an address to its regions, without a lock once the thread has met it |
//! | `module` | The executable or library that an address lies in |
//! | `symbols` | The names, files and lines in such a file |

mod cache;
mod hooks;
mod module;
mod stack;
mod symbols;

pub use stack::callers;
