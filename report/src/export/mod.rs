//! The trace for Perfetto, as Chrome's JSON or in Perfetto's own format. `doc/user/export.md`
//! describes both.

mod arguments;
mod call_starts;
mod chrome;
mod error;
mod format;
mod perfetto;
mod process;
mod track_clock;

use std::io::Write;

use zescore_analysis::names::ShortNames;
use zescore_analysis::progress::Stage;
use zescore_analysis::read::Recording;
use zescore_analysis::trace::Nanos;

use arguments::ExportNames;
pub use error::ExportError;
use format::{EventTime, ExportFormat};

pub struct Export<'a> {
    pub recording: &'a Recording,
    /// The indices of the processes to export.
    pub processes: Vec<usize>,
    /// Only what reaches into this time is exported.
    pub window: (Nanos, Nanos),
}

impl<'a> Export<'a> {
    /// Scripts read this format too, so it has the kernels' whole names.
    pub fn write_json(&self, out: &mut dyn Write) -> Result<(), ExportError> {
        self.write(&mut chrome::ChromeWriter::new(out), &ShortNames::default())
    }

    pub fn write_perfetto(
        &self,
        out: &mut dyn Write,
        names: &ShortNames<'a>,
    ) -> Result<(), ExportError> {
        self.write(&mut perfetto::PerfettoWriter::new(out), names)
    }

    fn write(
        &self,
        format: &mut dyn ExportFormat,
        names: &ShortNames<'a>,
    ) -> Result<(), ExportError> {
        let (recording, window) = (
            self.recording,
            EventTime(self.window.0)..=EventTime(self.window.1),
        );
        let names = ExportNames::of(recording, names);
        let stage = Stage::begin("exporting processes", self.processes.len());
        let mut first_track = 1;
        for &index in &self.processes {
            process::write(
                format,
                recording,
                &names,
                window.clone(),
                index,
                first_track,
            )?;
            first_track += recording.processes[index].locations.len();
            stage.advance();
        }
        format.end([
            ("creator", zescore_analysis::CREATOR.into()),
            ("complete", recording.is_complete().into()),
            // A date in nanoseconds has more digits than JavaScript's numbers.
            ("start date", recording.clock.start_date.to_string().into()),
        ])
    }
}
