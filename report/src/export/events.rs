//! The syntax of Chrome's trace events, one to a line.

use std::fmt::{self, Display, Write as _};
use std::io::{BufWriter, Write};

use zescore_journal::event::Number;

use super::error::ExportError;

type Result = std::result::Result<(), ExportError>;

/// A JSON string with its quotes. It holds nothing that a terminal would act on.
///
/// No more than that is escaped, since Perfetto shows a `\u` escape as it is.
pub struct JsonString(String);

impl JsonString {
    pub fn new(text: &str) -> Self {
        let mut quoted = String::new();
        for character in serde_json::Value::from(text).to_string().chars() {
            if character.is_control() {
                _ = write!(quoted, "\\u{:04x}", u32::from(character));
            } else {
                quoted.push(character);
            }
        }
        Self(quoted)
    }
}

impl Display for JsonString {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A number that JSON can hold.
#[derive(Clone, Copy)]
pub struct FiniteNumber(Number);

impl FiniteNumber {
    pub fn new(number: Number) -> Option<Self> {
        number.as_f64().is_finite().then_some(Self(number))
    }
}

impl From<u64> for FiniteNumber {
    fn from(number: u64) -> Self {
        Self(Number::Unsigned(number))
    }
}

impl Display for FiniteNumber {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Number::Signed(number) => number.fmt(f),
            Number::Unsigned(number) => number.fmt(f),
            Number::Real(_) => write!(f, "{:?}", self.0.as_f64()),
        }
    }
}

/// Nanoseconds, which are written as microseconds with three decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventTime(pub u64);

impl Display for EventTime {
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

impl Display for TrackId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, r#""pid":{},"tid":{}"#, self.process, self.track)
    }
}

/// Writes a trace file, event by event.
pub struct ChromeTraceWriter<'a> {
    out: BufWriter<&'a mut dyn Write>,
    separator: &'static str,
    flows: u64,
}

impl<'a> ChromeTraceWriter<'a> {
    pub fn begin(out: &'a mut dyn Write) -> std::result::Result<Self, ExportError> {
        let mut out = BufWriter::with_capacity(1 << 18, out);
        write!(out, r#"{{"traceEvents":["#).map_err(ExportError::Output)?;
        Ok(Self {
            out,
            separator: "\n",
            flows: 0,
        })
    }

    /// Ends the file. `facts` are the members of its `otherData`.
    pub fn end(mut self, facts: fmt::Arguments) -> Result {
        let written = writeln!(self.out, "\n],\"otherData\":{{{facts}}}}}");
        (written.and_then(|()| self.out.flush())).map_err(ExportError::Output)
    }

    pub fn name_process(&mut self, track_id: TrackId, name: &str) -> Result {
        self.name("process", track_id, name)
    }

    pub fn name_track(&mut self, track_id: TrackId, name: &str) -> Result {
        self.name("thread", track_id, name)
    }

    /// Writes a slice. `label` has its name and category, and `arguments` are the members of an
    /// object.
    pub fn slice(
        &mut self,
        track_id: TrackId,
        label: &str,
        (start, end): (EventTime, EventTime),
        arguments: impl Display,
    ) -> Result {
        let length = EventTime(end.0 - start.0);
        self.event(format_args!(
            r#""ph":"X",{track_id},"ts":{start},"dur":{length},{label},"args":{{{arguments}}}"#
        ))
    }

    /// Writes a flow between the slices that start on these tracks at these times.
    ///
    /// Perfetto binds each end to the slice that was begun last on its track, and pairs the two by
    /// id, name and category.
    pub fn flow(&mut self, from: (TrackId, EventTime), to: (TrackId, EventTime)) -> Result {
        self.flows += 1;
        let id = self.flows;
        for (phase, (track_id, time)) in [(r#""s""#, from), (r#""f","bp":"e""#, to)] {
            self.event(format_args!(
                r#""ph":{phase},{track_id},"ts":{time},"id":{id},"name":"submits","cat":"submission""#
            ))?;
        }
        Ok(())
    }

    /// Writes a counter's value. Viewers call the counter by its `name` followed by its `series`.
    pub fn counter(
        &mut self,
        track_id: TrackId,
        (name, series): (&JsonString, &JsonString),
        time: EventTime,
        value: FiniteNumber,
    ) -> Result {
        self.event(format_args!(
            r#""ph":"C",{track_id},"ts":{time},"name":{name},"args":{{{series}:{value}}}"#
        ))
    }

    /// Names a process or a track, and gives it a sort index. Viewers that ignore the index go by
    /// the ids, which have the same order.
    fn name(&mut self, kind: &str, track_id: TrackId, name: &str) -> Result {
        let (name, index) = (JsonString::new(name), track_id.track);
        self.event(format_args!(
            r#""ph":"M",{track_id},"name":"{kind}_name","args":{{"name":{name}}}"#
        ))?;
        self.event(format_args!(
            r#""ph":"M",{track_id},"name":"{kind}_sort_index","args":{{"sort_index":{index}}}"#
        ))
    }

    fn event(&mut self, members: fmt::Arguments) -> Result {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        write!(self.out, "{separator}{{{members}}}").map_err(ExportError::Output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text() {
        let name = "\"\\</script>=\0\n\u{1b}[2J\u{7f}\u{9b}\u{2028}\u{fffd}é🙂";
        let quoted = JsonString::new(name).to_string();
        assert_eq!(serde_json::from_str::<String>(&quoted).unwrap(), name);
        assert!(!quoted.contains(char::is_control) && quoted.contains('<'));
    }

    #[test]
    fn numbers_keep_their_digits() {
        assert_eq!(EventTime(86_400_000_000_007).to_string(), "86400000000.007");
        let real = |value| FiniteNumber::new(Number::real(value)).map(|number| number.to_string());
        assert_eq!(real(1e300).unwrap(), "1e300");
        assert_eq!([real(f64::NAN), real(f64::INFINITY)], [None, None]);
    }
}
