//! The errors of an export.

use std::io;

/// Why a trace could not be written.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("cannot read a journal: {0}")]
    Journal(#[from] io::Error),
    #[error("{0}")]
    Output(io::Error),
    #[error("cannot keep the calls' times in a temporary file (see TMPDIR): {0}")]
    Scratch(io::Error),
}
