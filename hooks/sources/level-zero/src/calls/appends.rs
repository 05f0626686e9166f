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
use crate::state::LevelZeroState;
use crate::timing::{Append, AppendKind, Command, List, Target, Waiter, When};

/// The events that the driver is to wait for, if they are not the program's.
pub type ChangedWaits = Option<Vec<ze_event_handle_t>>;

/// The arguments of a call that appends a command with a signal event.
pub trait Appends: Arguments {
    fn list(&self) -> ze_command_list_handle_t;
    fn signal(&mut self) -> &mut ze_event_handle_t;
    fn waits(&self) -> &[ze_event_handle_t];
    fn waits_argument(&mut self) -> &mut *mut ze_event_handle_t;

    fn target(
        &self,
        ze: &'static LevelZeroState,
        waiter: Waiter,
    ) -> Option<(Target, ChangedWaits)> {
        let mut target = Target::new(&ze.timer, ze.lists.get(self.list())?, self.waits())?;
        let waits = target.note_waits(waiter);
        Some((target, waits))
    }

    /// Passes the driver the changed `waits`, if there are any. They must be kept until the
    /// epilogue.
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
    hook_ordering::<ze_command_list_append_barrier_params_t>(
        hooks,
        CommandKind::Barrier,
        AppendKind::Barrier,
    );
    hook_ordering::<ze_command_list_append_memory_ranges_barrier_params_t>(
        hooks,
        CommandKind::Barrier,
        AppendKind::Control,
    );
    hook_ordering::<ze_command_list_append_signal_external_semaphore_ext_params_t>(
        hooks,
        CommandKind::Semaphore,
        AppendKind::Control,
    );
    hook_blocking::<ze_command_list_append_wait_external_semaphore_ext_params_t>(
        hooks,
        CommandKind::Semaphore,
    );
    hook_blocking::<ze_command_list_append_host_function_params_t>(
        hooks,
        CommandKind::HostFunction,
    );
    appends_operation::<ze_command_list_append_write_global_timestamp_params_t>(
        hooks,
        |p, ze, list| {
            Some(AppendedOperation {
                uses_ordinary_host_memory: is_ordinary(ze, list, p.pdstptr.addr()),
                ..AppendedOperation::of_sync(ze, CommandKind::TimestampWrite, AppendKind::Control)
            })
        },
    );
    hooks.around(begin_query, |p, call, (pending, _events)| {
        end(p, call, pending)
    });
    hook_event_commands(hooks);
}

