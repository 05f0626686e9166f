//! What a slice is called, and what it says beyond its times. The keys are OTF2's attributes.

use std::fmt::{self, Display};

use zescore_analysis::category::Category;
use zescore_analysis::read::{FlowEnd, Recording};
use zescore_journal::counters::CounterValue;
use zescore_journal::definitions::{Region, Role};
use zescore_journal::event::{Detail, Note, Operation, Parameter, ParameterValue};

use super::events::{FiniteNumber, JsonString};

/// A recording's names as JSON, by their ids.
pub struct JsonNames {
    /// The members `name` and `cat` of each region's slices.
    pub regions: Vec<String>,
    texts: Vec<JsonString>,
    /// The name of each metric, with its unit.
    pub metrics: Vec<JsonString>,
    /// The name of each counter, with its unit.
    pub counters: Vec<JsonString>,
}

impl JsonNames {
    pub fn of(recording: &Recording) -> Self {
        let label = |region: &Region| {
            let (name, category) = (JsonString::new(&region.name), category(region.role));
            format!(r#""name":{name},"cat":"{category}""#)
        };
        let with_unit = |name: &str, unit: &str| match unit {
            "" => JsonString::new(name),
            _ => JsonString::new(&format!("{name} ({unit})")),
        };
        let (metrics, counters) = (recording.metrics.iter(), recording.counters.iter());
        Self {
            regions: recording.regions.iter().map(label).collect(),
            texts: recording
                .texts
                .iter()
                .map(|text| JsonString::new(text))
                .collect(),
            metrics: metrics.map(|m| with_unit(&m.name, &m.unit)).collect(),
            counters: counters.map(|c| with_unit(&c.name, &c.unit)).collect(),
        }
    }
}

/// The export's categories are the report's, except that fills and replays have their own, and that
/// callers count as functions.
fn category(role: Role) -> &'static str {
    match (role, Category::of(role)) {
        (Role::Fill, _) => "fill",
        (Role::Replay, _) => "replay",
        (_, Category::Caller) => Category::Function.name(),
        (_, category) => category.name(),
    }
}

/// The arguments of a visit on a thread.
pub struct VisitArguments<'a> {
    pub names: &'a JsonNames,
    pub flow: FlowEnd,
    /// The notes of the visit's Enter and its Leave.
    pub notes: [Note; 2],
    pub parameters: &'a [Parameter],
}

impl Display for VisitArguments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut members = JsonMembers::new(f);
        members.submission(self.flow)?;
        for note in self.notes {
            match note {
                Note::Allocates(bytes) | Note::Frees(bytes) => members.add("bytes", bytes)?,
                Note::Fails(error) => members.add("error", &self.names.texts[error.index()])?,
                Note::None | Note::Submits { .. } => {}
            }
        }
        let texts = &self.names.texts;
        let parameters = self.parameters.iter().map(|parameter| {
            let value: &dyn Display = match &parameter.value {
                ParameterValue::Signed(number) => number,
                ParameterValue::Unsigned(number) => number,
                ParameterValue::Text(text) => &texts[text.index()],
            };
            (&texts[parameter.name.index()], value)
        });
        members.object("parameters", parameters)
    }
}

/// The arguments of a span on a queue.
pub struct SpanArguments<'a> {
    pub names: &'a JsonNames,
    pub flow: FlowEnd,
    pub operation: &'a Operation,
    pub counters: &'a [CounterValue],
}

impl Display for SpanArguments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut members = JsonMembers::new(f);
        members.submission(self.flow)?;
        match self.operation.detail {
            Detail::None => {}
            Detail::Kernel(shape) => {
                members.sizes("groups", shape.groups)?;
                members.sizes("group size", shape.group_size)?;
                members.add("local memory", shape.local_memory)?;
            }
            Detail::Copy { bytes, direction } => {
                members.add("bytes", bytes)?;
                members.add("direction", format_args!(r#""{}""#, direction.name()))?;
            }
            Detail::Fill { bytes } => members.add("bytes", bytes)?,
            Detail::Replay(graph) => return members.add("graph", graph.0),
        }
        if let Some(node) = self.operation.node {
            members.add("graph", node.graph.0)?;
            members.add("node", node.index)?;
        }
        let counters = self.counters.iter().filter_map(|value| {
            let name = &self.names.counters[value.counter.index()];
            Some((name, FiniteNumber::new(value.number)?))
        });
        members.object("counters", counters)
    }
}

/// The members of an object, without its braces.
struct JsonMembers<'a, 'f> {
    f: &'a mut fmt::Formatter<'f>,
    separator: &'static str,
}

impl<'a, 'f> JsonMembers<'a, 'f> {
    fn new(f: &'a mut fmt::Formatter<'f>) -> Self {
        Self { f, separator: "" }
    }

    fn add(&mut self, key: &'static str, value: impl Display) -> fmt::Result {
        let separator = std::mem::replace(&mut self.separator, ",");
        write!(self.f, r#"{separator}"{key}":{value}"#)
    }

    fn submission(&mut self, flow: FlowEnd) -> fmt::Result {
        flow.id().map_or(Ok(()), |id| self.add("submission id", id))
    }

    /// Adds three sizes, unless only the device knew them.
    fn sizes(&mut self, key: &'static str, [x, y, z]: [u32; 3]) -> fmt::Result {
        match [x, y, z] {
            [0, 0, 0] => Ok(()),
            _ => self.add(key, format_args!("[{x},{y},{z}]")),
        }
    }

    /// Adds an object of `members`, if there are any. It keeps the program's names apart from our
    /// keys.
    fn object<'n>(
        &mut self,
        key: &'static str,
        mut members: impl Iterator<Item = (&'n JsonString, impl Display)>,
    ) -> fmt::Result {
        let Some((name, value)) = members.next() else {
            return Ok(());
        };
        self.add(key, format_args!("{{{name}:{value}"))?;
        members.try_for_each(|(name, value)| write!(self.f, ",{name}:{value}"))?;
        self.f.write_str("}")
    }
}
