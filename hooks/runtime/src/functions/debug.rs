//! The debug information of an executable or a library.

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;
use object::Object;

/// A compilation unit is parsed when it is first needed.
pub struct DebugInformation(addr2line::Loader);

/// A function, and a place in its source.
#[derive(Default)]
pub struct Frame {
    pub name: Option<String>,
    pub file: Option<String>,
    pub line: u32,
}

impl DebugInformation {
    /// Gives `None` for a file without lines, and reads no more than its headers then.
    pub fn open(path: &Path) -> Option<Self> {
        // SAFETY: the process has this file mapped already, so it had better not change.
        let file = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        object::File::parse(&*file)
            .ok()?
            .section_by_name(".debug_line")?;
        addr2line::Loader::new(path).ok().map(Self)
    }

    /// The functions that are inlined at `address`, innermost first, and last the one that holds it.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let Ok(mut frames) = self.0.find_frames(address) else {
            return Vec::new();
        };
        let frames = std::iter::from_fn(|| frames.next().ok().flatten());
        let describe = |frame: addr2line::Frame<_>| Frame {
            name: frame
                .function
                .and_then(|function| Some(function.raw_name().ok()?.into_owned())),
            file: frame
                .location
                .as_ref()
                .and_then(|location| Some(location.file?.to_owned())),
            line: frame
                .location
                .and_then(|location| location.line)
                .unwrap_or(0),
        };
        frames.map(describe).collect()
    }
}
