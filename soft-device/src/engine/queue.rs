//! Where commands run: a command queue, or the queue that an immediate list is.

use super::counter::ListCounter;
use super::job::{Job, JobQueue, Work};
use super::order::{Order, Rank};
use super::workers::Workers;
use super::{Batch, Unfinished};
use crate::command::{Action, Command, Events};
use crate::context::Context;
use crate::driver::driver;
use crate::error::{Result, require};
use crate::event::{Means, Signaller, Submission, Writes};
use crate::ffi::process::PerProcess;
use crate::handles::{Named, Object};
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
    pub context: Named<Context>,
    pub device: &'static Device,
    pub engine: Engine,
    pub flags: ze_command_queue_flags_t,
    pub mode: ze_command_queue_mode_t,
    pub priority: ze_command_queue_priority_t,
    workers: Arc<Workers>,
    order: Lock<Order>,
    counter: Lock<ListCounter>,
}

impl Object for Queue {
    type Handle = ze_command_queue_handle_t;

    fn check_owner(&self) -> Result {
        self.context.life.check("the command queue's context")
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

/// What is put on a queue.
struct Entry<'a> {
    work: Work,
    rank: Rank,
    events: &'a Events,
    means: Means,
    /// The list that holds the command, which is the queue itself if that is an immediate list.
    list: Signaller,
    /// A further latch to open at the end.
    opens: Option<Arc<Latch>>,
}

impl Queue {
    pub fn in_order(&self) -> bool {
        self.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0
    }

    /// Submits a command of an immediate list. The latch opens when it is over.
    pub fn submit(self: &Arc<Self>, command: Command, on_cpu: bool) -> Arc<Latch> {
        let means = match on_cpu {
            true => Means::Write,
            false => self.means(&command.action),
        };
        let order = &mut *self.order.lock();
        self.submit_command(order, &Arc::new(command), means, self.as_list(), None)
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
        let begin = self.enqueue(order, self.mark(&first));
        for batch in batches {
            self.submit_batch(order, batch);
            self.enqueue(order, self.mark(&Events::default()));
        }
        let end = Entry {
            work: Work::Mark { since: Some(begin) },
            opens: fence.map(|fence| fence.0.clone()),
            ..self.mark(&last)
        };
        self.enqueue(order, end)
    }

    /// A latch that opens when everything submitted so far is over.
    pub fn drained(self: &Arc<Self>) -> Arc<Latch> {
        let order = &mut *self.order.lock();
        order.last().unwrap_or_else(|| {
            let none = Events::default();
            let watcher = Entry {
                rank: Rank::WATCHER,
                ..self.mark(&none)
            };
            self.enqueue(order, watcher)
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

    /// Ends a call that submitted work: in synchronous mode, only when the work is over.
    pub fn settle(&self, done: &Latch) -> Result {
        if self.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS {
            done.wait(Duration::MAX)?;
        }
        Ok(())
    }

    fn as_list(&self) -> Signaller {
        Signaller {
            immediate: true,
            in_order: self.in_order(),
        }
    }

    fn means(&self, action: &Action) -> Means {
        let compute = self.engine.ordinal == Engine::COMPUTE;
        match action {
            Action::Copy(copy) if compute && copy.extent == [0, 1, 1] => Means::Nothing,
            Action::Host(_) => Means::HostFunction,
            Action::QueryTimestamps(_) => Means::Kernel,
            _ if compute && action.is_operation() => Means::Kernel,
            _ => Means::Write,
        }
    }

    fn mark<'a>(&self, events: &'a Events) -> Entry<'a> {
        Entry {
            work: Work::Mark { since: None },
            rank: Rank::BARRIER,
            events,
            means: Means::Write,
            list: self.as_list(),
            opens: None,
        }
    }

    fn submit_batch(self: &Arc<Self>, order: &mut Order, batch: &Batch) {
        let unfinished = batch.unfinished.as_ref();
        if unfinished.is_some_and(|unfinished| unfinished.add(batch.commands.len())) {
            notice::misused("a command list is submitted while it still runs");
        }
        let list = Signaller {
            immediate: false,
            in_order: batch.in_order,
        };
        for command in &batch.commands {
            let means = self.means(&command.action);
            self.submit_command(order, command, means, list, unfinished.cloned());
        }
    }

    fn submit_command(
        self: &Arc<Self>,
        order: &mut Order,
        command: &Arc<Command>,
        means: Means,
        list: Signaller,
        unfinished: Option<Unfinished>,
    ) -> Arc<Latch> {
        let queried = command.action.queried().iter();
        let entry = Entry {
            work: Work::Command {
                command: command.clone(),
                queried: queried.map(|event| event.storage()).collect(),
                unfinished,
            },
            rank: Rank::of(&command.action, list.in_order),
            events: &command.events,
            means,
            list,
            opens: None,
        };
        let done = self.enqueue(order, entry);
        if let Action::Reset(event) = &command.action {
            event.submit_reset(self.engine, &done);
        }
        done
    }

    fn enqueue(self: &Arc<Self>, order: &mut Order, mut entry: Entry) -> Arc<Latch> {
        let done = Arc::<Latch>::default();
        let mut gates = order.place(entry.rank, &done);
        self.add_gates(&entry, &mut gates);
        let counter = self.advance_counter(&mut entry);
        let submission = Submission {
            done: &done,
            means: entry.means,
            list: entry.list,
            queue: self.number,
            engine: self.engine,
        };
        let signal = entry.events.signal.as_ref();
        let writes = signal.map_or_else(Writes::default, |event| event.submit_signal(&submission));
        let opens = [
            writes.opens_at_end,
            counter,
            entry.opens,
            Some(done.clone()),
        ];
        Job {
            queue: self.clone(),
            work: entry.work,
            gates: gates.into(),
            closes: writes.closes_at_start,
            opens: opens.into_iter().flatten().collect(),
        }
        .start();
        done
    }

    /// Adds what the entry waits for besides the earlier commands of its queue.
    fn add_gates(&self, entry: &Entry, gates: &mut Vec<Arc<Latch>>) {
        let (Events { waits, signal }, list) = (entry.events, entry.list);
        let named = waits.iter().chain(signal);
        gates.extend(named.filter_map(|event| event.last_reset(self.engine)));
        for event in waits {
            let needless = list.immediate
                && (event.is_known_complete() || list.in_order && event.points_into(self.number));
            if !needless {
                gates.push(event.storage());
            }
        }
        if let Work::Command { command, .. } = &entry.work {
            let queried = command.action.queried().iter();
            gates.extend(queried.filter_map(|event| event.query_gate()));
            if let Action::AwaitSemaphores(latches) = &command.action {
                gates.extend_from_slice(latches);
            }
        }
    }

    /// Plays the counter of an in-order immediate list on a release that lets it lag. Gives the
    /// latch that the entry's write of the counter opens.
    fn advance_counter(&self, entry: &mut Entry) -> Option<Arc<Latch>> {
        let Signaller {
            immediate,
            in_order,
        } = entry.list;
        if !(immediate && in_order && driver().settings.release.skips_needed_barriers()) {
            return None;
        }
        let mut counter = self.counter.lock();
        if let Work::Command { command, .. } = &entry.work
            && let Action::Barrier = command.action
            && let Some(next_write) = counter.lag()
            && ListCounter::skips(entry.events, self.number)
        {
            entry.means = Means::SkippedBarrier(next_write);
        }
        counter.add(&entry.means, entry.events)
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
        context: Named<Context>,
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
