//! Keeps the calls on each object in their planned order, and leaves all others free to race.

use std::collections::BTreeMap;

use crate::program::{CommandId, EventId, QueueId, ReplayableId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SharedObject {
    Queue(QueueId),
    Event(EventId),
    Replayable(ReplayableId),
    /// A replayable with its duplicates.
    Family(usize),
    Command(CommandId),
    /// Queues are numbered in the order of their creation.
    QueueNumbers,
}

#[derive(Clone, Copy)]
struct StepOfThread {
    step: usize,
    thread: usize,
}

#[derive(Clone)]
pub struct Threads {
    steps: usize,
    touched: Vec<SharedObject>,
    last_of_object: BTreeMap<SharedObject, StepOfThread>,
    last_of_thread: Vec<Option<StepOfThread>>,
    last_exclusive: Option<StepOfThread>,
    /// The last step that a thread has waited for, by the thread that took it.
    awaited: BTreeMap<(usize, usize), usize>,
}

impl Threads {
    pub fn new(count: usize) -> Self {
        Self {
            steps: 0,
            touched: Vec::new(),
            last_of_object: BTreeMap::new(),
            last_of_thread: vec![None; count],
            last_exclusive: None,
            awaited: BTreeMap::new(),
        }
    }

    pub fn step_number(&self) -> usize {
        self.steps
    }

    pub fn touch(&mut self, object: SharedObject) {
        self.touched.push(object);
    }

    /// The steps that this one has to wait for. An exclusive step overlaps no other.
    pub fn finish_step(&mut self, thread: usize, exclusive: bool) -> Vec<usize> {
        let this = StepOfThread {
            step: self.steps,
            thread,
        };
        self.steps += 1;

        let touched = self.touched.drain(..);
        let mut earlier: Vec<_> = touched
            .filter_map(|object| self.last_of_object.insert(object, this))
            .collect();
        earlier.extend(self.last_exclusive);
        if exclusive {
            earlier.extend(self.last_of_thread.iter().flatten());
            self.last_exclusive = Some(this);
        }
        self.last_of_thread[thread] = Some(this);

        earlier.sort_by_key(|taken| std::cmp::Reverse(taken.step));
        earlier.retain(|taken| {
            let pair = (thread, taken.thread);
            let is_new = taken.thread != thread && self.awaited.get(&pair) < Some(&taken.step);
            if is_new {
                self.awaited.insert(pair, taken.step);
            }
            is_new
        });
        earlier.iter().map(|taken| taken.step).collect()
    }
}
