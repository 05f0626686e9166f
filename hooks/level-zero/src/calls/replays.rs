//! Calls that run regular lists.

use std::sync::Arc;

use level_zero_sys::*;
use zescore_adapter::record::Submission;

use super::appends::{Appends, appends};
use super::argument::Pointer;
use super::hook::{Call, Hooks};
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
            run(call, queue, (p.pnumCommandLists, p.pphCommandLists), false)
        },
        |_, call, begun| begun.end(call),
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

/// Where the recordings go. The call's own signal event times none of their commands.
pub fn target(p: &mut impl Appends, call: &Call) -> Option<Target> {
    let target = p.target(call.tool)?;
    if !p.signal().is_null() {
        target.signal(&call.tool.event(*p.signal()), None);
    }
    Some(target)
}

fn appends_lists<A: Appends>(hooks: &mut Hooks, lists: fn(&mut A) -> Lists) {
    hooks.around(
        move |p: &mut A, call| {
            let waits = !p.waits().is_empty();
            match target(p, call)?.when {
                When::Now(queue) => run(call, queue, lists(p), waits),
                When::Later(outer) => {
                    let (count, array) = lists(p);
                    let inner = array
                        .items(*count)
                        .iter()
                        .filter_map(|&list| recording(call, list));
                    Some(Begun::Embedding(outer, inner.collect()))
                }
            }
        },
        |_, call, begun| begun.end(call),
    );
}

/// Plans the runs, and puts any lists of ours that they need among the program's.
fn run(call: &mut Call, queue: Arc<Queue>, (count, array): Lists, waits: bool) -> Option<Begun> {
    let mut replay = Replay::new(call.tool, queue, waits);
    let mut lists = Vec::new();
    for &list in array.items(*count) {
        lists.extend(recording(call, list).and_then(|recording| replay.add(&mut recording.lock())));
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
