//! Native graphs: their capture, their instances and their runs.

use level_zero_sys::*;

use super::appends::{Appends, appends};
use super::argument::Pointer;
use super::hook::{Call, Hooks};
use super::observed::Runner;
use super::replays::{self, Begun, Signal};
use crate::driver;
use crate::timing::{Recording, Replay, SharedRecording, When};
use crate::tool::Tool;

appends!(phCommandList: ze_command_list_append_graph_ext_params_t);

pub fn hook(hooks: &mut Hooks) {
    hooks.on_success::<ze_command_list_begin_graph_capture_ext_params_t>(|p, tool| {
        begin_capture(tool, *p.phCommandList).map(drop)
    });
    hooks.on_success::<ze_command_list_begin_capture_into_graph_ext_params_t>(|p, tool| {
        tool.graphs
            .insert(*p.phGraph, begin_capture(tool, *p.phCommandList)?);
        Some(())
    });
    hooks.around::<ze_command_list_end_graph_capture_ext_params_t, _>(
        |p, call| {
            call.tool
                .lists
                .get(*p.phCommandList)
                .filter(|list| list.queue.is_some())?
                .recording()
        },
        |p, call, recording| end_capture(call, recording, p.pphGraph.value()),
    );

    hooks.on_success::<ze_graph_instantiate_ext_params_t>(|p, tool| {
        let instance = tool
            .graphs
            .get(*p.phGraph)?
            .lock()
            .duplicate(tool.measurement().graph());
        tool.executables
            .insert(p.pphExecutableGraph.value()?, instance.share());
        Some(())
    });
    hooks.around(run, replays::end);

    // Each is dropped only afterwards, so that our events in it outlive it.
    hooks.around::<ze_graph_destroy_ext_params_t, _>(
        |p, call| call.tool.graphs.remove(*p.phGraph),
        |_, _, _| (),
    );
    hooks.around::<ze_executable_graph_destroy_ext_params_t, _>(
        |p, call| call.tool.executables.remove(*p.phGraph),
        |_, _, _| (),
    );
}

fn begin_capture(tool: &Tool, list: ze_command_list_handle_t) -> Option<SharedRecording> {
    let list = tool.lists.get(list).filter(|list| list.queue.is_some())?;
    let recording = Recording::new(tool.measurement().graph()).share();
    recording.lock().set_capturing(true);
    tool.note_capture();
    list.record_into(recording.clone());
    Some(recording)
}

fn end_capture(call: &Call, recording: SharedRecording, graph: Option<ze_graph_handle_t>) {
    // Unjoined forks spoil the graph, but the capture is over all the same.
    if matches!(
        call.result,
        ZE_RESULT_SUCCESS | ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS
    ) {
        recording.lock().set_capturing(false);
    }
    if let Some(graph) = graph.filter(|_| call.succeeded()) {
        call.tool.graphs.insert(graph, recording);
    }
}

fn run(
    p: &mut ze_command_list_append_graph_ext_params_t<'static>,
    call: &mut Call,
) -> Option<(Begun, Signal)> {
    let (target, graph) = (p.target(call.tool)?, call.tool.executables.get(*p.phGraph)?);
    let signal = Signal::begin(p, target, std::slice::from_ref(&graph), call);
    let target = &signal.target;
    let queue = match &target.when {
        When::Now(queue) => queue.clone(),
        When::Later(outer) => {
            return Some((Begun::Embedding(outer.clone(), vec![graph]), signal.take(p)));
        }
    };
    let mut replay = Replay::new(call.tool, queue, !p.waits().is_empty());
    let runner = Runner::ImmediateList(p.list());
    let tickets = call.report_run(runner, ze_command_list_handle_t::NULL, &graph);
    if let Some(interlude) = replay.add(&mut graph.lock(), tickets) {
        // It waits for what the graph waits for, which may be the run before on another list.
        let _ = driver::append_list(p.list(), interlude, p.waits());
        if !target.list.engine.in_order {
            let _ = driver::append_barrier(p.list(), ze_event_handle_t::NULL, &[]);
        }
    }
    Some((
        Begun::Running(replay, call.submit(), Vec::new()),
        signal.take(p),
    ))
}
