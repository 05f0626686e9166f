//! Where commands run: a command queue, or the queue that an immediate list is.

use super::counter::ListCounter;
use super::job::{Job, JobKind, JobQueue};
use super::order::{OrderRule, QueueOrder};
use super::workers::Workers;
use super::{Batch, RunningCommands};
use crate::command::{Action, Command, Events};
use crate::context::Context;
use crate::driver::driver;
use crate::error::{Result, require};
use crate::event::{EventWrites, ListProperties, SignalMethod, SignallingCommand};
use crate::ffi::process::PerProcess;
use crate::handles::{Object, WithHandle};
use crate::latch::Latch;
use crate::lock::Lock;
use crate::notice;
use crate::topology::{Device, Engine};
use level_zero_sys::*;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

pub struct Queue {
    /// The queue's number in the log.
    pub number: u64,
    pub context: WithHandle<Context>,
    pub device: &'static Device,
    pub engine: Engine,
    pub flags: ze_command_queue_flags_t,
    pub mode: ze_command_queue_mode_t,
    pub priority: ze_command_queue_priority_t,
    workers: Arc<Workers>,
    order: Lock<QueueOrder>,
    counter: Lock<ListCounter>,
}

impl Object for Queue {
    type Handle = ze_command_queue_handle_t;

    fn check_owner(&self) -> Result {
        self.context.liveness.check("the command queue's context")
    }
}

impl JobQueue for Queue {
    fn number(&self) -> u64 {
        self.number
    }

    fn device(&self) -> &'static Device {
        self.device
    }

    fn tiles(&self) -> usize {
        if self.engine.ordinal == Engine::COMPUTE {
            self.device.tiles()
        } else {
            1
        }
    }

    fn dispatch(&self, job: Job) {
        self.workers.clone().push(job);
    }
}

pub struct Fence(pub Arc<Latch>);

impl Object for Fence {
    type Handle = ze_fence_handle_t;
}

/// A command or a marker that is being put on a queue.
struct QueueItem<'a> {
    kind: JobKind,
    rule: OrderRule,
    events: &'a Events,
    signal_method: SignalMethod,
    /// The list that holds the command, which is the queue itself if that is an immediate list.
    list: ListProperties,
    /// A further latch to open at the end.
    opens: Option<Arc<Latch>>,
}

impl Queue {
    pub fn in_order(&self) -> bool {
        self.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0
    }

    /// Submits a command of an immediate list. The latch opens when it is over.
    pub fn submit(self: &Arc<Self>, command: Command, on_cpu: bool) -> Arc<Latch> {
        let signal_method = match on_cpu {
            true => SignalMethod::Write,
            false => self.signal_method(&command.action),
        };
        let order = &mut *self.order.lock();
        self.submit_command(
            order,
            &Arc::new(command),
            signal_method,
            self.as_list(),
            None,
        )
    }

    /// Submits batches that run one after another, after all earlier work and before all later.
    /// The signal event's timestamps span them all.
    pub fn replay(
        self: &Arc<Self>,
        batches: &[Batch],
        events: Events,
        fence: Option<&Fence>,
    ) -> Arc<Latch> {
        let (mut first, mut last) = (Events::default(), Events::default());
        (first.waits, last.signal) = (events.waits, events.signal);
        let order = &mut *self.order.lock();
        let begin = self.enqueue(order, self.marker(&first));
        for batch in batches {
            self.submit_batch(order, batch);
            self.enqueue(order, self.marker(&Events::default()));
        }
        let end = QueueItem {
            kind: JobKind::Marker { since: Some(begin) },
            opens: fence.map(|fence| fence.0.clone()),
            ..self.marker(&last)
        };
        self.enqueue(order, end)
    }

    /// A latch that opens when everything submitted so far is over.
    pub fn drained(self: &Arc<Self>) -> Arc<Latch> {
        let order = &mut *self.order.lock();
        order.last().unwrap_or_else(|| {
            let none = Events::default();
            let observer = QueueItem {
                rule: OrderRule::OBSERVER,
                ..self.marker(&none)
            };
            self.enqueue(order, observer)
        })
    }

    /// Waits until everything submitted so far is over. The events of skipped barriers are then
    /// complete too.
    pub fn synchronize(self: &Arc<Self>, timeout: Duration) -> Result {
        let lag = self.counter.lock().lag();
        self.drained().wait(timeout)?;
        lag.iter().for_each(|latch| latch.open_from_host());
        Ok(())
    }

    /// Ends a call that submitted kind: in synchronous mode, only when the work is over.
    pub fn wait_if_synchronous(&self, done: &Latch) -> Result {
        if self.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS {
            done.wait(Duration::MAX)?;
        }
        Ok(())
    }

    fn as_list(&self) -> ListProperties {
        ListProperties {
            immediate: true,
            in_order: self.in_order(),
        }
    }

    fn signal_method(&self, action: &Action) -> SignalMethod {
        let compute = self.engine.ordinal == Engine::COMPUTE;
        match action {
            Action::Copy(copy) if compute && copy.extent == [0, 1, 1] => SignalMethod::Nothing,
            Action::Host(_) => SignalMethod::HostFunction,
            Action::QueryTimestamps(_) => SignalMethod::Kernel,
            _ if compute && action.is_operation() => SignalMethod::Kernel,
            _ => SignalMethod::Write,
        }
    }

