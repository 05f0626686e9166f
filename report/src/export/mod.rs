//! The trace as Chrome trace JSON, for Perfetto. `doc/user/export.md` has the format.

mod arguments;
mod call_starts;
mod error;
mod events;
mod process;
mod track_clock;

use std::io::Write;

use zescore_analysis::progress::Stage;
use zescore_analysis::read::Recording;

pub use error::ExportError;
use events::{ChromeTraceWriter, JsonString};

pub fn write(recording: &Recording, out: &mut dyn Write) -> Result<(), ExportError> {
    let mut events = ChromeTraceWriter::begin(out)?;
    let names = arguments::JsonNames::of(recording);
    let stage = Stage::begin("exporting processes", recording.processes.len());
    let mut first_track = 1;
    for (index, process) in recording.processes.iter().enumerate() {
        process::write(&mut events, recording, &names, index, first_track)?;
        first_track += process.locations.len();
        stage.advance();
    }
    // A date in nanoseconds has more digits than JavaScript's numbers.
    events.end(format_args!(
        r#""creator":{},"complete":{},"start date":"{}""#,
        JsonString::new(zescore_analysis::CREATOR),
        recording.is_complete(),
        recording.clock.start_date,
    ))
}
