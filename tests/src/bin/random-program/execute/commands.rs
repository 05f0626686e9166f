//! Appends commands. Each gets a kernel and memory of its own, so that none races with another.

use level_zero_sys::ze_kernel_timestamp_result_t;
use zescore_tests::US;
use zescore_tests::ze::{self, Events, Gpu, List, Memory};

use super::objects::Objects;
use crate::program::*;

impl Objects {
    pub fn append(&self, list: List, group: QueueGroup, command: &Command) {
        let gpu = self.gpu(group);
        let events = self.events_of(command.signal, &command.waits);
        let cell = |id| {
            let memory = gpu.host_memory(size_of::<ze_kernel_timestamp_result_t>());
            memory.write(ze_kernel_timestamp_result_t::default());
            self.target(id, gpu, memory)
        };
        match command.action {
            Action::Kernel(kernel) if command.mutable.is_some() => {
                list.launch(self.kernels.get(kernel.id), events)
            }
            Action::Kernel(kernel) => list.launch(self.create_kernel(gpu, kernel), events),
            Action::Count(id) => {
                let (kernel, count) = gpu.counter();
                self.kernels.insert(id, kernel);
                self.target(id, gpu, count);
                list.launch(kernel, events);
            }
            Action::Copy(id, direction) => {
                let (to, from) = self.ends(id, gpu, direction);
                list.copy(to, from, events);
            }
            Action::Fill(id) => list.fill(
                self.target(id, gpu, gpu.device_memory(id.bytes())),
                7,
                events,
            ),
            Action::WriteTimestamp(id) => list.write_timestamp(cell(id), events),
            Action::Query(id, event) => {
                list.query_timestamps(self.events.get(event), cell(id), events)
            }
            Action::Barrier => list.barrier(events),
            Action::Signal => list.signal_event(self.events.get(command.signal.unwrap())),
            Action::Wait => {
                list.wait_for(command.waits.iter().map(|&event| self.events.get(event)))
            }
            Action::Reset(event) => list.reset_event(self.events.get(event)),
        }
    }

    pub fn events_of(&self, signal: Option<EventId>, waits: &[EventId]) -> Events {
        let event = |&id| self.events.get(id);
        ze::after(waits.iter().map(event)).signalling(signal.as_ref().map(event))
    }

    pub fn create_kernel(&self, gpu: Gpu, kernel: Kernel) -> ze::Kernel {
        let created = gpu
            .kernel(kernel.id.kernel_name())
            .lasting(kernel.micros * US);
        self.kernels.insert(kernel.id, created);
        created
    }

    /// Where a copy goes, and where it comes from.
    fn ends(&self, id: CommandId, gpu: Gpu, direction: CopyDirection) -> (Memory, Memory) {
        let bytes = id.bytes();
        let to = match direction {
            CopyDirection::DeviceToHost => gpu.host_memory(bytes),
            _ => gpu.device_memory(bytes),
        };
        let from = match direction {
            CopyDirection::HeapToDevice => Memory::ordinary(bytes),
            CopyDirection::HostToDevice => self.source(id, gpu, gpu.host_memory(bytes)),
            _ => self.source(id, gpu, gpu.device_memory(bytes)),
        };
        (self.target(id, gpu, to), from)
    }
}
