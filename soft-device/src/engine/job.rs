//! One execution of a command, from its submission to its signal.

use super::RunningCommands;
use crate::command::{Action, Command};
use crate::driver::driver;
use crate::error::{Result, print_message};
use crate::ffi::os::now;
use crate::latch::{Latch, Signal, Waiter, Waiters, resume_all};
use crate::metrics::METRICS;
use crate::oracle::LoggedCommand;
use crate::timing::{Distortion, Timing};
use crate::topology::Device;
use std::collections::VecDeque;
use std::sync::Arc;

/// What a job needs of the queue that it was submitted to.
pub trait JobQueue: Send + Sync {
    /// The queue's number in the log.
    fn number(&self) -> u64;

    fn device(&self) -> &'static Device;

    /// The number of tiles that share each operation.
    fn tiles(&self) -> usize;

    /// Has a worker thread run a job that has nothing left to wait for.
    fn dispatch(&self, job: Job);
}

pub struct Job {
    /// The job's queue, which the job keeps alive even after the program has destroyed it.
    pub queue: Arc<dyn JobQueue>,
    pub kind: JobKind,
    /// The latches still to pass. The job holds the one that it is parked on, so a chain of jobs
    /// that can never run is leaked, not dropped in a deep recursion.
    pub dependencies: VecDeque<Arc<Latch>>,
    /// The latch to close when the work begins.
    pub closes: Option<Arc<Latch>>,
    /// The latches to open at the end, in this order.
    pub opens: Vec<Arc<Latch>>,
}

pub enum JobKind {
    Command {
        command: Arc<Command>,
        queried: Vec<Arc<Latch>>,
        unfinished: Option<RunningCommands>,
    },
    /// A marker that the driver puts into a queue, and that is not logged. Its time runs from
    /// `since`, if given.
    Marker { since: Option<Arc<Latch>> },
}

impl Waiter for Job {
    fn resume(mut self: Box<Self>) -> Waiters {
        self.dependencies.pop_front();
        self.advance()
    }
}

impl Job {
    pub fn start(self) {
        resume_all(self.advance());
    }

    /// Goes as far as it can without blocking, and returns the jobs which that released.
    fn advance(mut self) -> Waiters {
        while let Some(dependency) = self.dependencies.front().cloned() {
            match dependency.pass(self) {
                Some(job) => self = job,
                None => return Vec::new(),
            }
            self.dependencies.pop_front();
        }
        match self.kind {
            JobKind::Marker { .. } => self
                .run()
                .map_or_else(|_| Vec::new(), |timing| self.finish(timing)),
            JobKind::Command { .. } => {
                self.queue.clone().dispatch(self);
                Vec::new()
            }
        }
    }

    /// Does the work. Fails if the device is lost, and then nothing must be signalled.
    pub fn run(&self) -> Result<Timing> {
        driver().faults.device_status()?;
        let clock = driver().clock(self.queue.device());
        let time = now();
        let mut timing = Timing {
            start: time,
            end: time,
            clock,
            tiles: 1,
            distortion: Distortion::None,
        };
        match &self.kind {
            JobKind::Marker { since } => {
                if let Some(Signal::Device(earlier)) =
                    since.as_ref().and_then(|latch| latch.signal())
                {
                    timing.start = earlier.start;
                }
            }
            JobKind::Command {
                command,
                queried,
                unfinished,
            } => {
                let action = &command.action;
                if action.is_operation() {
                    timing.distortion = driver().faults.start()?;
                    timing.tiles = self.queue.tiles();
                }
                if let Action::Signal = action {
                    timing.distortion = Distortion::SignalOnly;
                }
                self.closes.iter().for_each(|latch| latch.close());
                if timing.tiles > 1 {
                    self.opens.iter().for_each(|latch| latch.tear());
                }
                let run = || {
                    if let Err(reason) = action.run(clock, time, queried) {
                        print_message(format_args!(
                            "{} {} did not run: {reason}",
                            action.kind(),
                            action.name()
                        ));
                    }
                };
                let account = |timing: &Timing| {
                    self.log(action, timing);
                    unfinished.iter().for_each(RunningCommands::finish_one);
                };
                // What an instant command writes is its completion, so it is accounted for first.
                if action.is_instant() {
                    account(&timing);
                    run();
                } else if action.is_operation() && METRICS.is_enabled() {
                    let (device, is_kernel) = (self.queue.device(), !action.launches().is_empty());
                    (timing.start, timing.end) =
                        METRICS.count(device, timing.tiles, action.cost(), is_kernel, run);
                    account(&timing);
                } else {
                    run();
                    timing.end = now();
                    account(&timing);
                }
            }
        }
        Ok(timing)
    }

    /// Makes the completion visible, and returns the jobs which that released.
    pub fn finish(self, timing: Timing) -> Waiters {
        self.opens
            .iter()
            .flat_map(|latch| latch.open(Signal::Device(timing)))
            .collect()
    }

    fn log(&self, action: &Action, timing: &Timing) {
        if let Some(log) = &driver().log {
            log.append(&LoggedCommand {
                pid: driver().pid,
                device: self.queue.device().index,
                queue: self.queue.number(),
                kind: action.kind(),
                name: action.name(),
                bytes: action.bytes(),
                start: timing.start,
                end: timing.end,
            });
        }
    }
}
