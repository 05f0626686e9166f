//! Native graphs: their capture, their instances and their runs.

use level_zero_sys::*;

use super::appends::{Appends, appends};
use super::argument::Pointer;
use super::hook::{Call, Hooks};
use super::observed::Runner;
use super::replays::{self, Appended, RecordingUse, RunningReplay};
use crate::state::LevelZeroState;
use crate::timing::{CommandRecord, Replay, SharedCommandRecord, Waiter};

appends!(phCommandList: ze_command_list_append_graph_ext_params_t);

pub fn hook(hooks: &mut Hooks) {
    hooks.on_success::<ze_command_list_begin_graph_capture_ext_params_t>(|p, ze| {
        begin_capture(ze, *p.phCommandList).map(drop)
    });
    hooks.on_success::<ze_command_list_begin_capture_into_graph_ext_params_t>(|p, ze| {
        ze.graphs
            .insert(*p.phGraph, begin_capture(ze, *p.phCommandList)?);
        Some(())
    });
    hooks.around::<ze_command_list_end_graph_capture_ext_params_t, _>(
        |p, call| {
            call.ze
                .lists
                .get(*p.phCommandList)
                .filter(|list| list.queue.is_some())?
                .recording()
        },
        |p, call, recording| end_capture(call, recording, p.pphGraph.value()),
    );

    hooks.around::<ze_graph_instantiate_ext_params_t, _>(
        |p, call| {
            let graph = call.ze.graphs.get(*p.phGraph)?;
            let claim = CommandRecord::begin_instantiation(&graph, &call.ze.timer.reader);
            Some((graph, claim))
        },
        |p, call, (graph, claim)| {
            claim.end_instantiation();
            if let Some(handle) = p.pphExecutableGraph.value().filter(|_| call.succeeded()) {
                let instance = graph.lock().duplicate(call.ze.measurement().graph());
                call.ze.executables.insert(handle, instance.share());
            }
        },
    );
    hooks.around(run, replays::end);

    // A recording is dropped only afterwards, so that our events in it outlive it.
    hooks.around::<ze_graph_destroy_ext_params_t, _>(
        |p, call| call.ze.graphs.remove(*p.phGraph),
        |_, _, _| (),
    );
    hooks.around::<ze_executable_graph_destroy_ext_params_t, _>(
        |p, call| {
            let graph = call.ze.executables.remove(*p.phGraph);
            graph.inspect(|graph| graph.lock().read_last_run(&call.ze.timer.reader))
        },
        |_, _, _| (),
    );
}

fn begin_capture(
    ze: &LevelZeroState,
    list: ze_command_list_handle_t,
) -> Option<SharedCommandRecord> {
    let list = ze.lists.get(list).filter(|list| list.queue.is_some())?;
    let recording = CommandRecord::new(ze.measurement().graph()).share();
    recording.lock().is_capturing = true;
    list.record_into(recording.clone());
    Some(recording)
}

fn end_capture(call: &Call, recording: SharedCommandRecord, graph: Option<ze_graph_handle_t>) {
    // Unjoined forks invalidate the graph, but the capture is over all the same.
    if matches!(
        call.result,
        ZE_RESULT_SUCCESS | ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS
    ) {
        recording.lock().is_capturing = false;
    }
    if let Some(graph) = graph.filter(|_| call.succeeded()) {
        call.ze.graphs.insert(graph, recording);
    }
}

fn run(
    p: &mut ze_command_list_append_graph_ext_params_t<'static>,
    call: &mut Call,
) -> Option<Appended> {
    let graph = call.ze.executables.get(*p.phGraph)?;
    let (target, waits) = p.target(call.ze, Waiter::Operation)?;
    let recording_use = match Replay::on_immediate_list(&target) {
        None => RecordingUse::Embedding(vec![graph]),
        Some(mut replay) => {
            let runner = Runner::ImmediateList(p.list());
            let tokens = call.report_run(runner, ze_command_list_handle_t::NULL, &graph);
            let prelude = replay.add(&mut graph.lock(), call.ze.regions.replay(), tokens);
            prelude
                .iter()
                .for_each(|prelude| prelude.append_to(&target));
            RecordingUse::Running(RunningReplay::new(replay, call, Vec::new()))
        }
    };
    Some(Appended::new(p, (target, waits), recording_use))
}
