//! Calls that run regular lists.

use std::sync::Arc;

use level_zero_sys::*;
use zescore_adapter::record::Submission;

use super::appends::{Appends, appends};
use super::argument::Pointer;
use super::hook::{Call, Hooks};
use super::observed::Runner;
use crate::driver;
use crate::objects::Event;
use crate::timing::{Queue, Replay, SharedRecording, Target, When};

appends!(phCommandListImmediate:
    ze_command_list_immediate_append_command_lists_exp_params_t,
    ze_command_list_immediate_append_command_lists_with_parameters_params_t,
);

/// The arguments that hold a call's lists: their number, and the array.
type Lists<'a> = (&'a mut u32, &'a mut *mut ze_command_list_handle_t);

pub fn hook(hooks: &mut Hooks) {
    hooks.around::<ze_command_queue_execute_command_lists_params_t, _>(
        |p, call| {
            let queue = call.tool.command_queues.get(*p.phCommandQueue)?;
            let runner = Runner::CommandQueue(*p.phCommandQueue);
            run(
                call,
                (runner, queue),
                (p.pnumCommandLists, p.pphCommandLists),
                false,
            )
        },
        |p, call, begun| {
            begun.end(call);
            if let Some((queue, _)) = call
                .tool
                .fences
                .get(*p.phFence)
                .filter(|_| call.succeeded())
            {
                let end = queue.progress.latest();
                call.tool.fences.insert(*p.phFence, (queue, Some(end)));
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

/// A call that appends recordings to a list, between its prologue and its epilogue.
pub enum Begun {
    /// With the array of lists that the driver is reading.
    Running(
        Replay,
        Submission,
        #[expect(dead_code, reason = "it is only kept alive")] Vec<ze_command_list_handle_t>,
    ),
    /// The first is being recorded itself, and takes in the others.
    Embedding(SharedRecording, Vec<SharedRecording>),
}

impl Begun {
    pub fn end(self, call: &Call) {
        match (self, call.succeeded()) {
            (Self::Running(replay, submission, _), true) => replay.commit(submission),
            (Self::Running(replay, ..), false) => replay.cancel(),
            (Self::Embedding(outer, inner), true) => {
                for recording in inner {
                    let copy = recording.lock().duplicate(call.tool.measurement().graph());
                    outer.lock().embed(copy);
                }
            }
            (Self::Embedding(..), false) => {}
        }
    }
}

/// The signal of an appending call's own event, which times none of the commands that it runs.
pub struct Signal {
    pub target: Target,
    event: Option<Arc<Event>>,
    withheld: bool,
}

impl Signal {
    /// If one of `recordings` borrows that event, the call would overwrite the timestamps in it.
    /// Then the event is [taken](Self::take) from the call, to be signalled after a snapshot.
    pub fn begin(
        p: &mut impl Appends,
        mut target: Target,
        recordings: &[SharedRecording],
        call: &Call,
    ) -> Self {
        let event = (!p.signal().is_null()).then(|| call.tool.event(*p.signal()));
        let is_borrowed =
            |event: &Arc<Event>| recordings.iter().any(|inner| inner.lock().borrows(event));
        let withheld = event.as_ref().is_some_and(is_borrowed);
        if let Some(event) = event.as_ref().filter(|_| !withheld) {
            target.rescue(event);
        }
        target.waits.clear();
        Self {
            target,
            event,
            withheld,
        }
    }

    /// Comes last, since subscribers are to see the program's arguments.
    pub fn take(self, p: &mut impl Appends) -> Self {
        if self.withheld {
            *p.signal() = ze_event_handle_t::NULL;
        }
        self
    }
}

pub fn end<A>(_: &mut A, call: &mut Call, (begun, signal): (Begun, Signal)) {
    begun.end(call);
    let Signal {
        target,
        event,
        withheld,
    } = signal;
    if let Some(event) = event.filter(|_| call.succeeded()) {
        // Only now, since on the device it comes after all that the recordings do to the event.
        target.signal(&event, None);
        if withheld {
            let _ = driver::append_barrier(target.list.handle, event.handle, &[]);
        }
    }
}

fn appends_lists<A: Appends>(hooks: &mut Hooks, lists: fn(&mut A) -> Lists) {
    let begin = move |p: &mut A, call: &mut Call| {
        let (target, waits) = (p.target(call.tool)?, !p.waits().is_empty());
        let (count, array) = lists(p);
        let inner = array
            .items(*count)
            .iter()
            .filter_map(|&list| recording(call, list));
        let inner: Vec<_> = inner.collect();
        let signal = Signal::begin(p, target, &inner, call);
        let begun = match &signal.target.when {
            When::Now(queue) => {
                let runner = Runner::ImmediateList(p.list());
                run(call, (runner, queue.clone()), lists(p), waits)?
            }
            When::Later(outer) => Begun::Embedding(outer.clone(), inner),
        };
        Some((begun, signal.take(p)))
    };
    hooks.around(begin, end);
}

/// Plans the runs, and puts any lists of ours that they need among the program's.
fn run(
    call: &mut Call,
    (runner, queue): (Runner, Arc<Queue>),
    (count, array): Lists,
    waits: bool,
) -> Option<Begun> {
    let mut replay = Replay::new(call.tool, queue, waits);
    let mut lists = Vec::new();
    for &list in array.items(*count) {
        if let Some(recording) = recording(call, list) {
            let tickets = call.report_run(runner, list, &recording);
            lists.extend(replay.add(&mut recording.lock(), tickets));
        }
        lists.push(list);
    }
    if lists.len() > *count as usize {
        (*count, *array) = (lists.len() as u32, lists.as_mut_ptr());
    }
    Some(Begun::Running(replay, call.submit(), lists))
}

fn recording(call: &Call, list: ze_command_list_handle_t) -> Option<SharedRecording> {
    call.tool
        .lists
        .get(list)
        .filter(|list| list.queue.is_none())?
        .recording()
}
