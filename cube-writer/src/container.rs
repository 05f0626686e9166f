//! The tar file that a profile is, in the dialect that Cube reads.

use std::io::{self, Seek, Write};

const BLOCK: usize = 512;
/// The smallest size that does not fit the 11 octal digits of a header.
const LARGE: u64 = 8 << 30;

pub struct TarWriter<W: Write> {
    tar: tar::Builder<W>,
    date: u64,
}

impl<W: Write + Seek> TarWriter<W> {
    pub fn new(out: W, date: u64) -> Self {
        let tar = tar::Builder::new(out);
        Self { tar, date }
    }

    /// Adds a small file.
    pub fn add(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut header = self.header();
        let mut entry = self.tar.append_writer(&mut header, name)?;
        write(&mut entry)?;
        entry.finish()
    }

    /// Adds a file that may be large, and in which `write` may leave holes.
    pub fn add_sized(
        &mut self,
        name: &str,
        size: u64,
        write: impl FnOnce(&mut W) -> io::Result<()>,
    ) -> io::Result<()> {
        // Cube does not know the binary sizes of GNU's tar, and would find no file after this one.
        if size >= LARGE {
            let digits = size.to_string();
            self.tar
                .append_pax_extensions([("size", digits.as_bytes())])?;
        }
        let mut header = self.header();
        header.set_size(size);
        self.tar.append_data(&mut header, name, io::empty())?;
        let out = self.tar.get_mut();
        write(out)?;
        out.write_all(&[0; BLOCK][..size.wrapping_neg() as usize % BLOCK])
    }

    pub fn finish(self) -> io::Result<()> {
        self.tar.into_inner()?.flush()
    }

    fn header(&self) -> tar::Header {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(self.date);
        header
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_file_has_its_size_in_an_extended_header() {
        let start = |size| {
            let mut out = io::Cursor::new(Vec::new());
            let mut container = TarWriter::new(&mut out, 0);
            container.add_sized("0.data", size, |_| Ok(())).unwrap();
            container.finish().unwrap();
            let bytes = out.into_inner();
            let kind = tar::Header::from_byte_slice(&bytes[..512]).entry_type();
            (kind, bytes[512..].starts_with(b"19 size=8589934592\n"))
        };
        assert_eq!(start(LARGE - 1), (tar::EntryType::Regular, false));
        assert_eq!(start(LARGE), (tar::EntryType::XHeader, true));
    }
}
