//! The syntax of Chrome's trace events, one to a line.

use std::fmt::{self, Display, Write as _};
use std::io::{BufWriter, Write};

use zescore_journal::event::Number;

use super::failure::Failure;

type Result = std::result::Result<(), Failure>;

/// A JSON string with its quotes. It holds nothing that a terminal would act on.
///
/// No more than that is escaped, since Perfetto shows a `\u` escape as it is.
pub struct Text(String);

impl Text {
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

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A number that JSON can hold.
#[derive(Clone, Copy)]
pub struct Finite(Number);

impl Finite {
    pub fn new(number: Number) -> Option<Self> {
        number.as_f64().is_finite().then_some(Self(number))
    }
}

impl From<u64> for Finite {
    fn from(number: u64) -> Self {
        Self(Number::Unsigned(number))
    }
}

impl Display for Finite {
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
pub struct Nanos(pub u64);

impl Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// One line of the timeline.
#[derive(Clone, Copy)]
pub struct Place {
    pub process: usize,
    pub track: usize,
}

impl Place {
    /// The first line of a process, which has the process's own id.
    pub fn master(process: usize) -> Self {
        let track = process;
        Self { process, track }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, r#""pid":{},"tid":{}"#, self.process, self.track)
    }
}

pub struct Events<'a> {
    out: BufWriter<&'a mut dyn Write>,
    separator: &'static str,
    flows: u64,
}

impl<'a> Events<'a> {
    pub fn begin(out: &'a mut dyn Write) -> std::result::Result<Self, Failure> {
        let mut out = BufWriter::with_capacity(1 << 18, out);
        write!(out, r#"{{"traceEvents":["#).map_err(Failure::Output)?;
        Ok(Self {
            out,
            separator: "\n",
            flows: 0,
        })
    }

    /// `facts` are the members of an object.
    pub fn end(mut self, facts: fmt::Arguments) -> Result {
        let written = writeln!(self.out, "\n],\"otherData\":{{{facts}}}}}");
        (written.and_then(|()| self.out.flush())).map_err(Failure::Output)
    }

    pub fn name_process(&mut self, place: Place, name: &str) -> Result {
        self.name("process", place, name)
    }

    pub fn name_track(&mut self, place: Place, name: &str) -> Result {
        self.name("thread", place, name)
    }

    /// `label` has the name and the category, and `arguments` are the members of an object.
    pub fn slice(
        &mut self,
        place: Place,
        label: &str,
        (start, end): (Nanos, Nanos),
        arguments: impl Display,
    ) -> Result {
        let length = Nanos(end.0 - start.0);
        self.event(format_args!(
            r#""ph":"X",{place},"ts":{start},"dur":{length},{label},"args":{{{arguments}}}"#
        ))
    }

    /// An arrow between the slices that start at these places and times.
    ///
    /// Perfetto binds each end to the slice that was begun last on its track, and pairs the two by
    /// id, name and category.
    pub fn flow(&mut self, from: (Place, Nanos), to: (Place, Nanos)) -> Result {
        self.flows += 1;
        let id = self.flows;
        for (phase, (place, time)) in [(r#""s""#, from), (r#""f","bp":"e""#, to)] {
            self.event(format_args!(
                r#""ph":{phase},{place},"ts":{time},"id":{id},"name":"submits","cat":"submission""#
            ))?;
        }
        Ok(())
    }

    /// Viewers call the counter by its `name` followed by its `series`.
    pub fn counter(
        &mut self,
        place: Place,
        (name, series): (&Text, &Text),
        time: Nanos,
        value: Finite,
    ) -> Result {
        self.event(format_args!(
            r#""ph":"C",{place},"ts":{time},"name":{name},"args":{{{series}:{value}}}"#
        ))
    }

    /// Viewers that ignore the order that we ask for go by the ids, which give the same.
    fn name(&mut self, kind: &str, place: Place, name: &str) -> Result {
        let (name, index) = (Text::new(name), place.track);
        self.event(format_args!(
            r#""ph":"M",{place},"name":"{kind}_name","args":{{"name":{name}}}"#
        ))?;
        self.event(format_args!(
            r#""ph":"M",{place},"name":"{kind}_sort_index","args":{{"sort_index":{index}}}"#
        ))
    }

    fn event(&mut self, members: fmt::Arguments) -> Result {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        write!(self.out, "{separator}{{{members}}}").map_err(Failure::Output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text() {
        let name = "\"\\</script>=\0\n\u{1b}[2J\u{7f}\u{9b}\u{2028}\u{fffd}é🙂";
        let quoted = Text::new(name).to_string();
        assert_eq!(serde_json::from_str::<String>(&quoted).unwrap(), name);
        assert!(!quoted.contains(char::is_control) && quoted.contains('<'));
    }

    #[test]
    fn numbers_keep_their_digits() {
        assert_eq!(Nanos(86_400_000_000_007).to_string(), "86400000000.007");
        let real = |value| Finite::new(Number::real(value)).map(|number| number.to_string());
        assert_eq!(real(1e300).unwrap(), "1e300");
        assert_eq!([real(f64::NAN), real(f64::INFINITY)], [None, None]);
    }
}