/// Hooks the commands that signal, reset and wait for events. They are no operations: they take no
/// time that a device would report.
fn hook_event_commands(hooks: &mut Hooks) {
    hooks.around::<ze_command_list_append_signal_event_params_t, _>(
        |p, call| {
            let list = call
                .ze
                .lists
                .get(*p.phCommandList)
                .filter(|_| !p.phEvent.is_null())?;
            let target = Target::new(&call.ze.timer, list, &[])?;
            Some(Append::begin(
                target,
                AppendKind::Signal,
                None,
                None,
                p.phEvent,
            ))
        },
        |p, call, append| match call.succeeded() {
            true => append.commit(*p.phEvent, None),
            false => append.cancel(),
        },
    );
    hooks.around::<ze_command_list_append_event_reset_params_t, _>(
        |p, call| {
            let (timer, list) = (&call.ze.timer, call.ze.lists.get(*p.phCommandList)?);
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
                call.ze.lists.get(*p.phCommandList)?,
                // SAFETY: the call passes that count for this array.
                unsafe { p.pphEvents.items(*p.pnumEvents) },
            );
            let mut target = Target::new(&call.ze.timer, list, waits)?;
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
pub struct AppendedOperation {
    /// This is `None` if the operation's class is switched off.
    pub command: Option<Command>,
    pub role: AppendKind,
    pub uses_ordinary_host_memory: bool,
}

impl AppendedOperation {
    fn new(command: Option<Command>, role: AppendKind) -> Self {
        Self {
            command,
            role,
            uses_ordinary_host_memory: false,
        }
    }

    fn of_sync(ze: &LevelZeroState, kind: CommandKind, role: AppendKind) -> Self {
        let command = || Command::new(Some(ze.regions.commands.of(kind)), Detail::None);
        Self::new(ze.records(Classes::SYNC).then(command), role)
    }
}

/// Hooks a call that appends an operation. A call for which `describe` gives `None` makes no sense,
/// and is left alone for the driver to refuse.
pub fn appends_operation<A: Appends>(
    hooks: &mut Hooks,
    describe: impl Fn(&A, &LevelZeroState, &List) -> Option<AppendedOperation> + Send + Sync + 'static,
) {
    let before = move |p: &mut A, call: &mut Call| {
        let list = call.ze.lists.get(p.list())?;
        let operation = describe(p, call.ze, &list)?;
        let target = Target::new(&call.ze.timer, list, p.waits())?;
        Some(begin(p, call, target, operation))
    };
    hooks.around(before, end);
}

/// Times the command that a call appends, if `class` is on.
pub fn times<A: Appends>(
    hooks: &mut Hooks,
    class: Classes,
    describe: impl Fn(&A, &LevelZeroState, &List) -> Option<Command> + Send + Sync + 'static,
) {
    times_as(hooks, class, AppendKind::Work, describe);
}

pub fn times_as<A: Appends>(
    hooks: &mut Hooks,
    class: Classes,
    role: AppendKind,
    describe: impl Fn(&A, &LevelZeroState, &List) -> Option<Command> + Send + Sync + 'static,
) {
    appends_operation(hooks, move |p, ze, list| {
        let command = match ze.records(class) {
            true => Some(describe(p, ze, list)?),
            false => None,
        };
        Some(AppendedOperation::new(command, role))
    });
}

type PendingAppend = (Append, Option<Submission>, ChangedWaits);

fn begin(
    p: &mut impl Appends,
    call: &mut Call,
    mut target: Target,
    operation: AppendedOperation,
) -> PendingAppend {
    let role = operation.role;
    let mut command = operation.command.filter(|_| role.is_operation());
    let reported = command.as_mut().filter(|_| call.report.is_some());
    let token = reported.and_then(|command| call.report_append(&target, command));
    let is_submitted = matches!(target.when, When::Now(_)) && role.is_operation();
    if operation.uses_ordinary_host_memory {
        target.note_ordinary_host_memory();
    }
    let mut waits = target.note_waits(match role {
        AppendKind::Barrier => Waiter::Barrier,
        _ => Waiter::Operation,
    });
    p.change_waits(&mut waits);
    let append = Append::begin(target, role, command, token, p.signal());
    (append, is_submitted.then(|| call.submit()), waits)
}

fn end(p: &mut impl Appends, call: &mut Call, (append, submission, _waits): PendingAppend) {
    match call.succeeded() {
        true => append.commit(*p.signal(), submission),
        false => append.cancel(),
    }
}

/// Hooks a call whose command only orders other work.
fn hook_ordering<A: Appends>(hooks: &mut Hooks, kind: CommandKind, role: AppendKind) {
    appends_operation::<A>(hooks, move |_, ze, _| {
        Some(AppendedOperation::of_sync(ze, kind, role))
    });
}

/// Hooks a call whose command may wait for anything, as a host function may.
fn hook_blocking<A: Appends>(hooks: &mut Hooks, kind: CommandKind) {
    let before = move |p: &mut A, call: &mut Call| {
        let ze = call.ze;
        let target = Target::new(&ze.timer, ze.lists.get(p.list())?, p.waits())?;
        target.note_unseen_wait();
        Some(begin(
            p,
            call,
            target,
            AppendedOperation::of_sync(ze, kind, AppendKind::Control),
        ))
    };
    hooks.around(before, end);
}

/// Whether `address` is in memory that the driver has not allocated, as far as that matters.
fn is_ordinary(ze: &LevelZeroState, list: &List, address: usize) -> bool {
    let kind = || driver::memory_kind(list.engine.device_context.context, address);
    let matters = ze.timer.reader.host_copies.matter() && address != 0;
    matters && matches!(kind(), Ok((ZE_MEMORY_TYPE_UNKNOWN, _)))
}

/// Points the program's query on the device at the substitutes of its events.
fn begin_query(
    p: &mut ze_command_list_append_query_kernel_timestamps_params_t<'static>,
    call: &mut Call,
) -> Option<(PendingAppend, Vec<ze_event_handle_t>)> {
    let (ze, list) = (call.ze, call.ze.lists.get(p.list())?);
    let addresses = [p.pdstptr.addr(), p.ppOffsets.addr()];
    let operation = AppendedOperation {
        uses_ordinary_host_memory: addresses.iter().any(|&it| is_ordinary(ze, &list, it)),
        ..AppendedOperation::of_sync(ze, CommandKind::TimestampQuery, AppendKind::Work)
    };
    let mut target = Target::new(&ze.timer, list, p.waits())?;
    // SAFETY: the call passes that count for this array.
    let mut events = unsafe { p.pphEvents.items(*p.pnumEvents) }.to_vec();
    if target.redirect_query(&mut events) {
        *p.pphEvents = events.as_mut_ptr();
    }
    let pending = begin(p, call, target, operation);
    Some((pending, events))
}
