//! Completions and warnings. They come up under locks and on any thread, so a thread of their own
//! delivers them. A slow subscriber then cannot keep the poller from the device's clock.

use std::collections::VecDeque;
use std::ffi::CString;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::{Condvar, Mutex, MutexGuard};
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::Timestamp;
use zescore_adapter::record::{Completion, CompletionToken};
use zescore_client::{Cause, CompletionRecord, Domain, Outcome, Phase, Text, WarningRecord};
use zescore_runtime::{PerProcess, Session, Worker, shield};

use crate::listeners::{Listeners, bit, deliver_to, head, listeners};
use crate::scope::Scope;
use crate::subject::{Dispatch, Subject, c_string};

#[derive(Default)]
pub struct Outbox {
    state: Mutex<OutboxState>,
    /// This is notified whenever a message has been delivered.
    progress: Condvar,
}

#[derive(Default)]
struct OutboxState {
    expected: HashMap<CompletionToken, PendingDispatch>,
    messages: VecDeque<OutboxMessage>,
    /// How many messages have been posted. `delivered` counts those that are done with.
    posted: u64,
    delivered: u64,
    /// The value of `delivered` at which a subscriber was last found to be stuck.
    stuck_at: Option<u64>,
    thread: Option<Worker>,
}

/// A dispatch whose completion has not been delivered yet.
struct PendingDispatch {
    dispatch: Dispatch,
    /// The subscribers that wanted completions at the dispatch.
    listeners: Listeners,
    /// The dispatch's `EXIT` has been delivered.
    is_confirmed: bool,
    has_completion: bool,
}

enum OutboxMessage {
    Completion(CompletionToken, Completion),
    /// A dispatch that its source has learnt of only when the work had finished.
    Found(Dispatch, CompletionToken, Timestamp),
    Warning(CString),
    Task(fn()),
}

impl Outbox {
    /// With more messages than this undelivered, a dispatch waits for the subscribers to catch up.
    const BACKLOG: u64 = 1 << 16;
    /// A dispatch stops waiting for a callback that takes this long, since that may be waiting for
    /// the dispatching thread.
    const STUCK_AFTER: Duration = Duration::from_millis(100);

    pub fn get() -> &'static Self {
        static OUTBOX: PerProcess<Outbox> = PerProcess::new();
        OUTBOX.get_or_init(Self::default)
    }

    /// Notes a dispatch whose completion is to come, once the subscribers have caught up.
    pub fn expect(&self, token: CompletionToken, dispatch: Dispatch, listeners: Listeners) {
        self.lock_after_backlog()
            .expect(token, dispatch, listeners, false);
    }

    /// Waits until the subscribers are at most [`Self::BACKLOG`] messages behind.
    pub fn await_backlog(&self) {
        drop(self.lock_after_backlog());
    }

    fn lock_after_backlog(&self) -> MutexGuard<'_, OutboxState> {
        let mut state = self.state.lock();
        if state.stuck_at != Some(state.delivered) {
            let goal = state.posted.saturating_sub(Self::BACKLOG);
            self.await_count(&mut state, goal, Self::STUCK_AFTER);
        }
        state
    }

    /// Posts a dispatch whose call has long returned, and notes that its completion is to come.
    pub fn post_found(
        &self,
        token: CompletionToken,
        (dispatch, submitted): (Dispatch, Timestamp),
        listeners: Listeners,
    ) {
        let mut state = self.state.lock();
        state.expect(token, dispatch.clone(), listeners, true);
        self.post(state, OutboxMessage::Found(dispatch, token, submitted));
    }

    /// Notes that the call which dispatched these `tokens` has returned.
    pub fn confirm(&self, tokens: &[CompletionToken], succeeded: bool) {
        let mut state = self.state.lock();
        for token in tokens {
            match state.expected.get_mut(token) {
                Some(expected) if succeeded => expected.is_confirmed = true,
                _ => _ = state.expected.remove(token),
            }
        }
        if !state.messages.is_empty() {
            state.thread.iter().for_each(Worker::wake);
        }
    }

    pub fn post_completion(&self, token: CompletionToken, completion: Completion) {
        let mut state = self.state.lock();
        if let Some(expected) = state.expected.get_mut(&token)
            && !std::mem::replace(&mut expected.has_completion, true)
        {
            self.post(state, OutboxMessage::Completion(token, completion));
        }
    }

    pub fn warn(&self, message: &str) {
        self.post(self.state.lock(), OutboxMessage::Warning(c_string(message)));
    }

    /// Has the delivering thread run `task`, after all messages so far.
    pub fn run(&self, task: fn()) {
        self.post(self.state.lock(), OutboxMessage::Task(task));
    }

    pub fn awaits_completions(&self) -> bool {
        !self.state.lock().expected.is_empty()
    }

    /// Reports all that is still in flight as lost.
    pub fn give_up_on_completions(&self) {
        let state = self.state.lock();
        let confirmed = state.expected.iter().filter(|(_, it)| it.is_confirmed);
        let mut tokens: Vec<_> = confirmed.map(|(&token, _)| token).collect();
        drop(state);
        tokens.sort_unstable();
        for token in tokens {
            self.post_completion(token, Completion::Lost(Loss::Unfinished));
        }
    }

    /// Waits for all messages so far, unless one of them takes longer than `timeout`.
    pub fn await_delivery(&self, timeout: Duration) {
        let mut state = self.state.lock();
        let goal = state.posted;
        self.await_count(&mut state, goal, timeout);
    }

    fn await_count(&self, state: &mut MutexGuard<OutboxState>, goal: u64, timeout: Duration) {
        while state.delivered < goal && state.thread.is_some() {
            let before = state.delivered;
            if self.progress.wait_for(state, timeout).timed_out() && state.delivered == before {
                state.stuck_at = Some(before);
                return;
            }
        }
    }

    fn post(&self, mut state: MutexGuard<OutboxState>, message: OutboxMessage) {
        state.messages.push_back(message);
        state.posted += 1;
        if state.thread.is_none() {
            let step = || shield(|| Outbox::get().deliver_next()).unwrap_or_default();
            // After a failure, the next message tries again.
            state.thread = Worker::start("zescore-tools", Duration::ZERO, step).ok();
        }
        state.thread.iter().for_each(Worker::wake);
    }

    /// Delivers one message if there is any, and says how long to pause.
    fn deliver_next(&self) -> Duration {
        let Some((message, expected)) = self.state.lock().next_message() else {
            return Duration::MAX;
        };
        deliver(message, expected);
        self.state.lock().delivered += 1;
        self.progress.notify_all();
        Duration::ZERO
    }
}

