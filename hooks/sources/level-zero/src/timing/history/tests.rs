//! Plays sequences of signals, copies and resets against an event that the test writes by hand.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use zescore_adapter::clock::DeviceTicks;

use super::*;
use crate::objects::Progress;

#[derive(Clone)]
struct CopySlot(Milestone, Rc<Cell<Option<EventContent>>>);

impl Copied for CopySlot {
    fn at(&self) -> &Milestone {
        &self.0
    }
}

struct Event {
    content: Cell<EventContent>,
    queries: Cell<u32>,
}

impl TimestampSource<CopySlot> for Event {
    fn event(&self, _: &Milestone) -> Option<EventContent> {
        self.queries.set(self.queries.get() + 1);
        Some(self.content.get())
    }

    fn copy(&self, copy: &CopySlot, _: &Milestone) -> Option<EventContent> {
        copy.1.get()
    }

    fn now(&self) -> Timestamp {
        Timestamp(0)
    }
}

const A: usize = 0;
const B: usize = 1;

struct Play {
    history: History<CopySlot>,
    event: Event,
    queues: [Arc<Progress>; 2],
}

/// The times of a command that starts at `start`.
fn times(start: u64) -> EventContent {
    EventContent::Times((DeviceTicks(start), DeviceTicks(start + 10)))
}

impl Play {
    fn new() -> Self {
        Self {
            history: History::default(),
            event: Event {
                content: Cell::new(EventContent::NotSignalled),
                queries: Cell::new(0),
            },
            queues: Default::default(),
        }
    }

    fn submit(&self, queue: usize) -> Milestone {
        let at = self.queues[queue].begin_submission();
        at.end_submission();
        at
    }

    fn signal(&mut self, queue: usize) -> SignalId {
        self.history.advance(QueryReason::LastChance, &self.event);
        self.history.signal(&self.submit(queue), false)
    }

    fn copy_and_reset(&mut self, queue: usize) -> CopySlot {
        self.history.advance(QueryReason::LastChance, &self.event);
        let slot = CopySlot(self.submit(queue), Rc::default());
        self.history.copy(slot.clone());
        self.history.reset_on_device(&slot.0);
        slot
    }

    fn finish(&self, queue: usize) {
        self.queues[queue].latest().note_signalled();
    }

    /// Polls, and gives the signal's start or its loss.
    fn start_of(&mut self, signal: &SignalId) -> Option<Result<u64, Loss>> {
        self.history.advance(QueryReason::Poll, &self.event);
        self.history
            .outcome(*signal)
            .map(|it| it.map(|timing| timing.ticks.0.0))
    }
}

#[test]
fn a_single_signal_gets_the_times_in_the_event() {
    let mut play = Play::new();
    let signal = play.signal(A);
    assert_eq!(play.start_of(&signal), None);
    play.event.content.set(times(100));
    assert_eq!(play.start_of(&signal), Some(Ok(100)));
    assert!(play.history.is_settled());
}

#[test]
fn signals_with_copies_between_them_each_get_their_own_times() {
    let mut play = Play::new();
    let (first, slot) = (play.signal(A), play.copy_and_reset(A));
    let second = play.signal(A);
    play.event.content.set(times(200));
    assert_eq!(play.start_of(&second), None);
    slot.1.set(Some(times(100)));
    assert_eq!(play.start_of(&first), Some(Ok(100)));
    play.finish(A);
    assert_eq!(play.start_of(&second), Some(Ok(200)));
}

#[test]
fn a_reset_that_runs_before_the_signal_takes_nothing_from_it() {
    let mut play = Play::new();
    let (signal, slot) = (play.signal(A), play.copy_and_reset(B));
    slot.1.set(Some(EventContent::NoTimes));
    play.finish(B);
    assert_eq!(play.start_of(&signal), None);
    play.event.content.set(times(100));
    assert_eq!(play.start_of(&signal), Some(Ok(100)));
}

#[test]
fn a_copy_that_was_submitted_before_the_signal_may_have_its_times() {
    let mut play = Play::new();
    let (slot, signal) = (play.copy_and_reset(B), play.signal(A));
    slot.1.set(Some(times(100)));
    assert_eq!(play.start_of(&signal), Some(Ok(100)));
}

#[test]
fn signals_in_no_known_order_are_lost_until_all_have_finished() {
    let mut play = Play::new();
    let signals = [play.signal(A), play.signal(B)];
    play.event.content.set(times(100));
    play.finish(A);
    let third = play.signal(A);
    for signal in signals.iter().chain([&third]) {
        assert_eq!(play.start_of(signal), Some(Err(Loss::SignalledTwice)));
    }
    [A, B].into_iter().for_each(|queue| play.finish(queue));
    play.copy_and_reset(A);
    play.finish(A);
    let fourth = play.signal(A);
    assert_eq!(
        play.start_of(&fourth),
        None,
        "the old times are not its own"
    );
    play.event.content.set(times(300));
    assert_eq!(play.start_of(&fourth), Some(Ok(300)));
}

#[test]
fn a_copy_on_a_third_queue_does_not_order_two_signals() {
    let mut play = Play::new();
    let (first, slot) = (play.signal(A), play.copy_and_reset(B));
    play.signal(A);
    slot.1.set(Some(times(200)));
    assert_eq!(play.start_of(&first), Some(Err(Loss::SignalledTwice)));
}

