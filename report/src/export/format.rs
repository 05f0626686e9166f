//! What both formats of an export are made of.

use std::fmt;

use zescore_journal::event::Number;

use super::error::ExportError;

pub type Result = std::result::Result<(), ExportError>;

/// Nanoseconds, which are shown as microseconds with three decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventTime(pub u64);

impl fmt::Display for EventTime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// The `pid` and the `tid` of a track, which is one line of the timeline.
#[derive(Clone, Copy)]
pub struct TrackId {
    pub process: usize,
    pub track: usize,
}

impl TrackId {
    /// Gives the first track of a process, which has the process's own id.
    pub fn master(process: usize) -> Self {
        let track = process;
        Self { process, track }
    }
}

/// A visit, or an operation.
pub struct Slice<'a> {
    pub track: TrackId,
    pub name: &'a str,
    pub category: &'static str,
    pub start: EventTime,
    pub end: EventTime,
    pub arguments: Members<'a>,
    /// The track and the start of the call that submitted the operation.
    pub source: Option<(TrackId, EventTime)>,
}

pub type Members<'a> = Vec<(&'a str, Value<'a>)>;

pub enum Value<'a> {
    /// The number is finite.
    Number(Number),
    Text(&'a str),
    Sizes([u32; 3]),
    Object(Members<'a>),
}

pub trait ExportFormat {
    fn name_process(&mut self, process: TrackId, name: &str) -> Result;

    fn name_track(&mut self, track: TrackId, name: &str) -> Result;

    /// Writes a slice. Those inside it have been written before, and none has the same start.
    fn slice(&mut self, slice: Slice) -> Result;

    /// Writes a finite value. Viewers call the counter by its `name` followed by its `series`.
    fn counter(
        &mut self,
        track: TrackId,
        name_and_series: [&str; 2],
        time: EventTime,
        value: Number,
    ) -> Result;

    /// Ends the file, with some facts about all of it.
    fn end(&mut self, facts: [(&str, serde_json::Value); 3]) -> Result;
}
