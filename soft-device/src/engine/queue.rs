//! Where commands run: a command queue, or the queue that an immediate list is.

use super::Latch;
use super::job::{Job, Work};
use super::order::{Order, Rank};
use super::workers::Workers;
use crate::command::{Action, Command, Events};
use crate::context::Context;
use crate::driver::driver;
use crate::error::{Result, require};
use crate::handles::{Named, Object};
use crate::lock::Lock;
use crate::program::Launch;
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// A place in a device's queue groups, which several queues may share.
#[derive(Clone, Copy, PartialEq)]
pub struct Engine {
    device: usize,
    pub ordinal: u32,
    pub index: u32,
}

impl Engine {
    pub const COMPUTE: u32 = 0;
    pub const COPY: u32 = 1;
    /// The number of engines in each group.
    pub const GROUPS: [u32; 2] = [4, 4];
}

pub struct Queue {
    /// The queue's number in the log.
    pub number: u64,
    pub context: Named<Context>,
    pub device: &'static Device,
    pub engine: Engine,
    pub flags: ze_command_queue_flags_t,
    pub mode: ze_command_queue_mode_t,
    pub priority: ze_command_queue_priority_t,
    pub(super) workers: Arc<Workers>,
    order: Lock<Order>,
}

impl Object for Queue {
    type Handle = ze_command_queue_handle_t;

    fn check_owner(&self) -> Result {
        self.context.life.check("the command queue's context")
    }
}

pub struct Fence(pub Arc<Latch>);

impl Object for Fence {
    type Handle = ze_fence_handle_t;
}

/// Recorded commands that are submitted together.
#[derive(Clone)]
pub struct Batch {
    pub commands: Vec<Arc<Command>>,
    pub in_order: bool,
}

impl Batch {
    /// Fails if a command has become unfit to run since it was recorded.
    pub fn check(&self) -> Result {
        self.commands.iter().try_for_each(|command| {
            command
                .action
                .launches()
                .iter()
                .try_for_each(Launch::check)?;
            command
                .all_events()
                .try_for_each(|event| event.check_owner())
        })
    }
}

impl Queue {
    pub fn in_order(&self) -> bool {
        self.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0
    }

    /// The number of tiles that share each operation.
    pub fn tiles(&self) -> usize {
        if self.engine.ordinal == Engine::COMPUTE {
            self.device.tiles()
        } else {
            1
        }
    }

    /// Submits a command of an immediate list. The latch opens when it is over.
    pub fn submit(self: &Arc<Self>, command: Command) -> Arc<Latch> {
        let in_order = self.in_order();
        self.submit_command(
            &mut self.order.lock(),
            &Arc::new(command),
            in_order,
            in_order,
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
        let order = &mut *self.order.lock();
        let mark = |order: &mut Order, since, events: &Events, fence| {
            self.enqueue(
                order,
                Rank::BARRIER,
                Work::Mark { since },
                events,
                self.in_order(),
                fence,
            )
        };
        let Events { waits, signal } = events;
        let begin = mark(
            order,
            None,
            &Events {
                waits,
                signal: None,
            },
            None,
        );
        for batch in batches {
            for command in &batch.commands {
                self.submit_command(order, command, batch.in_order, false);
            }
            mark(order, None, &Events::default(), None);
        }
        mark(
            order,
            Some(begin),
            &Events {
                waits: Vec::new(),
                signal,
            },
            fence,
        )
    }

    /// A latch that opens when everything submitted so far is over.
    pub fn drained(self: &Arc<Self>) -> Arc<Latch> {
        let order = &mut *self.order.lock();
        order.last().unwrap_or_else(|| {
            self.enqueue(
                order,
                Rank::WATCHER,
                Work::Mark { since: None },
                &Events::default(),
                false,
                None,
            )
        })
    }

    /// Ends a call that submitted work: in synchronous mode, only when the work is over.
    pub fn settle(&self, done: &Latch) -> Result {
        if self.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS {
            done.wait(Duration::MAX)?;
        }
        Ok(())
    }

    fn submit_command(
        self: &Arc<Self>,
        order: &mut Order,
        command: &Arc<Command>,
        in_order: bool,
        may_convert: bool,
    ) -> Arc<Latch> {
        let queried = match &command.action {
            Action::QueryTimestamps(queries) => {
                queries.iter().map(|(event, _)| event.latch()).collect()
            }
            _ => Vec::new(),
        };
        let work = Work::Command {
            command: command.clone(),
            queried,
        };
        let rank = Rank::of(&command.action, in_order);
        let done = self.enqueue(order, rank, work, &command.events, may_convert, None);
        if let Action::Reset(event) = &command.action {
            event.submit_reset(self.engine, &done);
        }
        done
    }

    /// `may_convert` says whether a plain signal event turns counter-based.
    fn enqueue(
        self: &Arc<Self>,
        order: &mut Order,
        rank: Rank,
        work: Work,
        events: &Events,
        may_convert: bool,
        fence: Option<&Fence>,
    ) -> Arc<Latch> {
        let done = Arc::<Latch>::default();
        let mut gates = order.place(rank, &done);
        let named = events.waits.iter().chain(&events.signal);
        gates.extend(named.filter_map(|event| event.last_reset(self.engine)));
        gates.extend(events.waits.iter().map(|event| event.latch()));
        if let Work::Command { command, .. } = &work
            && let Action::AwaitSemaphores(latches) = &command.action
        {
            gates.extend_from_slice(latches);
        }

        let event = events
            .signal
            .as_ref()
            .and_then(|event| event.submit_signal(&done, may_convert));
        let fence = fence.map(|fence| fence.0.clone());
        let opens = event
            .into_iter()
            .chain(fence)
            .chain([done.clone()])
            .collect();
        Job {
            queue: self.clone(),
            work,
            gates: gates.into(),
            opens,
        }
        .start();
        done
    }
}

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
