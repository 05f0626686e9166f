//! `zeGraph*`, `zeExecutableGraph*`, and the graph calls on command lists.

use super::{SignalEvent, WaitEvents, events, publish};
use crate::context::Context;
use crate::driver::driver;
use crate::error::{Error, Result, require};
use crate::ffi::{Address, Callback, Chain, Destroyed, Out};
use crate::graph::{Capture, Executable, Graph};
use crate::handles::WithHandle;
use crate::list::List;
use level_zero_sys::*;
use std::sync::Arc;

pub fn create(_: Arc<Context>, _: Chain, out: Out<ze_graph_handle_t>) -> Result {
    publish(Graph::default(), out)
}

pub fn destroy(graph: Destroyed<Graph>) -> Result {
    if let Some(capture) = graph.0.capture.get() {
        capture.end();
    }
    let callbacks = std::mem::take(&mut *graph.0.on_destroy.lock());
    callbacks.into_iter().for_each(Callback::call);
    Ok(())
}

pub fn on_destroy(graph: Arc<Graph>, callback: Callback, data: Address, _: Chain) -> Result {
    graph.on_destroy.lock().push(callback.with(data));
    Ok(())
}

pub fn begin_capture(list: WithHandle<List>, extensions: Chain) -> Result {
    let (handles, object) = (&driver().handles, Arc::<Graph>::default());
    let handle = handles.add::<Graph>(object.clone());
    begin_capture_into(list, WithHandle { handle, object }, extensions)
        .or_else(|error| handles.remove::<Graph>(handle).and(Err(error)))
}

pub fn begin_capture_into(list: WithHandle<List>, graph: WithHandle<Graph>, _: Chain) -> Result {
    require(
        graph.capture.get().is_none(),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the graph has been captured into before",
    )?;
    let immediate = list.immediate()?;
    let capture = Capture::new(graph.handle, list.handle, immediate.queue.clone());
    immediate.join(&capture)?;
    graph.capture.get_or_init(|| capture);
    Ok(())
}

pub fn end_capture(list: WithHandle<List>, _: Chain, out: Out<ze_graph_handle_t>) -> Result {
    let capture = capture_of(&list)?;
    require(
        capture.primary == list.handle,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the capture began on another list",
    )?;
    capture.end();
    out.set_optional(capture.graph)?;
    capture.check_joined(ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS)
}

pub fn is_capturing(list: Arc<List>) -> Result {
    answer(capture_of(&list).is_ok())
}

pub fn being_captured(list: Arc<List>, out: Out<ze_graph_handle_t>) -> Result {
    out.set(ze_graph_handle_t::NULL)?;
    out.set(capture_of(&list)?.graph)
}

pub fn primary_list(graph: Arc<Graph>, out: Out<ze_command_list_handle_t>) -> Result {
    out.set(
        graph
            .capture
            .get()
            .map_or(ze_command_list_handle_t::NULL, |capture| capture.primary),
    )
}

pub fn is_empty(graph: Arc<Graph>) -> Result {
    let Some(capture) = graph.capture.get() else {
        return answer(true);
    };
    capture.check_joined(ZE_RESULT_ERROR_INVALID_GRAPH)?;
    answer(capture.is_empty())
}

pub fn instantiate(
    graph: WithHandle<Graph>,
    _: Chain,
    out: Out<ze_executable_graph_handle_t>,
) -> Result {
    publish(Executable::new(&graph)?, out)
}

pub fn source(executable: Arc<Executable>, out: Out<ze_graph_handle_t>) -> Result {
    out.set(executable.source)
}

pub fn append(
    list: Arc<List>,
    executable: Arc<Executable>,
    _: Chain,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    list.append_graph(&executable, events(signal, count, waits)?)
}

fn capture_of(list: &List) -> Result<Arc<Capture>> {
    let capture = list
        .immediate()
        .ok()
        .and_then(|immediate| immediate.capture());
    capture.ok_or(Error::refusal(
        ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING,
        "the command list is not capturing",
    ))
}

/// The API gives the answers to its questions as result codes.
fn answer(yes: bool) -> Result {
    Err(Error::answer(if yes {
        ZE_RESULT_QUERY_TRUE
    } else {
        ZE_RESULT_QUERY_FALSE
    }))
}
