//! What all appends have in common, and those that only order other work.

use std::sync::Arc;

use level_zero_sys::*;
use zescore_adapter::config::Classes;
use zescore_adapter::event::Detail;
use zescore_adapter::record::Submission;

use super::Arguments;
use super::argument::Pointer;
use super::hook::{Call, Hooks};
use crate::objects::List;
use crate::regions::Work;
use crate::timing::{Append, Command, Gauge, Target, When};
use crate::tool::Tool;

/// The arguments of a call that appends a command with a signal event.
pub trait Appends: Arguments {
    fn list(&self) -> ze_command_list_handle_t;
    fn signal(&mut self) -> &mut ze_event_handle_t;
    fn waits(&self) -> &[ze_event_handle_t];

    fn target(&self, tool: &'static Tool) -> Option<Target> {
        Target::of(tool, tool.lists.get(self.list())?, self.waits())
    }
}

macro_rules! appends {
    ($list:ident: $($arguments:ident),* $(,)?) => {$(
        impl $crate::calls::appends::Appends for $arguments<'static> {
            fn list(&self) -> ze_command_list_handle_t {
                *self.$list
            }

            fn signal(&mut self) -> &mut ze_event_handle_t {
                self.phSignalEvent
            }

            fn waits(&self) -> &[ze_event_handle_t] {
                self.pphWaitEvents.items(*self.pnumWaitEvents)
            }
        }
    )*};
}
pub(super) use appends;

appends!(phCommandList:
    ze_command_list_append_barrier_params_t,
    ze_command_list_append_memory_ranges_barrier_params_t,
    ze_command_list_append_write_global_timestamp_params_t,
    ze_command_list_append_query_kernel_timestamps_params_t,
    ze_command_list_append_signal_external_semaphore_ext_params_t,
    ze_command_list_append_wait_external_semaphore_ext_params_t,
    ze_command_list_append_host_function_params_t,
);

pub fn hook(hooks: &mut Hooks) {
    orders::<ze_command_list_append_barrier_params_t>(hooks, Work::Barrier);
    orders::<ze_command_list_append_memory_ranges_barrier_params_t>(hooks, Work::Barrier);
    orders::<ze_command_list_append_write_global_timestamp_params_t>(hooks, Work::TimestampWrite);
    orders::<ze_command_list_append_signal_external_semaphore_ext_params_t>(hooks, Work::Semaphore);
    blocks::<ze_command_list_append_wait_external_semaphore_ext_params_t>(hooks, Work::Semaphore);
    blocks::<ze_command_list_append_host_function_params_t>(hooks, Work::HostFunction);
    hooks.around(begin_query, end_query);

    // These three are no operations: they take no time that a device would report.
    hooks.before::<ze_command_list_append_signal_event_params_t>(|p, tool| {
        signal(tool, *p.phCommandList, *p.phEvent)
    });
    hooks.before::<ze_command_list_append_event_reset_params_t>(|p, tool| {
        let event = tool.events.get(*p.phEvent)?;
        Target::of(tool, tool.lists.get(*p.phCommandList)?, &[]).map(|target| target.reset(&event))
    });
    hooks.before::<ze_command_list_append_wait_on_events_params_t>(|p, tool| {
        let waits = p.pphEvents.items(*p.pnumEvents);
        Target::of(tool, tool.lists.get(*p.phCommandList)?, waits).map(|target| target.wait())
    });
}

/// To be called before a command that is no operation signals `event`.
fn signal(
    tool: &'static Tool,
    list: ze_command_list_handle_t,
    event: ze_event_handle_t,
) -> Option<()> {
    let target = Target::of(
        tool,
        tool.lists.get(list).filter(|_| !event.is_null())?,
        &[],
    )?;
    target.signal(&tool.event(event), None);
    Some(())
}

/// Times the command that a call appends, if `class` is on.
pub fn times<A: Appends>(
    hooks: &mut Hooks,
    class: Classes,
    describe: impl Fn(&A, &Tool, &List) -> Option<Command> + Send + Sync + 'static,
) {
    hooks.around(
        move |p: &mut A, call| {
            let target = p.target(call.tool)?;
            // A call that makes no sense is left alone, for the driver to refuse.
            let command = match call.tool.records(class) {
                true => Some(describe(p, call.tool, &target.list)?),
                false => None,
            };
            Some(begin(p, call, target, command))
        },
        |_, call, append| end(call, append),
    );
}

type Begun = (Append, Option<Submission>);

fn begin(
    p: &mut impl Appends,
    call: &mut Call,
    target: Target,
    mut command: Option<Command>,
) -> Begun {
    let reported = command.as_mut().filter(|_| call.report.is_some());
    let ticket = reported.and_then(|command| call.report_append(&target, command));
    let runs_now = matches!(target.when, When::Now(_));
    let mut append = Append::begin(target, command, ticket, p.signal());
    append.open_bracket();
    (append, runs_now.then(|| call.submit()))
}

fn end(call: &Call, (append, submission): Begun) {
    match call.succeeded() {
        true => append.commit(submission),
        false => append.cancel(),
    }
}

fn plain(tool: &Tool, work: Work) -> Command {
    Command::new(Some(tool.regions.work(work)), Detail::None)
}

fn orders<A: Appends>(hooks: &mut Hooks, work: Work) {
    times::<A>(hooks, Classes::SYNC, move |_, tool, _| {
        Some(plain(tool, work))
    });
}

/// The same for a command that may wait for anything.
fn blocks<A: Appends>(hooks: &mut Hooks, work: Work) {
    hooks.around(
        move |p: &mut A, call| {
            let (tool, target) = (call.tool, p.target(call.tool)?);
            target.may_block();
            let command = tool.records(Classes::SYNC).then(|| plain(tool, work));
            Some(begin(p, call, target, command))
        },
        |_, call, append| end(call, append),
    );
}

type QueryArguments = ze_command_list_append_query_kernel_timestamps_params_t<'static>;

/// The program's device-side query, pointed at the stand-ins of its events.
struct Query {
    begun: Begun,
    stand_ins: Vec<Arc<Gauge>>,
    _events: Vec<ze_event_handle_t>,
}

fn begin_query(p: &mut QueryArguments, call: &mut Call) -> Option<Query> {
    let (tool, target) = (call.tool, p.target(call.tool)?);
    let mut events = p.pphEvents.items(*p.pnumEvents).to_vec();
    let mut stand_ins = Vec::new();
    for event in &mut events {
        if let Some(stand_in) = tool
            .events
            .get(*event)
            .and_then(|event| target.stand_in(event))
        {
            *event = stand_in.event();
            stand_ins.push(stand_in);
        }
    }
    let command = tool
        .records(Classes::SYNC)
        .then(|| plain(tool, Work::TimestampQuery));
    let begun = begin(p, call, target, command);
    if !stand_ins.is_empty() {
        *p.pphEvents = events.as_mut_ptr();
    }
    Some(Query {
        begun,
        stand_ins,
        _events: events,
    })
}

fn end_query(p: &mut QueryArguments, call: &mut Call, query: Query) {
    end(call, query.begun);
    if call.succeeded()
        && !query.stand_ins.is_empty()
        && let Some(target) = p.target(call.tool)
    {
        target.keep(query.stand_ins);
    }
}
