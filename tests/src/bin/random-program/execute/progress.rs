//! How far each thread has come. Other threads wait on that, and a failure reports it.

use std::sync::{Arc, Condvar, Mutex};

use zescore_tests::DEADLINE;

#[derive(Clone, Copy, Default, PartialEq)]
struct ThreadProgress {
    current: Option<usize>,
    finished: Option<usize>,
}

pub struct Progress {
    threads: Mutex<Vec<ThreadProgress>>,
    changed: Condvar,
}

impl Progress {
    /// Starts to watch the threads. From now on, a panic in any of them ends the process, and so
    /// does a hang.
    pub fn watched(threads: usize) -> Arc<Self> {
        let progress = Arc::new(Self {
            threads: Mutex::new(vec![ThreadProgress::default(); threads]),
            changed: Condvar::new(),
        });
        let watched = progress.clone();
        std::panic::set_hook(Box::new(move |panic| {
            let threads = watched.threads.lock().unwrap();
            let steps: Vec<_> = threads.iter().filter_map(|thread| thread.current).collect();
            eprintln!("in steps {steps:?}, {panic}");
            std::process::abort();
        }));
        let watched = progress.clone();
        // The harness would kill the program later, and could not say in which steps it hangs. A
        // busy machine slows the steps down, so only a time without any counts as a hang.
        std::thread::spawn(move || {
            let mut before = Vec::new();
            loop {
                let now = watched.threads.lock().unwrap().clone();
                assert!(now != before, "the program hangs");
                before = now;
                std::thread::sleep(*DEADLINE / 4);
            }
        });
        progress
    }

    pub fn begin(&self, thread: usize, step: usize) {
        self.threads.lock().unwrap()[thread].current = Some(step);
    }

    pub fn finish(&self, thread: usize, step: usize) {
        self.threads.lock().unwrap()[thread] = ThreadProgress {
            current: None,
            finished: Some(step),
        };
        self.changed.notify_all();
    }

    pub fn wait_for(&self, thread: usize, step: usize) {
        let threads = self.threads.lock().unwrap();
        drop(
            self.changed
                .wait_while(threads, |threads| threads[thread].finished < Some(step)),
        );
    }
}
