//! Keeps our queries from waiting for a copy of ordinary host memory.
//!
//! An immediate list pins such memory for the copy. In Intel's drivers before 26.27, the next
//! successful query of any event of that engine unpins it. To do so the query waits for all work
//! that has been submitted to the engine, under a lock that the program's copies and queries need.
//!
//! So on those drivers we ask about no such event until the program's own wait has unpinned the
//! memory. The one exception is an event whose signal proves that the engine has nothing left to do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

use crate::objects::{EngineId, Milestone, Progress};

/// The `driverVersion` of Intel's release 26.27.
const FIRST_SOUND_VERSION: u32 = 0x0103_0000 + 39122;

#[derive(Default)]
pub struct HostCopies {
    has_faulty_driver: AtomicBool,
    has_copies: AtomicBool,
    /// A query holds this for reading, so that the answer of [`State::allows`] stays true meanwhile.
    /// Such a query cannot block, so an append waits for this lock for microseconds at most.
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    queues: Vec<Weak<Progress>>,
    /// The last such copy of each queue. Its memory is pinned until a query for it has succeeded.
    copies: Vec<Milestone>,
}

impl HostCopies {
    pub fn note_driver(&self, version: u32) {
        log::debug!("A driver has the version {version:#x}.");
        self.has_faulty_driver
            .fetch_or(version < FIRST_SOUND_VERSION, Relaxed);
    }

    pub fn note_queue(&self, queue: &Arc<Progress>) {
        let queues = &mut self.state.write().queues;
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(queue));
    }

    pub fn matter(&self) -> bool {
        self.has_faulty_driver.load(Relaxed)
    }

    /// Whether there has been such a copy since the last submission found all memory unpinned.
    pub fn exist(&self) -> bool {
        self.has_copies.load(Relaxed)
    }

    /// Notes a command that is about to be submitted, and that reads or writes ordinary host memory.
    pub fn add(&self, copy: &Milestone) {
        log::debug!(
            "Queries are put off until the copy of ordinary host memory has been waited for."
        );
        let copies = &mut self.state.write().copies;
        copies.retain(|other| !other.is_on_queue_of(copy));
        copies.push(copy.clone());
        self.has_copies.store(true, SeqCst);
    }

    /// Lets a query return that relies on an idle engine, before more work is submitted.
    #[inline]
    pub fn admit_submission(&self) {
        if self.has_copies.load(SeqCst) {
            let copies = &mut self.state.write().copies;
            copies.retain(|copy| !copy.was_queried());
            self.has_copies.store(!copies.is_empty(), SeqCst);
        }
    }

    /// Runs `query` for an event that the submission `at` signals, unless that could block.
    #[inline]
    pub fn ask<R>(&self, at: &Milestone, query: impl FnOnce() -> R) -> Option<R> {
        if !self.matter() {
            return Some(query());
        }
        let state = self.state.read();
        state.allows(at).then(query)
    }
}

impl State {
    fn allows(&self, at: &Milestone) -> bool {
        // Each event also belongs to the device's compute engine, whatever has signalled it.
        let own = at.progress.engine;
        let compute = EngineId { copy: None, ..own };
        let pinned = self.copies.iter().filter(|copy| !copy.was_queried());
        let engines = pinned.map(|copy| copy.progress.engine);
        engines
            .filter(|&engine| engine == own || engine == compute)
            .all(|engine| self.is_idle_after(engine, at))
    }

    fn is_idle_after(&self, engine: EngineId, at: &Milestone) -> bool {
        let queues = self.queues.iter().filter_map(Weak::upgrade);
        queues
            .filter(|queue| queue.engine == engine)
            .all(|queue| queue.is_idle() || (Arc::ptr_eq(&queue, &at.progress) && at.is_last()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LTS: u32 = 0x0103_0000 + 33578;

    fn setup<const N: usize>(
        version: u32,
        engines: [Option<(u32, u32)>; N],
    ) -> (HostCopies, [Arc<Progress>; N]) {
        let copies = HostCopies::default();
        copies.note_driver(version);
        let queues = engines.map(|copy| {
            Arc::new(Progress::new(
                EngineId {
                    copy,
                    ..Default::default()
                },
                None,
            ))
        });
        queues.iter().for_each(|queue| copies.note_queue(queue));
        (copies, queues)
    }

    fn submit(queue: &Arc<Progress>) -> Milestone {
        let at = queue.begin_submission().with_final(true);
        at.end_submission();
        at
    }

    fn allows(copies: &HostCopies, at: &Milestone) -> bool {
        copies.ask(at, || ()).is_some()
    }

    #[test]
    fn only_the_last_event_of_a_queue_is_asked_about_while_memory_is_pinned() {
        let (copies, [queue]) = setup(LTS, [None]);
        let (before, copy) = (submit(&queue), submit(&queue));
        copies.add(&copy);
        let after = submit(&queue);
        let allowed = [&before, &copy, &after].map(|at| allows(&copies, at));
        assert_eq!(allowed, [false, false, true]);
        assert!(!allows(&copies, &after.with_final(false)));
        copy.note_signalled();
        assert!(allows(&copies, &before));
    }

    #[test]
    fn another_busy_queue_of_the_engine_forbids_even_that() {
        let (copies, [first, second]) = setup(LTS, [None, None]);
        let (copy, other) = (submit(&first), submit(&second));
        copies.add(&copy);
        assert!(!allows(&copies, &copy) && !allows(&copies, &other));
        other.note_signalled();
        assert!(allows(&copies, &copy));
    }

    #[test]
    fn a_copy_engine_stops_only_its_own_queries_and_the_compute_engine_stops_all() {
        let (copies, queues) = setup(LTS, [None, Some((1, 0)), Some((2, 0))]);
        let work = queues.each_ref().map(submit);
        copies.add(&submit(&queues[1]));
        let allowed = || work.each_ref().map(|at| allows(&copies, at));
        assert_eq!(allowed(), [true, false, true]);
        copies.add(&submit(&queues[0]));
        assert_eq!(allowed(), [false; 3]);
    }

    #[test]
    fn a_sound_driver_is_always_asked() {
        let (copies, [queue]) = setup(FIRST_SOUND_VERSION, [None]);
        let before = submit(&queue);
        copies.add(&submit(&queue));
        assert!(allows(&copies, &before));
    }
}