    fn marker<'a>(&self, events: &'a Events) -> QueueItem<'a> {
        QueueItem {
            kind: JobKind::Marker { since: None },
            rule: OrderRule::BARRIER,
            events,
            signal_method: SignalMethod::Write,
            list: self.as_list(),
            opens: None,
        }
    }

    fn submit_batch(self: &Arc<Self>, order: &mut QueueOrder, batch: &Batch) {
        let unfinished = batch.unfinished.as_ref();
        if unfinished.is_some_and(|unfinished| unfinished.add(batch.commands.len())) {
            notice::misused("a command list is submitted while it still runs");
        }
        let list = ListProperties {
            immediate: false,
            in_order: batch.in_order,
        };
        for command in &batch.commands {
            let signal_method = self.signal_method(&command.action);
            self.submit_command(order, command, signal_method, list, unfinished.cloned());
        }
    }

    fn submit_command(
        self: &Arc<Self>,
        order: &mut QueueOrder,
        command: &Arc<Command>,
        signal_method: SignalMethod,
        list: ListProperties,
        unfinished: Option<RunningCommands>,
    ) -> Arc<Latch> {
        let queried = command.action.queried().iter();
        let item = QueueItem {
            kind: JobKind::Command {
                command: command.clone(),
                queried: queried.map(|event| event.storage()).collect(),
                unfinished,
            },
            rule: OrderRule::of(&command.action, list.in_order),
            events: &command.events,
            signal_method,
            list,
            opens: None,
        };
        let done = self.enqueue(order, item);
        if let Action::Reset(event) = &command.action {
            event.submit_reset(self.engine, &done);
        }
        done
    }

    fn enqueue(self: &Arc<Self>, order: &mut QueueOrder, mut item: QueueItem) -> Arc<Latch> {
        let done = Arc::<Latch>::default();
        let mut dependencies = order.place(item.rule, &done);
        self.add_dependencies(&item, &mut dependencies);
        let counter = self.advance_counter(&mut item);
        let submission = SignallingCommand {
            done: &done,
            signal_method: item.signal_method,
            list: item.list,
            queue: self.number,
            engine: self.engine,
        };
        let signal = item.events.signal.as_ref();
        let writes = signal.map_or_else(EventWrites::default, |event| {
            event.submit_signal(&submission)
        });
        let opens = [writes.opens_at_end, counter, item.opens, Some(done.clone())];
        Job {
            queue: self.clone(),
            kind: item.kind,
            dependencies: dependencies.into(),
            closes: writes.closes_at_start,
            opens: opens.into_iter().flatten().collect(),
        }
        .start();
        done
    }

    /// Adds what the item waits for besides the earlier commands of its queue.
    fn add_dependencies(&self, item: &QueueItem, dependencies: &mut Vec<Arc<Latch>>) {
        let (Events { waits, signal }, list) = (item.events, item.list);
        let named = waits.iter().chain(signal);
        dependencies.extend(named.filter_map(|event| event.last_reset(self.engine)));
        for event in waits {
            let needless = list.immediate
                && (event.is_known_complete() || list.in_order && event.points_into(self.number));
            if !needless {
                dependencies.push(event.storage());
            }
        }
        if let JobKind::Command { command, .. } = &item.kind {
            let queried = command.action.queried().iter();
            dependencies.extend(queried.filter_map(|event| event.query_dependency()));
            if let Action::AwaitSemaphores(latches) = &command.action {
                dependencies.extend_from_slice(latches);
            }
        }
    }

    /// Imitates the counter of an in-order immediate list on a release that lets it lag. Gives the
    /// latch that the item's write of the counter opens.
    fn advance_counter(&self, item: &mut QueueItem) -> Option<Arc<Latch>> {
        let ListProperties {
            immediate,
            in_order,
        } = item.list;
        if !(immediate && in_order && driver().settings.release.skips_needed_barriers()) {
            return None;
        }
        let mut counter = self.counter.lock();
        if let JobKind::Command { command, .. } = &item.kind
            && let Action::Barrier = command.action
            && let Some(next_write) = counter.lag()
            && ListCounter::skips(item.events, self.number)
        {
            item.signal_method = SignalMethod::SkippedBarrier(next_write);
        }
        counter.add(&item.signal_method, item.events)
    }
}

pub static QUEUES: PerProcess<Queues> = PerProcess::new(Queues::default);

/// All queues that exist or still have work.
#[derive(Default)]
pub struct Queues {
    all: Lock<Vec<Weak<Queue>>>,
    created: AtomicU64,
}

impl Queues {
    pub fn create(
        &self,
        context: WithHandle<Context>,
        device: &'static Device,
        desc: &ze_command_queue_desc_t,
    ) -> Result<Arc<Queue>> {
        let exists = Engine::GROUPS
            .get(desc.ordinal as usize)
            .is_some_and(|&engines| desc.index < engines);
        require(
            exists,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "no engine has that ordinal and index",
        )?;
        driver().faults.device_status()?;
        let queue = Arc::new(Queue {
            number: self.created.fetch_add(1, Relaxed),
            context,
            device,
            engine: Engine {
                device: device.index,
                ordinal: desc.ordinal,
                index: desc.index,
            },
            flags: desc.flags,
            mode: desc.mode,
            priority: desc.priority,
            workers: Arc::default(),
            order: Lock::default(),
            counter: Lock::default(),
        });
        let mut all = self.all.lock();
        all.retain(|queue| queue.strong_count() > 0);
        all.push(Arc::downgrade(&queue));
        Ok(queue)
    }

    /// Latches for all the work that is in flight on the chosen queues.
    pub fn in_flight(&self, chosen: impl Fn(&Queue) -> bool) -> Vec<Arc<Latch>> {
        let queues: Vec<_> = self.all.lock().iter().filter_map(Weak::upgrade).collect();
        let latches = queues
            .iter()
            .filter(|queue| chosen(queue))
            .map(Queue::drained);
        latches.filter(|latch| !latch.is_open()).collect()
    }
}
