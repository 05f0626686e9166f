//! Gets each command's timestamps, from its append to its queue's timeline.
//!
//! A device writes timestamps only into a command's signal event. So every timed command needs
//! one, and we must read it before anything overwrites it. `doc/internals/device-timing.md`
//! explains the methods and their limits.
//!
//! Each module uses only those below it in this table. `plan` and `history` make the decisions, and
//! are tested without a driver.
//!
//! | Module | Job |
//! |---|---|
//! | `append` | Carries out the plan for one command |
//! | `replay` | Does the same for each run of a recording |
//! | `target` | Where an append goes, what it waits for, and the copy-outs before it |
//! | `timer` | What is kept for the whole process |
//! | `list`, `recording` | A command list, and the commands of a regular list or a graph |
//! | `queue` | A command queue or an immediate list |
//! | `in_flight` | Polls a queue's unfinished work, and hands it to the core |
//! | `launch`, `probe` | A submitted command, and where its timestamps will be |
//! | `device_waits` | When a queue's waits for other queues and for the host have ended |
//! | `host_query` | A call in which the program asks about an event |
//! | `event` | An event of the program's, and its replacement |
//! | `copy_list` | Lists of ours that hold a copy-out |
//! | `claim` | Keeps our calls away from events that another thread is appending |
//! | `timed_event` | Joins an event's history to the driver |
//! | `copy_out` | Has the device copy timestamps that it is about to overwrite |
//! | `reader`, `host_copies` | Ask the driver about an event, unless that could block |
//! | `open_waits` | The waits for signals that have yet to be submitted |
//! | `plan` | Decides how a command is timed |
//! | `history` | Decides whose times an event holds |
//! | `ticks` | What an event's values tell |
//!
//! Locks are taken in this order: list, recording, copy lists, in flight, event, timed event,
//! copy-out, host copies. Nothing is locked under the others, and none is held while a call of the program's
//! is in the driver. Only a `claim` lasts through such a call, the instantiation of a graph.

mod append;
mod claim;
mod copy_list;
mod copy_out;
mod device_waits;
mod event;
mod history;
mod host_copies;
mod host_query;
mod in_flight;
mod launch;
mod list;
mod open_waits;
mod plan;
mod probe;
mod queue;
mod reader;
mod recording;
mod replay;
mod target;
mod ticks;
mod timed_event;
mod timer;

pub use append::{Append, AppendKind};
pub use event::Event;
pub use host_query::{HostQuery, Question};
pub use in_flight::SearchDepth;
pub use launch::Command;
pub use list::List;
pub use queue::Queue;
pub use recording::{CommandRecord, SharedCommandRecord};
pub use replay::Replay;
pub use target::{Target, Waiter, When};
pub use timer::DeviceTiming;
