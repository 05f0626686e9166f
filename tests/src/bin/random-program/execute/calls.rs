//! Turns a step's call into calls of the API.

use std::time::Duration;

use level_zero_sys::*;
use zescore_tests::{ze, ze_try};

use super::objects::{Objects, QueueHandle};
use crate::program::*;

impl Objects {
    pub fn call(&self, call: &Call) {
        let append =
            |queue, command| self.append(self.list(queue), self.queues.get(queue).1, command);
        match *call {
            Call::CreateQueue(id, queue) => self
                .queues
                .insert(id, (self.create_queue(queue), queue.group)),
            Call::DestroyQueue(id) => self.queues.remove(id).unwrap().0.destroy(),
            Call::CreateEvent(id, event) => self.events.insert(id, self.create_event(event)),
            Call::DestroyEvent(id) => self.events.remove(id).unwrap().destroy(),
            Call::DestroyKernel(id) => self.kernels.remove(id).unwrap().destroy(),
            Call::Append(queue, ref command) => append(queue, command),
            Call::HandOver(queue, ref command) => {
                let event = self.events.get(command.signal.unwrap());
                // Intel's driver may make a copy on the host, and undoes a reset during that append.
                let resets_at_once = !matches!(command.action, Action::Copy(..));
                std::thread::scope(|scope| {
                    scope.spawn(move || {
                        event.wait();
                        if resets_at_once {
                            event.reset();
                        }
                    });
                    std::thread::yield_now();
                    append(queue, command);
                });
                if !resets_at_once {
                    event.reset();
                }
            }
            Call::Record(id, ref replayable) => self.record(id, replayable),
            Call::Duplicate(id, original) => self
                .replayables
                .insert(id, self.replayables.get(original).duplicate()),
            Call::Update(id, position, ref change) => self.update(id, position, change),
            Call::DestroyReplayable(id) => self.replayables.remove(id).unwrap().destroy(),
            Call::Replay(ref replay) => self.replay(replay),
            Call::HostSignal(event) => self.events.get(event).signal(),
            Call::HostReset(event) => self.events.get(event).reset(),
            Call::Wait(wait) => self.wait(wait),
            Call::QueryPending(event) => assert!(
                !self.events.get(event).is_signalled(),
                "{event:?} is signalled early"
            ),
            // The step's check does the reading.
            Call::Gate(_) | Call::Join | Call::ReadTimestamps(_) => {}
        }
    }

    fn wait(&self, wait: Wait) {
        match wait {
            Wait::Event(id, method) => {
                let event = self.events.get(id);
                match method {
                    WaitMethod::Block => event.wait(),
                    WaitMethod::QueryStatus => poll(|| event.is_signalled()),
                    WaitMethod::ZeroTimeout => {
                        poll(|| ze_try!(EventHostSynchronize(event.handle, 0)) == ZE_RESULT_SUCCESS)
                    }
                }
            }
            Wait::Fence(queue, method) => {
                let (QueueHandle::Queue(_, fence), _) = self.queues.get(queue) else {
                    panic!("{queue:?} has no fence");
                };
                match method {
                    WaitMethod::Block => fence.wait(),
                    WaitMethod::QueryStatus => poll(|| fence.is_signalled()),
                    WaitMethod::ZeroTimeout => {
                        poll(|| ze_try!(FenceHostSynchronize(fence.0, 0)) == ZE_RESULT_SUCCESS)
                    }
                }
            }
            Wait::Queue(queue) => match self.queues.get(queue).0 {
                QueueHandle::Immediate(list) => list.wait(),
                QueueHandle::Queue(queue, _) => queue.wait(),
            },
            Wait::Device(device) => {
                let device = self.device(device);
                ze!(DeviceSynchronize(device));
            }
            Wait::Memory(id) => poll(|| self.written(id).read::<u64>() != 0),
        }
    }
}

fn poll(is_over: impl Fn() -> bool) {
    while !is_over() {
        std::thread::sleep(Duration::from_micros(20));
    }
}
