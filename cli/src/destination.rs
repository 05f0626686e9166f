//! Where a report goes.

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zescore_report::text::Layout;

use crate::output::OutputFile;

pub enum Destination {
    Standard,
    File(PathBuf),
    Folder(PathBuf),
}

impl Destination {
    pub fn named(path: Option<&Path>) -> Self {
        let Some(path) = path.filter(|&path| path.as_os_str() != "-") else {
            return Self::Standard;
        };
        match path.is_dir() || path.as_os_str().as_bytes().ends_with(b"/") {
            true => Self::Folder(path.to_owned()),
            false => Self::File(path.to_owned()),
        }
    }

    /// The width of the terminal, unless `COLUMNS` names another, or the text goes elsewhere.
    pub fn layout(&self) -> Layout {
        let named = std::env::var("COLUMNS").ok().and_then(|it| it.parse().ok());
        let terminal = terminal_size::terminal_size_of(io::stdout())
            .filter(|_| matches!(self, Self::Standard));
        let width = named
            .filter(|&it| it > 0)
            .or(terminal.map(|(width, _)| width.0.into()));
        width.map_or_else(Layout::default, |width| Layout { width })
    }

    /// Writes `content`, and gives the path of its file, if it has one. In a folder the file is
    /// called `name`.
    pub fn write(
        &self,
        name: &str,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Option<PathBuf>> {
        let path = match self {
            Self::Standard => {
                return match buffered(io::stdout().lock(), content) {
                    // The reader has seen all that it wanted.
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(None),
                    result => result.map(|()| None).context("cannot print the report"),
                };
            }
            Self::File(path) => path.clone(),
            Self::Folder(folder) => {
                fs::create_dir_all(folder).with_context(|| format!("cannot make {folder:?}"))?;
                folder.join(name)
            }
        };
        let written = OutputFile::create(&path).and_then(|mut file| {
            buffered(&mut file, content)?;
            file.publish()
        });
        written.with_context(|| format!("cannot write {path:?}"))?;
        Ok(Some(path))
    }

    pub fn write_text(&self, name: &str, text: &str) -> Result<Option<PathBuf>> {
        self.write(name, |out| writeln!(out, "{text}"))
    }
}

fn buffered(
    out: impl Write,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    content(&mut out)?;
    out.flush()
}
