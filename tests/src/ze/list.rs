//! Command lists, and the graphs that are captured from them.

use std::ffi::c_void;
use std::ptr::{from_ref, null};

use level_zero_sys::*;

use super::{Event, Events, FOREVER, Gpu, Kernel, Memory, after, group_count};
use crate::{ze, ze_append, ze_get};

/// How and where a list runs its commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    pub in_order: bool,
    pub copy_only: bool,
}

pub const IN_ORDER: Style = Style::new(true, false);
pub const OUT_OF_ORDER: Style = Style::new(false, false);
pub const COPY_IN_ORDER: Style = Style::new(true, true);
pub const COPY_OUT_OF_ORDER: Style = Style::new(false, true);

impl Style {
    pub const ALL: [Self; 4] = [IN_ORDER, OUT_OF_ORDER, COPY_IN_ORDER, COPY_OUT_OF_ORDER];

    const fn new(in_order: bool, copy_only: bool) -> Self {
        Self {
            in_order,
            copy_only,
        }
    }

    pub(super) fn queue_desc(
        self,
        index: u32,
        mode: ze_command_queue_mode_t,
    ) -> ze_command_queue_desc_t {
        ze_command_queue_desc_t {
            stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: self.copy_only.into(),
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER * u32::from(self.in_order),
            index,
            mode,
            ..Default::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List(pub ze_command_list_handle_t);

/// An instance of a captured graph.
#[derive(Clone, Copy, Debug)]
pub struct Graph(pub ze_executable_graph_handle_t);

impl Graph {
    pub fn instantiate(graph: ze_graph_handle_t) -> Self {
        Self(ze_get!(GraphInstantiateExt(graph, null())))
    }
}

impl Gpu {
    pub fn immediate(self, style: Style) -> List {
        self.immediate_on_engine(style, 0)
    }

    pub fn immediate_on_engine(self, style: Style, index: u32) -> List {
        self.immediate_in_mode(style, index, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS)
    }

    /// An immediate list whose appends return when their work is done.
    pub fn synchronous(self, style: Style) -> List {
        self.immediate_in_mode(style, 0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)
    }

    pub fn regular(self, style: Style) -> List {
        self.regular_with(style, 0, null())
    }

    pub fn cloneable(self, style: Style) -> List {
        self.regular_with(style, ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE, null())
    }

    pub fn mutable(self, style: Style) -> List {
        let mutable = ze_mutable_command_list_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC,
            ..Default::default()
        };
        self.regular_with(style, 0, from_ref(&mutable).cast())
    }

    fn immediate_in_mode(self, style: Style, index: u32, mode: ze_command_queue_mode_t) -> List {
        let (context, device, desc) = (self.context, self.device, style.queue_desc(index, mode));
        List(ze_get!(CommandListCreateImmediate(context, device, &desc)))
    }

    fn regular_with(self, style: Style, flags: u32, extension: *const c_void) -> List {
        let desc = ze_command_list_desc_t {
            stype: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
            pNext: extension,
            commandQueueGroupOrdinal: style.copy_only.into(),
            flags: flags | (ZE_COMMAND_LIST_FLAG_IN_ORDER * u32::from(style.in_order)),
        };
        List(ze_get!(CommandListCreate(self.context, self.device, &desc)))
    }
}

/// The calls that append a command.
impl List {
    pub fn launch(self, kernel: Kernel, events: impl Into<Events>) {
        self.launch_groups(kernel, [1, 1, 1], events);
    }

    pub fn launch_groups(self, kernel: Kernel, groups: [u32; 3], events: impl Into<Events>) {
        let (kernel, groups) = (kernel.handle, group_count(groups));
        ze_append!(
            CommandListAppendLaunchKernel(self.0, kernel, &groups),
            events
        );
    }

    /// Copies all of `from`.
    pub fn copy(self, to: Memory, from: Memory, events: impl Into<Events>) {
        let (to, bytes, from) = (to.address(), from.bytes, from.address());
        ze_append!(CommandListAppendMemoryCopy(self.0, to, from, bytes), events);
    }

    pub fn fill(self, memory: Memory, byte: u8, events: impl Into<Events>) {
        let (to, byte, bytes) = (memory.address(), from_ref(&byte).cast(), memory.bytes);
        ze_append!(
            CommandListAppendMemoryFill(self.0, to, byte, 1, bytes),
            events
        );
    }

    pub fn barrier(self, events: impl Into<Events>) {
        ze_append!(CommandListAppendBarrier(self.0), events);
    }

    pub fn write_timestamp(self, to: Memory, events: impl Into<Events>) {
        let to = to.address().cast();
        ze_append!(CommandListAppendWriteGlobalTimestamp(self.0, to), events);
    }

    /// Has the device write the `ze_kernel_timestamp_result_t` of an event.
    pub fn query_timestamps(self, mut of: Event, to: Memory, events: impl Into<Events>) {
        let (of, to) = (&mut of.handle, to.address());
        ze_append!(
            CommandListAppendQueryKernelTimestamps(self.0, 1, of, to, null()),
            events
        );
    }

    pub fn signal_event(self, event: Event) {
        ze!(CommandListAppendSignalEvent(self.0, event.handle));
    }

    pub fn reset_event(self, event: Event) {
        ze!(CommandListAppendEventReset(self.0, event.handle));
    }

    pub fn wait_for(self, events: impl IntoIterator<Item = Event>) {
        let mut events = after(events);
        let (_, count, waits) = events.parameters();
        ze!(CommandListAppendWaitOnEvents(self.0, count, waits));
    }

    /// Runs regular lists on this immediate one.
    pub fn append_lists(self, lists: &[Self], events: impl Into<Events>) {
        let mut lists: Vec<_> = lists.iter().map(|list| list.0).collect();
        let (count, lists) = (lists.len() as u32, lists.as_mut_ptr());
        ze_append!(
            CommandListImmediateAppendCommandListsExp(self.0, count, lists),
            events
        );
    }

    pub fn append_graph(self, graph: Graph, events: impl Into<Events>) {
        ze_append!(CommandListAppendGraphExt(self.0, graph.0, null()), events);
    }
}

/// The calls that update a mutable list.
impl List {
    /// The flags of a command whose kernel will be replaced.
    pub const NEW_KERNEL: ze_mutable_command_exp_flags_t =
        ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION
            | ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS
            | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT
            | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE;

    /// Gives a replaced kernel its length and a shape of one item, since it inherits neither.
    pub fn update_launch(self, command: u64, nanoseconds: u64) {
        let argument = ze_mutable_kernel_argument_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_MUTABLE_KERNEL_ARGUMENT_EXP_DESC,
            pNext: null(),
            commandId: command,
            argIndex: 0,
            argSize: size_of::<u64>(),
            pArgValue: from_ref(&nanoseconds).cast(),
        };
        let size = ze_mutable_group_size_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC,
            pNext: from_ref(&argument).cast(),
            commandId: command,
            groupSizeX: 1,
            groupSizeY: 1,
            groupSizeZ: 1,
        };
        let count = ze_mutable_group_count_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC,
            pNext: from_ref(&size).cast(),
            commandId: command,
            pGroupCount: &group_count([1, 1, 1]),
        };
        let updates = ze_mutable_commands_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_MUTABLE_COMMANDS_EXP_DESC,
            pNext: from_ref(&count).cast(),
            flags: 0,
        };
        ze!(CommandListUpdateMutableCommandsExp(self.0, &updates));
    }
}

/// The calls that capture, wait for, close, clone, reset and destroy a list.
impl List {
    /// Makes a graph of what `append` appends to this immediate list, and to those that join it.
    pub fn capture(self, append: impl FnOnce()) -> Graph {
        Graph::instantiate(self.capture_graph(append))
    }

    /// Does the same, but makes no instance.
    pub fn capture_graph(self, append: impl FnOnce()) -> ze_graph_handle_t {
        ze!(CommandListBeginGraphCaptureExt(self.0, null()));
        append();
        ze_get!(CommandListEndGraphCaptureExt(self.0, null()))
    }

    /// Waits for an immediate list.
    pub fn wait(self) {
        ze!(CommandListHostSynchronize(self.0, FOREVER));
    }

    pub fn close(self) -> Self {
        ze!(CommandListClose(self.0));
        self
    }

    /// A clone of a closed, cloneable list.
    pub fn duplicate(self) -> Self {
        Self(ze_get!(CommandListCreateCloneExp(self.0)))
    }

    pub fn reset(self) {
        ze!(CommandListReset(self.0));
    }

    pub fn destroy(self) {
        ze!(CommandListDestroy(self.0));
    }
}
