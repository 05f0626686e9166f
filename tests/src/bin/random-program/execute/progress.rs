//! How far each thread has come: for the others to wait on, and to be told if the program fails.

use std::sync::{Arc, Condvar, Mutex};

use zescore_tests::DEADLINE;

#[derive(Clone, Copy, Default)]
struct Position {
    current: Option<usize>,
    finished: Option<usize>,
}

pub struct Progress {
    threads: Mutex<Vec<Position>>,
    changed: Condvar,
}

impl Progress {
    /// From now on, a panic in any thread ends the process, and so does a hang.
    pub fn watched(threads: usize) -> Arc<Self> {
        let progress = Arc::new(Self {
            threads: Mutex::new(vec![Position::default(); threads]),
            changed: Condvar::new(),
        });
        let watched = progress.clone();
        std::panic::set_hook(Box::new(move |panic| {
            let threads = watched.threads.lock().unwrap();
            let steps: Vec<_> = threads.iter().filter_map(|thread| thread.current).collect();
            eprintln!("in steps {steps:?}, {panic}");
            std::process::abort();
        }));
        std::thread::spawn(|| {
            // The harness would kill it later, and could not say in which steps it hangs.
            std::thread::sleep(*DEADLINE / 4);
            panic!("the program hangs");
        });
        progress
    }

    pub fn begin(&self, thread: usize, step: usize) {
        self.threads.lock().unwrap()[thread].current = Some(step);
    }

    pub fn finish(&self, thread: usize, step: usize) {
        self.threads.lock().unwrap()[thread] = Position {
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
