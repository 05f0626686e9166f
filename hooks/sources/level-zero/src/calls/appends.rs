//! What all appends have in common, and those that only order other work.

use level_zero_sys::*;
use zescore_adapter::config::Classes;
use zescore_adapter::event::Detail;
use zescore_adapter::record::Submission;
use zescore_runtime::device::CommandKind;

use super::Arguments;
use super::argument::Pointer;
use super::hook::{Call, Hooks};
use crate::driver;
use crate::timing::{Append, Command, List, Role, Target, Waiter, When};
use crate::tool::Tool;

/// The events that the driver is to wait for, if they are not the program's.
pub type ChangedWaits = Option<Vec<ze_event_handle_t>>;

/// The arguments of a call that appends a command with a signal event.
pub trait Appends: Arguments {
    fn list(&self) -> ze_command_list_handle_t;
    fn signal(&mut self) -> &mut ze_event_handle_t;
    fn waits(&self) -> &[ze_event_handle_t];
    fn waits_argument(&mut self) -> &mut *mut ze_event_handle_t;

    fn target(&self, tool: &'static Tool, waiter: Waiter) -> Option<(Target, ChangedWaits)> {
        let mut target = Target::new(&tool.timer, tool.lists.get(self.list())?, self.waits())?;
        let waits = target.note_waits(waiter);
        Some((target, waits))
    }

    /// `waits` must then be kept until the epilogue.
    fn change_waits(&mut self, waits: &mut ChangedWaits) {
        if let Some(waits) = waits {
            *self.waits_argument() = waits.as_mut_ptr();
        }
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
                // SAFETY: the call passes that count for this array.
                unsafe { self.pphWaitEvents.items(*self.pnumWaitEvents) }
            }

            fn waits_argument(&mut self) -> &mut *mut ze_event_handle_t {
                self.pphWaitEvents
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
    orders::<ze_command_list_append_barrier_params_t>(hooks, CommandKind::Barrier, Role::Barrier);
    orders::<ze_command_list_append_memory_ranges_barrier_params_t>(
        hooks,
        CommandKind::Barrier,
        Role::Control,
    );
    orders::<ze_command_list_append_signal_external_semaphore_ext_params_t>(
        hooks,
        CommandKind::Semaphore,
        Role::Control,
    );
    blocks::<ze_command_list_append_wait_external_semaphore_ext_params_t>(
        hooks,
        CommandKind::Semaphore,
    );
    blocks::<ze_command_list_append_host_function_params_t>(hooks, CommandKind::HostFunction);
    appends_operation::<ze_command_list_append_write_global_timestamp_params_t>(
        hooks,
        |p, tool, list| {
            Some(Operation {
                uses_ordinary_host_memory: is_ordinary(tool, list, p.pdstptr.addr()),
                ..Operation::of_sync(tool, CommandKind::TimestampWrite, Role::Control)
            })
        },
    );
    hooks.around(begin_query, |p, call, (begun, _events)| end(p, call, begun));
    hook_event_commands(hooks);
}

/// These three are no operations: they take no time that a device would report.
fn hook_event_commands(hooks: &mut Hooks) {
    hooks.around::<ze_command_list_append_signal_event_params_t, _>(
        |p, call| {
            let list = call
                .tool
                .lists
                .get(*p.phCommandList)
                .filter(|_| !p.phEvent.is_null())?;
            let target = Target::new(&call.tool.timer, list, &[])?;
            Some(Append::begin(target, Role::Signal, None, None, p.phEvent))
        },
        |p, call, append| match call.succeeded() {
            true => append.commit(*p.phEvent, None),
            false => append.cancel(),
        },
    );
    hooks.around::<ze_command_list_append_event_reset_params_t, _>(
        |p, call| {
            let (timer, list) = (&call.tool.timer, call.tool.lists.get(*p.phCommandList)?);
            let event = timer.events.get(*p.phEvent)?.resolve_for_ordinary_use();
            // The driver refuses to reset a counter-based event.
            let target = Target::new(timer, list, &[]).filter(|_| !event.kind.counter_based)?;
            *p.phEvent = event.handle;
            target.begin_reset(&event);
            Some((target, event))
        },
        |_, call, (target, event)| {
            if call.succeeded() {
                target.commit_reset(event);
            }
        },
    );
    hooks.around::<ze_command_list_append_wait_on_events_params_t, _>(
        |p, call| {
            let (list, waits) = (
                call.tool.lists.get(*p.phCommandList)?,
                // SAFETY: the call passes that count for this array.
                unsafe { p.pphEvents.items(*p.pnumEvents) },
            );
            let mut target = Target::new(&call.tool.timer, list, waits)?;
            let mut waits = target.note_waits(Waiter::WaitCommand);
            waits
                .iter_mut()
                .for_each(|it| *p.pphEvents = it.as_mut_ptr());
            Some((target, waits))
        },
        |_, call, (target, _waits)| {
            if call.succeeded() {
                target.commit_wait_command();
            }
        },
    );
}

/// What a call appends.
pub struct Operation {
    /// This is `None` if the operation's class is switched off.
    pub command: Option<Command>,
    pub role: Role,
    pub uses_ordinary_host_memory: bool,
}

impl Operation {
    fn new(command: Option<Command>, role: Role) -> Self {
        Self {
            command,
            role,
            uses_ordinary_host_memory: false,
        }
    }

