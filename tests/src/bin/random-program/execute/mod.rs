//! Makes the calls of a program.

mod calls;
mod commands;
mod objects;
mod progress;
mod replayables;

use std::sync::Mutex;

use level_zero_sys::{ze_kernel_timestamp_data_t, ze_kernel_timestamp_result_t};

use crate::program::{Check, Ending, RandomProgram};
use crate::run_set::RunId;
use objects::Objects;
use progress::Progress;

/// Timestamps that the program has been given for a run.
pub struct Observation {
    pub run: RunId,
    pub timestamps: ze_kernel_timestamp_data_t,
    pub source: String,
}

pub fn run(program: &RandomProgram) -> Vec<Observation> {
    let objects = Objects::new(program.machine, program.contexts);
    let progress = Progress::watched(program.threads);
    let observations = Mutex::new(Vec::new());
    let take_steps = |thread| {
        let steps = program.steps.iter().enumerate();
        for (number, step) in steps.filter(|(_, step)| step.thread == thread) {
            step.after
                .iter()
                .for_each(|&earlier| progress.wait_for(program.steps[earlier].thread, earlier));
            progress.begin(thread, number);
            objects.call(&step.call);
            let seen = step
                .checks
                .iter()
                .filter_map(|&check| objects.check(check, number));
            let seen: Vec<_> = seen.collect();
            observations.lock().unwrap().extend(seen);
            progress.finish(thread, number);
        }
    };
    std::thread::scope(|scope| {
        let others = (1..program.threads).map(|thread| scope.spawn(move || take_steps(thread)));
        let others: Vec<_> = others.collect();
        take_steps(0);
        // The scope would not wait for their thread-local destructors, and the tracing layer has
        // one that must not run while the process exits.
        others.into_iter().for_each(|thread| thread.join().unwrap());
    });

    let mut observations = observations.into_inner().unwrap();
    observations.extend(program.queries.iter().map(|(&id, &run)| {
        Observation {
            run,
            timestamps: objects
                .written(id)
                .read::<ze_kernel_timestamp_result_t>()
                .global,
            source: format!("the query {id:?}"),
        }
    }));
    if program.ending == Ending::Tidy {
        objects.destroy();
    }
    observations
}

impl Objects {
    fn check(&self, check: Check, step: usize) -> Option<Observation> {
        match check {
            Check::CountedAtLeast(id, least) => {
                let count: u32 = self.written(id).read();
                assert!(count >= least, "{id:?} has run {count} times of {least}");
                None
            }
            Check::TimestampsOf(event, run) => Some(Observation {
                run,
                timestamps: self.events.get(event).timestamps().global,
                source: format!("step {step}"),
            }),
        }
    }
}
