//! Calls that run regular lists.

use level_zero_sys::*;
use zescore_adapter::record::Submission;

use super::appends::{Appends, ChangedWaits, appends};
use super::argument::Pointer;
use super::hook::{Call, Hooks};
use super::observed::Runner;
use crate::timing::{Append, AppendKind, Replay, SharedCommandRecord, Target, Waiter, When};

appends!(phCommandListImmediate:
    ze_command_list_immediate_append_command_lists_exp_params_t,
    ze_command_list_immediate_append_command_lists_with_parameters_params_t,
);

/// The arguments that hold a call's lists: their number, and the array.
type Lists<'a> = (&'a mut u32, &'a mut *mut ze_command_list_handle_t);

pub fn hook(hooks: &mut Hooks) {
    hooks.around::<ze_command_queue_execute_command_lists_params_t, _>(
        |p, call| {
            let queue = call.ze.command_queues.get(*p.phCommandQueue)?;
            let submitting = queue.begin_submission();
            let replay = Replay::on_command_queue(&call.ze.timer, &submitting);
            let runner = Runner::CommandQueue(*p.phCommandQueue);
            let lists = (&mut *p.pnumCommandLists, &mut *p.pphCommandLists);
            Some((run(call, runner, replay, lists, None), submitting))
        },
        |p, call, (running, submitting)| {
            running.end(call);
            if call.succeeded() && call.ze.fences.get(*p.phFence).is_some() {
                let end = submitting.at.end();
                call.ze.fences.insert(*p.phFence, Some(end));
            }
        },
    );
    appends_lists::<ze_command_list_immediate_append_command_lists_exp_params_t>(hooks, |p| {
        (p.pnumCommandLists, p.pphCommandLists)
    });
    appends_lists::<ze_command_list_immediate_append_command_lists_with_parameters_params_t>(
        hooks,
        |p| (p.pnumCommandLists, p.pphCommandLists),
    );
}

/// A call that runs recordings, between its prologue and its epilogue.
pub struct RunningReplay {
    replay: Box<Replay>,
    submission: Submission,
    /// The array of lists that the driver is reading.
    _lists: Vec<ze_command_list_handle_t>,
}

impl RunningReplay {
    pub fn new(replay: Replay, call: &mut Call, lists: Vec<ze_command_list_handle_t>) -> Self {
        Self {
            replay: Box::new(replay),
            submission: call.submit(),
            _lists: lists,
        }
    }

    fn end(self, call: &Call) {
        match call.succeeded() {
            true => self.replay.commit(self.submission),
            false => self.replay.cancel(),
        }
    }
}

/// What becomes of recordings that are appended to a list.
pub enum RecordingUse {
    Running(RunningReplay),
    /// The list is being recorded itself, and takes them in.
    Embedding(Vec<SharedCommandRecord>),
}

/// A call that appends recordings to a list, between its prologue and its epilogue.
pub struct Appended {
    recording_use: RecordingUse,
    /// The call's own signal, which comes after all that the recordings do.
    signal: Append,
    _waits: ChangedWaits,
}

impl Appended {
    /// Begins the append. This changes the call's arguments, so subscribers must have been told
    /// before.
    pub fn new(
        p: &mut impl Appends,
        (target, mut waits): (Target, ChangedWaits),
        recording_use: RecordingUse,
    ) -> Self {
        p.change_waits(&mut waits);
        Self {
            recording_use,
            signal: Append::begin(target, AppendKind::Run, None, None, p.signal()),
            _waits: waits,
        }
    }
}

pub fn end(
    p: &mut impl Appends,
    call: &mut Call,
    Appended {
        recording_use,
        signal,
        ..
    }: Appended,
) {
    match (recording_use, &signal.target.when) {
        (RecordingUse::Running(running), _) => running.end(call),
        (RecordingUse::Embedding(inner), When::Later(outer)) if call.succeeded() => {
            for recording in inner {
                let copy = recording.lock().duplicate(call.ze.measurement().graph());
                outer.lock().embed(copy);
            }
        }
        (RecordingUse::Embedding(_), _) => {}
    }
    match call.succeeded() {
        true => signal.commit(*p.signal(), None),
        false => signal.cancel(),
    }
}

fn appends_lists<A: Appends>(hooks: &mut Hooks, lists: fn(&mut A) -> Lists) {
    let begin = move |p: &mut A, call: &mut Call| {
        let (target, waits) = p.target(call.ze, Waiter::Operation)?;
        let runner = Runner::ImmediateList(p.list());
        let recording_use = match Replay::on_immediate_list(&target) {
            Some(replay) => {
                RecordingUse::Running(run(call, runner, replay, lists(p), Some(&target)))
            }
            None => {
                let (count, array) = lists(p);
                // SAFETY: the call passes that count for this array.
                let inner = unsafe { array.items(*count) }.iter();
                RecordingUse::Embedding(inner.filter_map(|&list| recording(call, list)).collect())
            }
        };
        Some(Appended::new(p, (target, waits), recording_use))
    };
    hooks.around(begin, end);
}

/// Plans the runs, and puts any lists of ours that they need among the program's.
fn run(
    call: &mut Call,
    runner: Runner,
    mut replay: Replay,
    (count, array): Lists,
    immediate_list: Option<&Target>,
) -> RunningReplay {
    let mut lists = Vec::new();
    // SAFETY: the call passes that count for this array.
    for &list in unsafe { array.items(*count) } {
        if let Some(recording) = recording(call, list) {
            let tokens = call.report_run(runner, list, &recording);
            let region = call.ze.regions.replay();
            if let Some(prelude) = replay.add(&mut recording.lock(), region, tokens) {
                immediate_list.inspect(|target| prelude.order_on(target));
                lists.push(prelude.list);
            }
        }
        lists.push(list);
    }
    if lists.len() > *count as usize {
        (*count, *array) = (lists.len() as u32, lists.as_mut_ptr());
    }
    RunningReplay::new(replay, call, lists)
}

fn recording(call: &Call, list: ze_command_list_handle_t) -> Option<SharedCommandRecord> {
    call.ze
        .lists
        .get(list)
        .filter(|list| list.queue.is_none())?
        .recording()
}