    fn of_sync(tool: &Tool, work: CommandKind, role: Role) -> Self {
        let command = || Command::new(Some(tool.regions.commands.of(work)), Detail::None);
        Self::new(tool.records(Classes::SYNC).then(command), role)
    }
}

/// Hooks a call that appends an operation. A call for which `describe` gives `None` makes no sense,
/// and is left alone for the driver to refuse.
pub fn appends_operation<A: Appends>(
    hooks: &mut Hooks,
    describe: impl Fn(&A, &Tool, &List) -> Option<Operation> + Send + Sync + 'static,
) {
    let before = move |p: &mut A, call: &mut Call| {
        let list = call.tool.lists.get(p.list())?;
        let operation = describe(p, call.tool, &list)?;
        let target = Target::new(&call.tool.timer, list, p.waits())?;
        Some(begin(p, call, target, operation))
    };
    hooks.around(before, end);
}

/// Times the command that a call appends, if `class` is on.
pub fn times<A: Appends>(
    hooks: &mut Hooks,
    class: Classes,
    describe: impl Fn(&A, &Tool, &List) -> Option<Command> + Send + Sync + 'static,
) {
    times_as(hooks, class, Role::Work, describe);
}

pub fn times_as<A: Appends>(
    hooks: &mut Hooks,
    class: Classes,
    role: Role,
    describe: impl Fn(&A, &Tool, &List) -> Option<Command> + Send + Sync + 'static,
) {
    appends_operation(hooks, move |p, tool, list| {
        let command = match tool.records(class) {
            true => Some(describe(p, tool, list)?),
            false => None,
        };
        Some(Operation::new(command, role))
    });
}

type Begun = (Append, Option<Submission>, ChangedWaits);

fn begin(p: &mut impl Appends, call: &mut Call, mut target: Target, operation: Operation) -> Begun {
    let role = operation.role;
    let mut command = operation.command.filter(|_| role.is_operation());
    let reported = command.as_mut().filter(|_| call.report.is_some());
    let token = reported.and_then(|command| call.report_append(&target, command));
    let is_submitted = matches!(target.when, When::Now(_)) && role.is_operation();
    if operation.uses_ordinary_host_memory {
        target.note_ordinary_host_memory();
    }
    let mut waits = target.note_waits(match role {
        Role::Barrier => Waiter::Barrier,
        _ => Waiter::Operation,
    });
    p.change_waits(&mut waits);
    let append = Append::begin(target, role, command, token, p.signal());
    (append, is_submitted.then(|| call.submit()), waits)
}

fn end(p: &mut impl Appends, call: &mut Call, (append, submission, _waits): Begun) {
    match call.succeeded() {
        true => append.commit(*p.signal(), submission),
        false => append.cancel(),
    }
}

fn orders<A: Appends>(hooks: &mut Hooks, work: CommandKind, role: Role) {
    appends_operation::<A>(hooks, move |_, tool, _| {
        Some(Operation::of_sync(tool, work, role))
    });
}

/// The same for a command that may wait for anything.
fn blocks<A: Appends>(hooks: &mut Hooks, work: CommandKind) {
    let before = move |p: &mut A, call: &mut Call| {
        let tool = call.tool;
        let target = Target::new(&tool.timer, tool.lists.get(p.list())?, p.waits())?;
        target.note_unseen_wait();
        Some(begin(
            p,
            call,
            target,
            Operation::of_sync(tool, work, Role::Control),
        ))
    };
    hooks.around(before, end);
}

/// Whether `address` is in memory that the driver has not allocated, as far as that matters.
fn is_ordinary(tool: &Tool, list: &List, address: usize) -> bool {
    let kind = || driver::memory_kind(list.engine.site.context, address);
    let matters = tool.timer.reader.host_copies.matter() && address != 0;
    matters && matches!(kind(), Ok((ZE_MEMORY_TYPE_UNKNOWN, _)))
}

/// Points the program's query on the device at the substitutes of its events.
fn begin_query(
    p: &mut ze_command_list_append_query_kernel_timestamps_params_t<'static>,
    call: &mut Call,
) -> Option<(Begun, Vec<ze_event_handle_t>)> {
    let (tool, list) = (call.tool, call.tool.lists.get(p.list())?);
    let addresses = [p.pdstptr.addr(), p.ppOffsets.addr()];
    let operation = Operation {
        uses_ordinary_host_memory: addresses.iter().any(|&it| is_ordinary(tool, &list, it)),
        ..Operation::of_sync(tool, CommandKind::TimestampQuery, Role::Work)
    };
    let mut target = Target::new(&tool.timer, list, p.waits())?;
    // SAFETY: the call passes that count for this array.
    let mut events = unsafe { p.pphEvents.items(*p.pnumEvents) }.to_vec();
    if target.redirect_query(&mut events) {
        *p.pphEvents = events.as_mut_ptr();
    }
    let begun = begin(p, call, target, operation);
    Some((begun, events))
}
