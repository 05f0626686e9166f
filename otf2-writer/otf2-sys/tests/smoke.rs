//! The declarations and the linked library agree well enough to write an archive.

use std::ffi::{CString, c_void};
use std::fs;
use std::ptr::null_mut;

use otf2_sys::*;

extern "C" fn always_flush(
    _: *mut c_void,
    _: OTF2_FileType,
    _: OTF2_LocationRef,
    _: *mut c_void,
    _: bool,
) -> OTF2_FlushType {
    OTF2_FLUSH
}

#[track_caller]
fn check(code: OTF2_ErrorCode) {
    assert_eq!(code, OTF2_SUCCESS);
}

#[test]
fn writes_an_archive() {
    let folder = tempfile::tempdir().unwrap();
    let path = CString::new(folder.path().to_str().unwrap()).unwrap();
    let callbacks = OTF2_FlushCallbacks {
        otf2_pre_flush: Some(always_flush),
        otf2_post_flush: None,
    };

    // SAFETY: the strings and callbacks outlive the archive, and no writer is used once closed.
    unsafe {
        let archive = OTF2_Archive_Open(
            path.as_ptr(),
            c"traces".as_ptr(),
            OTF2_FILEMODE_WRITE,
            OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
            OTF2_CHUNK_SIZE_DEFINITIONS_DEFAULT,
            OTF2_SUBSTRATE_POSIX,
            OTF2_COMPRESSION_NONE,
        );
        assert!(!archive.is_null());
        check(OTF2_Archive_SetFlushCallbacks(
            archive,
            &callbacks,
            null_mut(),
        ));
        check(OTF2_Archive_SetSerialCollectiveCallbacks(archive));

        check(OTF2_Archive_OpenEvtFiles(archive));
        let events = OTF2_Archive_GetEvtWriter(archive, 7);
        check(OTF2_EvtWriter_Enter(events, null_mut(), 1, 0));
        check(OTF2_EvtWriter_Leave(events, null_mut(), 2, 0));
        check(OTF2_Archive_CloseEvtWriter(archive, events));
        check(OTF2_Archive_CloseEvtFiles(archive));

        let definitions = OTF2_Archive_GetGlobalDefWriter(archive);
        check(OTF2_GlobalDefWriter_WriteString(
            definitions,
            0,
            c"smoke".as_ptr(),
        ));
        check(OTF2_Archive_Close(archive));
    }

    assert!(LIBRARY_VERSION >= (3, 0));
    assert!(folder.path().join("traces.otf2").is_file());
    assert!(folder.path().join("traces/7.evt").is_file());
    let definitions = fs::read(folder.path().join("traces.def")).unwrap();
    assert!(definitions.windows(5).any(|bytes| bytes == b"smoke"));
}
