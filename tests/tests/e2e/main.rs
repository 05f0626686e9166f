//! Programs in, traces and profiles out. `doc/testing.md` says what is where.

mod appends;
mod arrows;
mod clocks;
mod completion;
mod cuda;
mod devices;
mod doctor;
mod events;
mod export;
mod faults;
mod functions;
mod graphs;
mod intel_driver;
mod jobs;
mod kills;
mod lifecycle;
mod own_queries;
mod replays;
mod results;
mod runtime;
mod stacks;
mod storage;
mod support;
mod sycl;
mod user;
mod volume;
