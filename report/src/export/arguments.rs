//! What a slice is called, and what it says beyond its times. The keys are OTF2's attributes.

use std::fmt::{self, Display};

use zescore_analysis::category::Category;
use zescore_analysis::read::{FlowEnd, Recording};
use zescore_journal::counters::CounterValue;
use zescore_journal::definitions::{Region, Role};
use zescore_journal::event::{Detail, Note, Operation, Parameter, ParameterValue};

use super::events::{Finite, Text};

/// A recording's names as JSON, by their ids.
pub struct Names {
    /// Each a name and a category.
    pub regions: Vec<String>,
    texts: Vec<Text>,
    /// Each with its unit.
    pub metrics: Vec<Text>,
    /// Likewise.
    pub counters: Vec<Text>,
}

impl Names {
    pub fn of(recording: &Recording) -> Self {
        let label = |region: &Region| {
            let (name, category) = (Text::new(&region.name), category(region.role));
            format!(r#""name":{name},"cat":"{category}""#)
        };
        let with_unit = |name: &str, unit: &str| match unit {
            "" => Text::new(name),
            _ => Text::new(&format!("{name} ({unit})")),
        };
        let (metrics, counters) = (recording.metrics.iter(), recording.counters.iter());
        Self {
            regions: recording.regions.iter().map(label).collect(),
            texts: recording.texts.iter().map(|text| Text::new(text)).collect(),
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
pub struct OfVisit<'a> {
    pub names: &'a Names,
    pub end: FlowEnd,
    /// Of its Enter and its Leave.
    pub notes: [Note; 2],
    pub parameters: &'a [Parameter],
}

impl Display for OfVisit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut members = Members::new(f);
        members.submission(self.end)?;
        for note in self.notes {
            if let Note::Allocates(bytes) | Note::Frees(bytes) = note {
                members.add("bytes", bytes)?;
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
pub struct OfWork<'a> {
    pub names: &'a Names,
    pub end: FlowEnd,
    pub operation: &'a Operation,
    pub counters: &'a [CounterValue],
}

impl Display for OfWork<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut members = Members::new(f);
        members.submission(self.end)?;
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
            Some((name, Finite::new(value.number)?))
        });
        members.object("counters", counters)
    }
}

/// The members of an object, without its braces.
struct Members<'a, 'f> {
    f: &'a mut fmt::Formatter<'f>,
    separator: &'static str,
}

impl<'a, 'f> Members<'a, 'f> {
    fn new(f: &'a mut fmt::Formatter<'f>) -> Self {
        Self { f, separator: "" }
    }

    fn add(&mut self, key: &'static str, value: impl Display) -> fmt::Result {
        let separator = std::mem::replace(&mut self.separator, ",");
        write!(self.f, r#"{separator}"{key}":{value}"#)
    }

    fn submission(&mut self, end: FlowEnd) -> fmt::Result {
        end.id().map_or(Ok(()), |id| self.add("submission id", id))
    }

    /// Sizes that only the device knew are left out.
    fn sizes(&mut self, key: &'static str, [x, y, z]: [u32; 3]) -> fmt::Result {
        match [x, y, z] {
            [0, 0, 0] => Ok(()),
            _ => self.add(key, format_args!("[{x},{y},{z}]")),
        }
    }

    /// The program's own names get an object to themselves, unless there are none.
    fn object<'n>(
        &mut self,
        key: &'static str,
        mut members: impl Iterator<Item = (&'n Text, impl Display)>,
    ) -> fmt::Result {
        let Some((name, value)) = members.next() else {
            return Ok(());
        };
        self.add(key, format_args!("{{{name}:{value}"))?;
        members.try_for_each(|(name, value)| write!(self.f, ",{name}:{value}"))?;
        self.f.write_str("}")
    }
}
