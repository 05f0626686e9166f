//! The threads of a queue, which start when there is work for them and end after a second without.

use super::job::Job;
use crate::driver::driver;
use crate::error::print_message;
use crate::ffi::os;
use crate::latch::resume_all;
use crate::lock::Lock;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, PoisonError};
use std::time::Duration;

const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Workers {
    state: Lock<WorkerState>,
    work_came: Condvar,
}

#[derive(Default)]
struct WorkerState {
    ready: VecDeque<Job>,
    threads: usize,
    busy: usize,
    asleep: usize,
}

impl Workers {
    pub fn push(self: Arc<Self>, job: Job) {
        let mut state = self.state.lock();
        state.ready.push_back(job);
        let free = state.threads - state.busy;
        if state.ready.len() > free && state.threads < driver().settings.overlap {
            let workers = self.clone();
            match os::spawn_without_signals("soft-device", move || workers.work()) {
                Ok(()) => state.threads += 1,
                Err(error) => print_message(format_args!("cannot start a worker thread: {error}")),
            }
        }
        let wake = state.asleep > 0 && state.ready.len() > free - state.asleep;
        drop(state);
        if wake {
            self.work_came.notify_one();
        }
    }

    fn work(&self) {
        while let Some(job) = self.next() {
            let outcome = job.run();
            // The thread counts as free from here on, so that the job which this one releases needs
            // no other thread.
            self.state.lock().busy -= 1;
            if let Ok(timing) = outcome {
                resume_all(job.finish(timing));
            }
        }
    }

    fn next(&self) -> Option<Job> {
        let mut state = self.state.lock();
        if state.ready.is_empty() {
            state.asleep += 1;
            let woken = self
                .work_came
                .wait_timeout_while(state, IDLE_TIMEOUT, |state| state.ready.is_empty());
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.asleep -= 1;
        }
        let job = state.ready.pop_front();
        match job {
            Some(_) => state.busy += 1,
            None => state.threads -= 1,
        }
        job
    }
}
