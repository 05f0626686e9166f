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
use zescore_client::{CompletionRecord, Domain, Outcome, Phase, Text, WarningRecord};
use zescore_runtime::{Worker, shield};

use crate::hub::{Hub, Listeners, bit, head, show};
use crate::subject::{Run, c_string};

#[derive(Default)]
pub struct Mail {
    state: Mutex<State>,
    /// Another letter has been delivered.
    progress: Condvar,
}

#[derive(Default)]
struct State {
    expected: HashMap<CompletionToken, Expected>,
    letters: VecDeque<Letter>,
    /// How many letters there have been, and how many of them are done with.
    posted: u64,
    delivered: u64,
    /// At that count, a subscriber was found to be stuck.
    stuck_at: Option<u64>,
    postman: Option<Worker>,
}

struct Expected {
    run: Run,
    /// Those who wanted completions at the dispatch.
    listeners: Listeners,
    /// Its `EXIT` has been delivered.
    is_confirmed: bool,
    is_settled: bool,
}

enum Letter {
    Completion(CompletionToken, Completion),
    Warning(CString),
    Errand(fn(&Hub)),
}

impl Mail {
    /// With more letters than this undelivered, a dispatch waits for the subscribers to catch up.
    const BACKLOG: u64 = 1 << 16;
    /// But not for one that is stuck, perhaps behind the dispatching thread.
    const STUCK: Duration = Duration::from_millis(100);

    pub fn expect(&self, token: CompletionToken, run: Run, listeners: Listeners) {
        let mut state = self.state.lock();
        if state.stuck_at != Some(state.delivered) {
            let goal = state.posted.saturating_sub(Self::BACKLOG);
            self.await_count(&mut state, goal, Self::STUCK);
        }
        let expected = Expected {
            run,
            listeners,
            is_confirmed: false,
            is_settled: false,
        };
        state.expected.insert(token, expected);
    }

    /// The call that dispatched these has returned.
    pub fn confirm(&self, tokens: &[CompletionToken], succeeded: bool) {
        let mut state = self.state.lock();
        for token in tokens {
            match state.expected.get_mut(token) {
                Some(expected) if succeeded => expected.is_confirmed = true,
                _ => _ = state.expected.remove(token),
            }
        }
        if !state.letters.is_empty() {
            state.postman.iter().for_each(Worker::wake);
        }
    }

    pub fn settle(&self, token: CompletionToken, completion: Completion) {
        let mut state = self.state.lock();
        if let Some(expected) = state.expected.get_mut(&token)
            && !std::mem::replace(&mut expected.is_settled, true)
        {
            self.post(state, Letter::Completion(token, completion));
        }
    }

    pub fn warn(&self, message: &str) {
        self.post(self.state.lock(), Letter::Warning(c_string(message)));
    }

    /// Has the delivering thread run `errand`, after all letters so far.
    pub fn run(&self, errand: fn(&Hub)) {
        self.post(self.state.lock(), Letter::Errand(errand));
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
            self.settle(token, Completion::Lost(Loss::Unfinished));
        }
    }

    /// Waits for all letters so far, unless one of them takes longer than `patience`.
    pub fn await_delivery(&self, patience: Duration) {
        let mut state = self.state.lock();
        let goal = state.posted;
        self.await_count(&mut state, goal, patience);
    }

    fn await_count(&self, state: &mut MutexGuard<State>, goal: u64, patience: Duration) {
        while state.delivered < goal && state.postman.is_some() {
            let before = state.delivered;
            if self.progress.wait_for(state, patience).timed_out() && state.delivered == before {
                state.stuck_at = Some(before);
                return;
            }
        }
    }

    fn post(&self, mut state: MutexGuard<State>, letter: Letter) {
        state.letters.push_back(letter);
        state.posted += 1;
        if state.postman.is_none() {
            let step = || shield(|| Hub::get().mail.deliver_next()).unwrap_or_default();
            // After a failure, the next letter tries again.
            state.postman = Worker::start("zescore-tools", Duration::ZERO, step).ok();
        }
        state.postman.iter().for_each(Worker::wake);
    }

    /// Delivers one letter if there is any, and says how long to pause.
    fn deliver_next(&self) -> Duration {
        let Some((letter, expected)) = self.state.lock().next_letter() else {
            return Duration::MAX;
        };
        deliver(letter, expected);
        self.state.lock().delivered += 1;
        self.progress.notify_all();
        Duration::ZERO
    }
}

impl State {
    /// A completion, and all behind it, waits for the `EXIT` of its dispatch.
    fn next_letter(&mut self) -> Option<(Letter, Option<Expected>)> {
        let expected = match self.letters.front()? {
            Letter::Completion(token, _) => match self.expected.get(token) {
                Some(expected) if !expected.is_confirmed => return None,
                _ => self.expected.remove(token),
            },
            Letter::Warning(_) | Letter::Errand(_) => None,
        };
        Some((self.letters.pop_front()?, expected))
    }
}

fn deliver(letter: Letter, expected: Option<Expected>) {
    match (letter, expected) {
        (Letter::Completion(token, completion), Some(expected)) => {
            complete(token, completion, &expected)
        }
        (Letter::Completion(..), None) => {}
        (Letter::Errand(errand), _) => errand(Hub::get()),
        (Letter::Warning(message), _) => {
            let record = WarningRecord {
                head: head::<WarningRecord>(Domain::WARNING, Phase::INSTANT),
                message: message.as_c_str().into(),
            };
            for listener in Hub::get().listeners(Domain::WARNING) {
                show(&listener, &record, &mut 0);
            }
        }
    }
}

fn complete(
    token: CompletionToken,
    completion: Completion,
    Expected { run, listeners, .. }: &Expected,
) {
    const DOMAIN: Domain = Domain::OPERATION_COMPLETED;
    let ((lane, start, end), reason) = match completion {
        Completion::Recorded { lane, start, end } => (place(run, lane, [start, end]), None),
        Completion::Filtered => ((0, 0, 0), Some(c_string("recording was switched off"))),
        Completion::Lost(loss) => ((0, 0, 0), Some(c_string(loss.reason()))),
    };
    let record = CompletionRecord {
        head: head::<CompletionRecord>(DOMAIN, Phase::INSTANT),
        operation: &run.operation.laid_out(),
        dispatch_id: token.number(),
        queue_id: run.queue.id,
        command_queue: run.command_queue(),
        command_list: run.list,
        outcome: reason.as_ref().map_or(Outcome::TIMED, |_| Outcome::LOST),
        lane,
        start,
        end,
        reason: reason.as_deref().map_or_else(Text::default, Into::into),
    };
    for listener in listeners.iter().filter(|it| it.wants(bit(DOMAIN))) {
        show(listener, &record, &mut 0);
    }
}

/// Takes a span to the subscribers' clock. That is good to some 20 ns, which must not make the
/// span overlap the one before it.
fn place(run: &Run, lane: u32, times: [Timestamp; 2]) -> (u32, u64, u64) {
    let [start, end] = Hub::get().clock().map_or([0; 2], |it| it.nanos(times));
    let mut lanes = run.queue.lanes.lock();
    if lanes.len() <= lane as usize {
        lanes.resize(lane as usize + 1, 0);
    }
    let last = &mut lanes[lane as usize];
    let start = start.max(*last);
    *last = end.max(start);
    (lane, start, *last)
}