impl OutboxState {
    fn expect(
        &mut self,
        token: CompletionToken,
        dispatch: Dispatch,
        listeners: Listeners,
        is_confirmed: bool,
    ) {
        if let Some(session) = Session::running() {
            (session.measurement)
                .on_completion(|token, it| Outbox::get().post_completion(token, it));
        }
        let expected = PendingDispatch {
            dispatch,
            listeners,
            is_confirmed,
            has_completion: false,
        };
        self.expected.insert(token, expected);
    }

    /// Takes the next message. A completion, and all behind it, waits for the `EXIT` of its
    /// dispatch.
    fn next_message(&mut self) -> Option<(OutboxMessage, Option<PendingDispatch>)> {
        let expected = match self.messages.front()? {
            OutboxMessage::Completion(token, _) => match self.expected.get(token) {
                Some(expected) if !expected.is_confirmed => return None,
                _ => self.expected.remove(token),
            },
            OutboxMessage::Found(..) | OutboxMessage::Warning(_) | OutboxMessage::Task(_) => None,
        };
        Some((self.messages.pop_front()?, expected))
    }
}

fn deliver(message: OutboxMessage, expected: Option<PendingDispatch>) {
    match (message, expected) {
        (OutboxMessage::Completion(token, completion), Some(expected)) => {
            complete(token, completion, &expected)
        }
        (OutboxMessage::Completion(..), None) => {}
        (OutboxMessage::Found(dispatch, token, submitted), _) => {
            let domain = Domain::OPERATION_DISPATCHED;
            let listeners = listeners(domain);
            dispatch.queue.announce();
            let time = Session::running().map(|it| it.measurement.clock().nanos([submitted])[0]);
            let subject = Subject::Dispatch(dispatch, token.number(), time);
            Scope::without_call(domain, subject, listeners, Cause::FOUND);
        }
        (OutboxMessage::Task(task), _) => task(),
        (OutboxMessage::Warning(message), _) => {
            let record = WarningRecord {
                head: head::<WarningRecord>(Domain::WARNING, Phase::INSTANT),
                message: message.as_c_str().into(),
            };
            for listener in listeners(Domain::WARNING) {
                deliver_to(&listener, &record, &mut 0);
            }
        }
    }
}

fn complete(
    token: CompletionToken,
    completion: Completion,
    PendingDispatch {
        dispatch,
        listeners,
        ..
    }: &PendingDispatch,
) {
    const DOMAIN: Domain = Domain::OPERATION_COMPLETED;
    let ((lane, start, end), reason) = match completion {
        Completion::Recorded { lane, start, end } => {
            (to_subscriber_time(dispatch, lane, [start, end]), None)
        }
        Completion::Filtered => ((0, 0, 0), Some(c_string("recording was switched off"))),
        Completion::Lost(loss) => ((0, 0, 0), Some(c_string(loss.reason()))),
    };
    let record = CompletionRecord {
        head: head::<CompletionRecord>(DOMAIN, Phase::INSTANT),
        operation: &dispatch.operation.to_record(),
        dispatch_id: token.number(),
        queue_id: dispatch.queue.id,
        command_queue: dispatch.command_queue(),
        command_list: dispatch.list,
        outcome: reason.as_ref().map_or(Outcome::TIMED, |_| Outcome::LOST),
        lane,
        start,
        end,
        reason: reason.as_deref().map_or_else(Text::default, Into::into),
    };
    for listener in listeners.iter().filter(|it| it.wants(bit(DOMAIN))) {
        deliver_to(listener, &record, &mut 0);
    }
}

/// Converts a span to the subscribers' clock. The conversion is good to some 20 ns, which must not
/// make the span overlap the one before it.
fn to_subscriber_time(dispatch: &Dispatch, lane: u32, times: [Timestamp; 2]) -> (u32, u64, u64) {
    let [start, end] = Session::running().map_or([0; 2], |it| it.measurement.clock().nanos(times));
    let mut lanes = dispatch.queue.lanes.lock();
    if lanes.len() <= lane as usize {
        lanes.resize(lane as usize + 1, 0);
    }
    let last = &mut lanes[lane as usize];
    let start = start.max(*last);
    *last = end.max(start);
    (lane, start, *last)
}