#[test]
fn the_last_of_several_signals_takes_no_times_from_another_queue() {
    let mut play = Play::new();
    let (first, own_slot) = (play.signal(A), play.copy_and_reset(A));
    let (second, other_slot) = (play.signal(A), play.copy_and_reset(B));
    other_slot.1.set(Some(times(100)));
    own_slot.1.set(Some(EventContent::NoTimes));
    assert_eq!(play.start_of(&first), Some(Err(Loss::ResetOnDevice)));
    assert_eq!(play.start_of(&second), None);
}

#[test]
fn a_copy_that_comes_too_early_leaves_two_signals_contested() {
    let mut play = Play::new();
    let (first, slot) = (play.signal(A), play.copy_and_reset(B));
    let second = play.signal(B);
    slot.1.set(Some(EventContent::NoTimes));
    play.event.content.set(times(100));
    for signal in [first, second] {
        assert_eq!(play.start_of(&signal), Some(Err(Loss::SignalledTwice)));
    }
}

#[test]
fn an_event_that_was_not_reset_is_not_queried_while_its_command_may_run() {
    let mut play = Play::new();
    play.signal(A);
    play.event.content.set(times(100));
    let second = play.signal(A);
    let queries = play.event.queries.get();
    assert_eq!(play.start_of(&second), None);
    assert_eq!(play.event.queries.get(), queries);
    play.event.content.set(times(200));
    play.finish(A);
    assert_eq!(play.start_of(&second), Some(Ok(200)));
}

#[test]
fn a_counter_based_event_is_queried_only_once_it_is_known_to_be_signalled() {
    let mut play = Play::new();
    let signal = play.history.signal(&play.submit(A), true);
    for reason_to_query in [
        QueryReason::Poll,
        QueryReason::LastChance,
        QueryReason::HostWrite,
    ] {
        play.history.advance(reason_to_query, &play.event);
    }
    assert_eq!(play.event.queries.get(), 0);
    play.event.content.set(times(100));
    play.history.advance(QueryReason::Awaited, &play.event);
    assert_eq!(play.start_of(&signal), Some(Ok(100)));
}

#[test]
fn a_reset_without_a_copy_loses_the_times_once_both_have_finished() {
    let mut play = Play::new();
    let signal = play.signal(A);
    play.history.reset_on_device(&play.submit(B));
    play.finish(A);
    assert_eq!(play.start_of(&signal), None);
    play.finish(B);
    assert_eq!(play.start_of(&signal), Some(Err(Loss::ResetOnDevice)));
}

#[test]
fn a_signal_that_comes_after_a_reset_by_the_host_is_still_read() {
    let mut play = Play::new();
    let signal = play.signal(A);
    play.history.reset_on_host(Loss::Overwritten);
    play.event.content.set(times(100));
    assert_eq!(play.start_of(&signal), Some(Ok(100)));
}

#[test]
fn a_signal_that_the_driver_has_refused_leaves_no_trace() {
    let mut play = Play::new();
    let refused = play.signal(A);
    play.history.cancel(refused);
    assert!(play.history.is_settled() && !play.history.looks_signalled());
}

#[test]
fn no_call_of_the_program_s_queries_an_event_that_the_device_may_be_resetting() {
    let mut play = Play::new();
    play.signal(A);
    play.history.reset_on_device(&play.submit(A));
    let queries = play.event.queries.get();
    play.history.advance(QueryReason::LastChance, &play.event);
    assert_eq!(play.event.queries.get(), queries);
    play.finish(A);
    play.history.advance(QueryReason::LastChance, &play.event);
    assert_eq!(play.event.queries.get(), queries + 1);
}

#[test]
fn a_signal_is_polled_only_once_an_earlier_reset_has_run() {
    let mut play = Play::new();
    play.history.reset_on_device(&play.submit(A));
    let signal = play.signal(A);
    play.event.content.set(times(100));
    assert_eq!(play.start_of(&signal), None);
    assert_eq!(play.event.queries.get(), 0);
    play.submit(A).note_signalled();
    assert_eq!(play.start_of(&signal), Some(Ok(100)));
}

#[test]
fn a_copy_near_the_wrap_of_two_tiles_loses_only_its_own_signal() {
    let mut play = Play::new();
    let (first, slot, second) = (play.signal(A), play.copy_and_reset(A), play.signal(A));
    let wrap = Loss::WrapBetweenTiles;
    slot.1.set(Some(EventContent::Error(wrap)));
    play.event.content.set(times(200));
    play.finish(A);
    assert_eq!(play.start_of(&first), Some(Err(wrap)));
    assert_eq!(play.start_of(&second), Some(Ok(200)));
}

#[test]
fn a_counter_based_signal_that_the_host_has_reset_is_never_queried() {
    for (signals, loss) in [(1, Loss::Overwritten), (2, Loss::SignalledTwice)] {
        let mut play = Play::new();
        let signal = |_| {
            let at = play.submit(A);
            play.history.signal(&at, true)
        };
        let signals: Vec<_> = (0..signals).map(signal).collect();
        play.history.reset_on_host(Loss::Overwritten);
        play.finish(A);
        assert_eq!(play.start_of(&signals[0]), Some(Err(loss)));
        assert!(play.history.is_settled());
        assert_eq!(play.event.queries.get(), 0);

        let next = play.signal(A);
        play.event.content.set(times(100));
        assert_eq!(play.start_of(&next), Some(Ok(100)));
    }
}
