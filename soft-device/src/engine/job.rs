//! One execution of a command, from its submission to its signal.

use super::{Latch, Queue, Signal, Unfinished};
use crate::command::{Action, Command};
use crate::driver::driver;
use crate::error::{Result, say};
use crate::ffi::os::now;
use crate::oracle::Record;
use crate::timing::{Distortion, Timing};
use std::collections::VecDeque;
use std::sync::Arc;

pub struct Job {
    pub queue: Arc<Queue>,
    pub work: Work,
    /// The latches still to pass. The job holds the one that it is parked on, so a chain of jobs
    /// that can never run is leaked, not dropped in a deep recursion.
    pub gates: VecDeque<Arc<Latch>>,
    /// The latch to close when the work begins.
    pub closes: Option<Arc<Latch>>,
    /// The latches to open at the end, in this order.
    pub opens: Vec<Arc<Latch>>,
}

pub enum Work {
    Command {
        command: Arc<Command>,
        queried: Vec<Arc<Latch>>,
        unfinished: Option<Unfinished>,
    },
    /// The driver's own mark in a queue, which is not logged. Its time runs from `since`, if given.
    Mark { since: Option<Arc<Latch>> },
}

/// Takes on the jobs whose first gate has just opened.
pub fn resume(jobs: Vec<Job>) {
    // Finishing a mark releases further jobs, so this is a work list and not a recursion.
    let mut released = VecDeque::from(jobs);
    while let Some(mut job) = released.pop_front() {
        job.gates.pop_front();
        released.extend(job.advance());
    }
}

impl Job {
    pub fn start(self) {
        resume(self.advance());
    }

    /// Goes as far as it can without blocking, and returns the jobs which that released.
    fn advance(mut self) -> Vec<Job> {
        while let Some(gate) = self.gates.front().cloned() {
            match gate.pass(self) {
                Some(job) => self = job,
                None => return Vec::new(),
            }
            self.gates.pop_front();
        }
        match self.work {
            Work::Mark { .. } => self
                .run()
                .map_or_else(|_| Vec::new(), |timing| self.finish(timing)),
            Work::Command { .. } => {
                self.queue.workers.clone().push(self);
                Vec::new()
            }
        }
    }

    /// Does the work. Fails if the device is lost, and then nothing must be signalled.
    pub fn run(&self) -> Result<Timing> {
        driver().faults.device_status()?;
        let clock = driver().clock(self.queue.device);
        let time = now();
        let mut timing = Timing {
            start: time,
            end: time,
            clock,
            tiles: 1,
            distortion: Distortion::None,
        };
        match &self.work {
            Work::Mark { since } => {
                if let Some(Signal::Device(earlier)) =
                    since.as_ref().and_then(|latch| latch.signal())
                {
                    timing.start = earlier.start;
                }
            }
            Work::Command {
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
                        say(format_args!(
                            "{} {} did not run: {reason}",
                            action.kind(),
                            action.name()
                        ));
                    }
                };
                let account = |timing: &Timing| {
                    self.log(action, timing);
                    unfinished.iter().for_each(Unfinished::finish_one);
                };
                // What an instant command writes is its completion, so it is accounted for first.
                if action.is_instant() {
                    account(&timing);
                    run();
                } else if action.is_operation() && driver().metrics.is_enabled() {
                    (timing.start, timing.end) = driver().metrics.count(&self.queue, action, run);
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
    pub fn finish(self, timing: Timing) -> Vec<Job> {
        self.opens
            .iter()
            .flat_map(|latch| latch.open(Signal::Device(timing)))
            .collect()
    }

    fn log(&self, action: &Action, timing: &Timing) {
        if let Some(log) = &driver().log {
            log.append(&Record {
                pid: driver().pid,
                device: self.queue.device.index,
                queue: self.queue.number,
                kind: action.kind(),
                name: action.name(),
                bytes: action.bytes(),
                start: timing.start,
                end: timing.end,
            });
        }
    }
}
