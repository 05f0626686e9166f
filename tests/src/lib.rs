//! Runs programs on the soft device, bare and measured, and compares the results with its log.
//!
//! A test keeps its program beside its checks. The closure runs in a process of its own:
//!
//! ```no_run
//! use zescore_tests::program;
//! use zescore_tests::ze::{Gpu, IN_ORDER};
//!
//! let program = program!(|| {
//!     let gpu = Gpu::open();
//!     let list = gpu.immediate(IN_ORDER);
//!     list.launch(gpu.kernel("work"), ());
//!     list.wait();
//! });
//! let measured = program.soft("DRIFT_PPM", 100).verify();
//! assert_eq!(measured.trace.kernels().count(), 1);
//! ```
//!
//! [`Program::on`] puts a program on Intel's driver and the emulated card instead.
//!
//! | Step | Checks |
//! |---|---|
//! | [`Program::run`] | Only that the run ends |
//! | [`Outcome::results`] | The archive is valid, ordered and nested, and the accounting adds up |
//! | [`Program::measure`] | That, and the program succeeds and the driver takes all our calls |
//! | [`Program::verify`] | That, and the program succeeds bare and the trace agrees with the log |

mod agreement;
pub mod build;
mod driver;
pub mod export;
mod inline;
pub mod log;
mod measured;
mod outcome;
pub mod parts;
mod program;
pub mod report;
pub mod same;
pub mod trace;
pub mod ze;

pub use driver::{CardStack, Driver, is_on_card};
pub use inline::{cases, check_each, verify_each};
pub use measured::Measured;
pub use outcome::{Outcome, Running};
pub use program::{Launch, Program, on_each};
pub use zescore_sample::{DEADLINE, output_within_deadline, quiet_output};

/// A microsecond, in the nanoseconds of traces and logs.
pub const US: u64 = 1_000;
/// A millisecond, in the nanoseconds of traces and logs.
pub const MS: u64 = 1_000_000;
