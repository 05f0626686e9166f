//! A file in a profile, which is read where it lies in the tar archive.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

use super::damaged;

pub struct TarMember {
    pub name: String,
    pub size: u64,
    pub(super) start: u64,
    pub(super) archive: Rc<File>,
}

impl TarMember {
    pub fn read(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        if offset.saturating_add(length) > self.size {
            return Err(damaged(format!("{:?} is too short", self.name)));
        }
        let mut bytes = vec![0; length as usize];
        self.archive
            .read_exact_at(&mut bytes, self.start + offset)?;
        Ok(bytes)
    }

    /// The whole of a file that may be compressed with gzip.
    pub fn unpacked(&self) -> io::Result<Vec<u8>> {
        let bytes = self.read(0, self.size)?;
        if !bytes.starts_with(b"\x1f\x8b") {
            return Ok(bytes);
        }
        let mut unpacked = Vec::new();
        match MultiGzDecoder::new(&bytes[..]).read_to_end(&mut unpacked) {
            Ok(_) => Ok(unpacked),
            Err(cause) => Err(damaged(format!("{:?}: {cause}", self.name))),
        }
    }

    pub fn copy_to(&self, out: &mut dyn Write) -> io::Result<()> {
        const PIECE: u64 = 1 << 16;
        let mut offsets = (0..self.size).step_by(PIECE as usize);
        offsets.try_for_each(|at| out.write_all(&self.read(at, PIECE.min(self.size - at))?))
    }
}
