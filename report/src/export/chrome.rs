//! Chrome's trace events in JSON, one to a line.

use std::fmt::{self, Display};
use std::io::{BufWriter, Write};

use zescore_journal::event::Number;

use super::error::ExportError;
use super::format::{EventTime, ExportFormat, Members, Result, Slice, TrackId, Value};

/// Shows a value as JSON.
struct Json<T>(T);

/// The string holds nothing that a terminal would act on. No more than that is escaped, since
/// Perfetto shows a `\u` escape as it is.
impl Display for Json<&str> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self
            .0
            .contains(|it: char| it.is_control() || it == '"' || it == '\\')
        {
            true => f.write_str(&crate::json::escaped(
                &serde_json::Value::from(self.0).to_string(),
                char::is_control,
            )),
            false => write!(f, "\"{}\"", self.0),
        }
    }
}

impl Display for Json<Number> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Number::Signed(number) => number.fmt(f),
            Number::Unsigned(number) => number.fmt(f),
            Number::Real(_) => write!(f, "{:?}", self.0.as_f64()),
        }
    }
}

impl Display for Json<TrackId> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, r#""pid":{},"tid":{}"#, self.0.process, self.0.track)
    }
}

impl Display for Json<&Members<'_>> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("{")?;
        for (index, (key, value)) in self.0.iter().enumerate() {
            write!(f, "{}{}:", if index > 0 { "," } else { "" }, Json(*key))?;
            match value {
                Value::Number(number) => Json(*number).fmt(f),
                Value::Text(text) => Json(*text).fmt(f),
                Value::Sizes([x, y, z]) => write!(f, "[{x},{y},{z}]"),
                Value::Object(members) => Json(members).fmt(f),
            }?;
        }
        f.write_str("}")
    }
}

pub struct ChromeWriter<'a> {
    out: BufWriter<&'a mut dyn Write>,
    /// What comes before the next event.
    separator: &'static str,
    flows: u64,
}

impl<'a> ChromeWriter<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self {
            out: BufWriter::with_capacity(1 << 18, out),
            separator: "{\"traceEvents\":[\n",
            flows: 0,
        }
    }

    /// Names a process or a track, and gives it a sort index. Viewers that ignore the index go by
    /// the ids, which have the same order.
    fn name(&mut self, kind: &str, track: TrackId, name: &str) -> Result {
        let (name, index, track) = (Json(name), track.track, Json(track));
        self.event(format_args!(
            r#""ph":"M",{track},"name":"{kind}_name","args":{{"name":{name}}}"#
        ))?;
        self.event(format_args!(
            r#""ph":"M",{track},"name":"{kind}_sort_index","args":{{"sort_index":{index}}}"#
        ))
    }

    /// Perfetto binds each end of a flow to the slice that was begun last on its track, and pairs
    /// the two by id, name and category.
    fn flow(&mut self, from: (TrackId, EventTime), to: (TrackId, EventTime)) -> Result {
        self.flows += 1;
        let id = self.flows;
        for (phase, (track, time)) in [(r#""s""#, from), (r#""f","bp":"e""#, to)] {
            let track = Json(track);
            self.event(format_args!(
                r#""ph":{phase},{track},"ts":{time},"id":{id},"name":"submits","cat":"submission""#
            ))?;
        }
        Ok(())
    }

    fn event(&mut self, members: fmt::Arguments) -> Result {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        write!(self.out, "{separator}{{{members}}}").map_err(ExportError::Output)
    }
}

impl ExportFormat for ChromeWriter<'_> {
    fn name_process(&mut self, process: TrackId, name: &str) -> Result {
        self.name("process", process, name)
    }

    fn name_track(&mut self, track: TrackId, name: &str) -> Result {
        self.name("thread", track, name)
    }

    fn slice(&mut self, slice: Slice) -> Result {
        let Slice {
            category, start, ..
        } = slice;
        let (track, name, arguments) =
            (Json(slice.track), Json(slice.name), Json(&slice.arguments));
        let length = EventTime(slice.end.0 - start.0);
        self.event(format_args!(r#""ph":"X",{track},"ts":{start},"dur":{length},"name":{name},"cat":"{category}","args":{arguments}"#))?;
        slice
            .source
            .map_or(Ok(()), |source| self.flow(source, (slice.track, start)))
    }

    fn counter(
        &mut self,
        track: TrackId,
        name_and_series: [&str; 2],
        time: EventTime,
        value: Number,
    ) -> Result {
        let (track, [name, series], value) = (Json(track), name_and_series.map(Json), Json(value));
        self.event(format_args!(
            r#""ph":"C",{track},"ts":{time},"name":{name},"args":{{{series}:{value}}}"#
        ))
    }

    fn end(&mut self, facts: [(&str, serde_json::Value); 3]) -> Result {
        let facts = serde_json::Value::from_iter(facts);
        let written = writeln!(self.out, "\n],\"otherData\":{facts}}}");
        (written.and_then(|()| self.out.flush())).map_err(ExportError::Output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text() {
        let name = "\"\\</script>=\0\n\u{1b}[2J\u{7f}\u{9b}\u{2028}\u{fffd}é🙂";
        let quoted = Json(name).to_string();
        assert_eq!(serde_json::from_str::<String>(&quoted).unwrap(), name);
        assert!(!quoted.contains(char::is_control) && quoted.contains('<'));
    }

    #[test]
    fn numbers_keep_their_digits() {
        assert_eq!(EventTime(86_400_000_000_007).to_string(), "86400000000.007");
        assert_eq!(Json(Number::real(1e300)).to_string(), "1e300");
    }
}
