//! Turns a step's call into calls of the API.

use std::time::Duration;

use level_zero_sys::*;
use zescore_tests::{ze, ze_try};

use super::objects::{Channel, Objects};
use crate::plan::*;

impl Objects {
    pub fn call(&self, call: &Call) {
        let append = |lane, command| self.append(self.list(lane), self.lanes.get(lane).1, command);
        match *call {
            Call::CreateLane(id, lane) => {
                self.lanes.insert(id, (self.create_lane(lane), lane.site))
            }
            Call::DestroyLane(id) => self.lanes.remove(id).unwrap().0.destroy(),
            Call::CreateEvent(id, event) => self.events.insert(id, self.create_event(event)),
            Call::DestroyEvent(id) => self.events.remove(id).unwrap().destroy(),
            Call::DestroyKernel(id) => self.kernels.remove(id).unwrap().destroy(),
            Call::Append(lane, ref command) => append(lane, command),
            Call::HandOver(lane, ref command) => std::thread::scope(|scope| {
                let event = self.events.get(command.signal.unwrap());
                scope.spawn(move || {
                    event.wait();
                    event.reset();
                });
                std::thread::yield_now();
                append(lane, command);
            }),
            Call::Record(id, ref script) => self.record(id, script),
            Call::Duplicate(id, original) => self
                .scripts
                .insert(id, self.scripts.get(original).duplicate()),
            Call::Update(id, position, ref change) => self.update(id, position, change),
            Call::DestroyScript(id) => self.scripts.remove(id).unwrap().destroy(),
            Call::Replay(ref replay) => self.replay(replay),
            Call::HostSignal(event) => self.events.get(event).signal(),
            Call::HostReset(event) => self.events.get(event).reset(),
            Call::Wait(wait) => self.wait(wait),
            Call::Peek(event) => assert!(
                !self.events.get(event).is_signalled(),
                "{event:?} is signalled early"
            ),
            // The step's check does the reading.
            Call::Gate(_) | Call::Join | Call::ReadTimestamps(_) => {}
        }
    }

    fn wait(&self, wait: Wait) {
        match wait {
            Wait::Event(id, manner) => {
                let event = self.events.get(id);
                match manner {
                    Manner::Block => event.wait(),
                    Manner::QueryStatus => poll(|| event.is_signalled()),
                    Manner::ZeroTimeout => {
                        poll(|| ze_try!(EventHostSynchronize(event.handle, 0)) == ZE_RESULT_SUCCESS)
                    }
                }
            }
            Wait::Fence(lane, manner) => {
                let (Channel::Queue(_, fence), _) = self.lanes.get(lane) else {
                    panic!("{lane:?} has no fence");
                };
                match manner {
                    Manner::Block => fence.wait(),
                    Manner::QueryStatus => poll(|| fence.is_signalled()),
                    Manner::ZeroTimeout => {
                        poll(|| ze_try!(FenceHostSynchronize(fence.0, 0)) == ZE_RESULT_SUCCESS)
                    }
                }
            }
            Wait::Lane(lane) => match self.lanes.get(lane).0 {
                Channel::Immediate(list) => list.wait(),
                Channel::Queue(queue, _) => queue.wait(),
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
