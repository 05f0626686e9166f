//! What a slice is called, and what it says beyond its times. The keys are OTF2's attributes.

use zescore_analysis::category::Category;
use zescore_analysis::names::ShortNames;
use zescore_analysis::read::{FlowEnd, Recording};
use zescore_journal::counters::CounterValue;
use zescore_journal::definitions::{RegionId, Role};
use zescore_journal::event::{Detail, Note, Number, Operation, Parameter, ParameterValue};

use super::format::{Members, Value};

/// A recording's names as an export has them, by their ids.
pub struct ExportNames<'a> {
    recording: &'a Recording,
    regions: Vec<&'a str>,
    /// The name of each metric, with its unit.
    pub metrics: Vec<String>,
    /// The name of each counter, with its unit.
    pub counters: Vec<String>,
}

impl<'a> ExportNames<'a> {
    pub fn of(recording: &'a Recording, short: &ShortNames<'a>) -> Self {
        let with_unit = |name: &str, unit: &str| match unit {
            "" => name.to_owned(),
            _ => format!("{name} ({unit})"),
        };
        let (metrics, counters) = (recording.metrics.iter(), recording.counters.iter());
        Self {
            recording,
            regions: recording
                .regions
                .iter()
                .map(|it| short.of(&it.name))
                .collect(),
            metrics: metrics.map(|it| with_unit(&it.name, &it.unit)).collect(),
            counters: counters.map(|it| with_unit(&it.name, &it.unit)).collect(),
        }
    }

    /// Gives a region's name and category. The categories are the report's, except that fills and
    /// replays have their own, and that callers count as functions.
    pub fn label(&self, region: RegionId) -> (&'a str, &'static str) {
        let role = self.recording.region(region).role;
        let category = match (role, Category::of(role)) {
            (Role::Fill, _) => "fill",
            (Role::Replay, _) => "replay",
            (_, Category::Caller) => Category::Function.name(),
            (_, category) => category.name(),
        };
        (self.regions[region.index()], category)
    }

    /// Gives the arguments of a visit on a thread, whose Enter and Leave have these `notes`.
    pub fn of_visit(
        &self,
        flow: FlowEnd,
        notes: [Note; 2],
        parameters: &[Parameter],
    ) -> Members<'a> {
        let (mut members, text) = (submission(flow), |id| self.recording.text(id));
        members.extend(notes.into_iter().filter_map(|note| match note {
            Note::Allocates(bytes) | Note::Frees(bytes) => Some(("bytes", whole(bytes))),
            Note::Fails(error) => Some(("error", Value::Text(text(error)))),
            Note::None | Note::Submits { .. } => None,
        }));
        let parameters = parameters.iter().map(|parameter| {
            let value = match parameter.value {
                ParameterValue::Signed(number) => Value::Number(Number::Signed(number)),
                ParameterValue::Unsigned(number) => whole(number),
                ParameterValue::Text(id) => Value::Text(text(id)),
            };
            (text(parameter.name), value)
        });
        members.extend(object("parameters", parameters.collect()));
        members
    }

    /// Gives the arguments of a span on a queue.
    pub fn of_span(
        &self,
        flow: FlowEnd,
        operation: &Operation,
        counters: &[CounterValue],
    ) -> Members<'_> {
        let mut members = submission(flow);
        match operation.detail {
            Detail::None => {}
            Detail::Kernel(shape) => {
                // Zeros stand for sizes that only the device knew.
                let sizes = [("groups", shape.groups), ("group size", shape.group_size)];
                let known = sizes.into_iter().filter(|(_, sizes)| *sizes != [0; 3]);
                members.extend(known.map(|(key, sizes)| (key, Value::Sizes(sizes))));
                members.push(("local memory", whole(shape.local_memory)));
            }
            Detail::Copy { bytes, direction } => members.extend([
                ("bytes", whole(bytes)),
                ("direction", Value::Text(direction.name())),
            ]),
            Detail::Fill { bytes } => members.push(("bytes", whole(bytes))),
            Detail::Replay(graph) => {
                members.push(("graph", whole(graph.0)));
                return members;
            }
        }
        if let Some(node) = operation.node {
            members.extend([("graph", whole(node.graph.0)), ("node", whole(node.index))]);
        }
        let finite = counters.iter().filter(|it| it.number.as_f64().is_finite());
        let counters = finite.map(|it| {
            (
                &*self.counters[it.counter.index()],
                Value::Number(it.number),
            )
        });
        members.extend(object("counters", counters.collect()));
        members
    }
}

fn whole<'a>(number: impl Into<u64>) -> Value<'a> {
    Value::Number(Number::Unsigned(number.into()))
}

fn submission<'a>(flow: FlowEnd) -> Members<'a> {
    Vec::from_iter(flow.id().map(|id| ("submission id", whole(id))))
}

/// Makes an object of `members`, if there are any. It keeps the program's names apart from our keys.
fn object<'a>(key: &'a str, members: Members<'a>) -> Option<(&'a str, Value<'a>)> {
    (!members.is_empty()).then_some((key, Value::Object(members)))
}
