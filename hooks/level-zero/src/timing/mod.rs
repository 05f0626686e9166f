//! Gets each command's timestamps, from its append to its queue's timeline.
//!
//! A device writes timestamps only into a command's signal event, so every timed command needs
//! one, and we must read it before anything overwrites it.
//!
//! | Module | Job |
//! |---|---|
//! | `append` | Chooses the event for a command: one of ours, or the program's |
//! | `bracket` | Puts a query for hardware counters around a launch |
//! | `target` | Where an append goes, and how events are kept safe there |
//! | `recording` | The commands of a regular list or a graph |
//! | `replay` | Turns a recording into one run's worth of readings |
//! | `interlude` | Goes between two runs, if the first has not been read |
//! | `turnstile` | Holds a run back while another queue is using its events |
//! | `gauge` | What an event that is used again and again holds at present |
//! | `uses` | Its last uses, and which of them a reset may be meant for |
//! | `tenure` | Which queues write to it, and whether they do so in a known order |
//! | `progress` | How much of a queue's work the program has waited for |
//! | `reading` | One command's timestamps, wherever they can be found by now |
//! | `ticks` | Tells true timestamps from constants and leftovers |
//! | `snapshot` | Has the device copy timestamps that it is about to overwrite |
//! | `strays` | Matches snapshots on other queues with the commands whose times they have |
//! | `courier` | Does that from the host for engines that cannot, and opens turnstiles |
//! | `escort` | The courier's way through the snapshots of a copy-only recording |
//! | `flight` | A command from its submission until its queue has collected it |
//! | `queue` | Polls the readings in flight, and hands them to the core |
//! | `hold` | What a queue keeps until the device has passed it |
//! | `stock` | The events, memory and lists that all this takes |

mod append;
mod bracket;
mod courier;
mod escort;
mod flight;
mod gauge;
mod hold;
mod interlude;
mod progress;
mod queue;
mod reading;
mod recording;
mod replay;
mod snapshot;
mod stock;
mod strays;
mod target;
mod tenure;
mod ticks;
mod turnstile;
mod uses;

pub use append::Append;
pub use courier::Courier;
pub use gauge::Gauge;
pub use progress::Milestone;
pub use queue::Queue;
pub use reading::Outcome;
pub use recording::{Command, Recording, SharedRecording};
pub use replay::Replay;
pub use stock::{OwnEvent, Stock};
pub use target::{Target, When};
