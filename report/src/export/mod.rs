//! The trace as Chrome trace JSON, for Perfetto. `doc/user/export.md` has the format.

mod arguments;
mod events;
mod failure;
mod process;
mod starts;
mod track;

use std::io::Write;

use zescore_analysis::progress::Stage;
use zescore_analysis::read::Recording;

use events::{Events, Text};
pub use failure::Failure;

pub fn write(recording: &Recording, out: &mut dyn Write) -> Result<(), Failure> {
    let mut events = Events::begin(out)?;
    let names = arguments::Names::of(recording);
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
        Text::new(zescore_analysis::CREATOR),
        recording.is_complete(),
        recording.clock.start_date,
    ))
}
