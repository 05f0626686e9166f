//! Writes an archive as Score-P does, with libotf2 and nothing of zescore's.

use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr::null_mut;

use otf2_sys::*;
use serde::{Deserialize, Serialize};

/// Those of the profile `call-tree-test.cubex`.
pub const REGIONS: [&str; 4] = ["main", "bool", "b1", "b2"];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Event {
    Begin,
    End,
    Enter(u32),
    Leave(u32),
    /// One of each kind that OTF2 has, with zeros for fields.
    EveryKind,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub rank: u32,
    pub number: u32,
    pub pid: u32,
    pub events: Vec<(u64, Event)>,
}

/// What a reader has to add to a rank's times at their start and their end.
pub fn clock_offsets(rank: u32, ticks_per_second: u64) -> [i64; 2] {
    let offset = i64::from(rank) * ticks_per_second as i64;
    [offset, offset + offset / 100_000]
}

extern "C" fn flush(_: *mut c_void, _: u8, _: u64, _: *mut c_void, _: bool) -> OTF2_FlushType {
    OTF2_FLUSH
}

static FLUSH: OTF2_FlushCallbacks = OTF2_FlushCallbacks {
    otf2_pre_flush: Some(flush),
    otf2_post_flush: None,
};

/// `threads` are sorted by rank, and each rank's first is its master.
pub fn write(directory: &Path, ticks_per_second: u64, threads: &[Thread]) {
    let path = CString::new(directory.to_str().unwrap()).unwrap();
    let times = || threads.iter().flat_map(|t| &t.events).map(|event| event.0);
    let (start, end) = (times().min().unwrap(), times().max().unwrap());
    let ranks = threads.last().unwrap().rank + 1;
    let id = |thread: &Thread| u64::from(thread.number) << 32 | u64::from(thread.rank);
    let (mode, chunk) = (OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT);
    let (posix, plain) = (OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);

    // SAFETY: each handle is used while it is open, and all pointers come from borrows.
    unsafe {
        let name = c"traces".as_ptr();
        let archive = OTF2_Archive_Open(path.as_ptr(), name, mode, chunk, chunk, posix, plain);
        OTF2_Archive_SetFlushCallbacks(archive, &FLUSH, null_mut());
        OTF2_Archive_SetSerialCollectiveCallbacks(archive);
        OTF2_Archive_OpenEvtFiles(archive);
        OTF2_Archive_OpenDefFiles(archive);

        let out = OTF2_Archive_GetGlobalDefWriter(archive);
        let length = end - start + clock_offsets(ranks, ticks_per_second)[1] as u64;
        OTF2_GlobalDefWriter_WriteClockProperties(out, ticks_per_second, start, length, u64::MAX);
        let mut strings = 0..;
        let mut string = |text: &str| {
            let (id, text) = (strings.next().unwrap(), CString::new(text).unwrap());
            OTF2_GlobalDefWriter_WriteString(out, id, text.as_ptr());
            id
        };
        let (none, node) = (u32::MAX, string("host"));
        OTF2_GlobalDefWriter_WriteAttribute(out, 0, string("ProcessId"), node, OTF2_TYPE_UINT64);
        OTF2_GlobalDefWriter_WriteSystemTreeNode(out, 0, node, node, none);
        for (id, name) in (0..).zip(REGIONS.map(&mut string)) {
            let (role, by) = (OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_COMPILER);
            OTF2_GlobalDefWriter_WriteRegion(out, id, name, name, name, role, by, 0, none, 0, 0);
        }
        for rank in 0..ranks {
            let (name, kind) = (format!("MPI Rank {rank}"), OTF2_LOCATION_GROUP_TYPE_PROCESS);
            OTF2_GlobalDefWriter_WriteLocationGroup(out, rank, string(&name), kind, 0, none);
        }

        for thread in threads {
            let events = OTF2_Archive_GetEvtWriter(archive, id(thread));
            let mut count = 0;
            write_events(events, thread);
            OTF2_EvtWriter_GetNumberOfEvents(events, &mut count);
            OTF2_Archive_CloseEvtWriter(archive, events);

            let local = OTF2_Archive_GetDefWriter(archive, id(thread));
            let [first, last] = clock_offsets(thread.rank, ticks_per_second);
            OTF2_DefWriter_WriteClockOffset(local, start, first, 0.0);
            OTF2_DefWriter_WriteClockOffset(local, end, last, 0.0);
            OTF2_Archive_CloseDefWriter(archive, local);

            let name = string(&format!("Thread {}", thread.number));
            let kind = OTF2_LOCATION_TYPE_CPU_THREAD;
            OTF2_GlobalDefWriter_WriteLocation(out, id(thread), name, kind, count, thread.rank);
        }
        assert_eq!(OTF2_Archive_Close(archive), OTF2_SUCCESS);
    }
}

/// # Safety
/// `out` is open.
unsafe fn write_events(out: *mut OTF2_EvtWriter, thread: &Thread) {
    // SAFETY: the caller's promise. Zeros are valid fields, and stand for empty arrays.
    unsafe {
        let list = OTF2_AttributeList_New();
        for &(time, event) in &thread.events {
            macro_rules! zeros {
                ($kind:ident, $set:ident, $write:ident, ($($field:ident: $type:ty),*)) => {
                    OTF2_AttributeList_AddUint64(list, 0, time);
                    let code = $write(out, list, time, $(std::mem::zeroed::<$type>()),*);
                    assert_eq!(code, OTF2_SUCCESS, stringify!($kind));
                };
            }
            match event {
                Event::Begin => {
                    OTF2_AttributeList_AddUint64(list, 0, thread.pid.into());
                    OTF2_EvtWriter_ProgramBegin(out, list, time, 0, 0, null_mut());
                }
                Event::End => _ = OTF2_EvtWriter_ProgramEnd(out, list, time, 0),
                Event::Enter(region) => _ = OTF2_EvtWriter_Enter(out, list, time, region),
                Event::Leave(region) => _ = OTF2_EvtWriter_Leave(out, list, time, region),
                Event::EveryKind => {
                    for_each_event!(zeros);
                }
            }
        }
        OTF2_AttributeList_Delete(list);
    }
}
