//! Pauses our threads while the process forks, so that the child inherits no lock that one of them
//! holds, such as a driver's.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// No step of a [`Worker`](crate::Worker) overlaps a fork, unless the step is stuck.
///
/// Nothing allocates under its lock, for another fork handler may have locked the allocator.
#[derive(Default)]
pub(crate) struct ForkGate {
    state: Mutex<GateState>,
    changed: Condvar,
}

#[derive(Default)]
struct GateState {
    /// How many forks are under way.
    forks: u32,
    /// How many steps are under way that began in the present epoch.
    steps: u32,
    /// A new epoch begins when a fork gives up on the steps under way, so that no later fork waits
    /// for them again.
    epoch: u64,
}

thread_local! {
    /// The epoch in which this thread's present step began.
    static STEP: Cell<Option<u64>> = const { Cell::new(None) };
}

impl ForkGate {
    /// Runs `step` as soon as no fork is under way.
    pub fn between_forks<R>(&self, step: impl FnOnce() -> R) -> R {
        let open = self.changed.wait_while(self.lock(), |it| it.forks > 0);
        let mut state = open.unwrap_or_else(PoisonError::into_inner);
        state.steps += 1;
        STEP.set(Some(state.epoch));
        drop(state);
        let result = step();
        self.end_step();
        result
    }

    /// Lets no step begin until [`Self::open`], and waits up to `timeout` for those under way.
    pub fn close(&self, timeout: Duration) {
        // A subscriber may fork from within a step, which then must not wait for itself.
        self.end_step();
        let mut state = self.lock();
        state.forks += 1;
        let idle = (self.changed).wait_timeout_while(state, timeout, |it| it.steps > 0);
        let (mut state, _) = idle.unwrap_or_else(PoisonError::into_inner);
        if state.steps > 0 {
            (state.steps, state.epoch) = (0, state.epoch + 1);
            self.changed.notify_all();
        }
    }

    pub fn open(&self) {
        let mut state = self.lock();
        // The gate may have been made in the middle of a fork, which then has not closed it.
        state.forks = state.forks.saturating_sub(1);
        self.changed.notify_all();
    }

    fn end_step(&self) {
        let mut state = self.lock();
        if STEP.take() == Some(state.epoch) {
            state.steps -= 1;
            if state.forks > 0 {
                self.changed.notify_all();
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, GateState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use std::thread::{scope, sleep};
    use std::time::Instant;

    use super::*;

    const MOMENT: Duration = Duration::from_millis(20);
    const LONG: Duration = Duration::from_secs(20);

    #[test]
    fn a_fork_waits_for_the_step_under_way() {
        let (gate, begun) = (ForkGate::default(), Barrier::new(2));
        let has_ended = AtomicBool::new(false);
        scope(|threads| {
            threads.spawn(|| {
                gate.between_forks(|| {
                    begun.wait();
                    sleep(MOMENT);
                    has_ended.store(true, SeqCst);
                })
            });
            begun.wait();
            gate.close(LONG);
            assert!(has_ended.load(SeqCst));
        });
    }

    #[test]
    fn no_step_begins_until_all_forks_are_over() {
        let (gate, has_run) = (ForkGate::default(), AtomicBool::new(false));
        gate.close(LONG);
        gate.close(LONG);
        let has_run_early = scope(|threads| {
            threads.spawn(|| gate.between_forks(|| has_run.store(true, SeqCst)));
            gate.open();
            sleep(MOMENT);
            let has_run_early = has_run.load(SeqCst);
            gate.open();
            has_run_early
        });
        assert!(!has_run_early && has_run.load(SeqCst));
    }

    #[test]
    fn only_one_fork_waits_for_a_stuck_step() {
        let (gate, meeting) = (ForkGate::default(), Barrier::new(2));
        let began = Instant::now();
        scope(|threads| {
            threads.spawn(|| gate.between_forks(|| [meeting.wait(), meeting.wait()]));
            meeting.wait();
            for timeout in [MOMENT, LONG] {
                gate.close(timeout);
                gate.open();
            }
            meeting.wait();
        });
        assert!((MOMENT..LONG).contains(&began.elapsed()));
        assert_eq!(gate.lock().steps, 0);
    }

    #[test]
    fn a_step_that_forks_does_not_wait_for_itself() {
        let (gate, began) = (ForkGate::default(), Instant::now());
        gate.between_forks(|| {
            gate.close(LONG);
            gate.open();
        });
        assert!(began.elapsed() < LONG);
        assert_eq!(gate.lock().steps, 0);
    }
}
