//! The definitions of metrics.

use otf2_sys::*;
use zescore_journal::counters::{Aggregation, Counter};
use zescore_journal::definitions::Metric;
use zescore_journal::event::Number;

use super::definition_writer::define;
use super::error::check;
use super::{DefinitionWriter, Result, number_type};

/// What the values of a metric instance describe.
#[derive(Clone, Copy)]
pub enum MetricScope {
    Group(OTF2_LocationGroupRef),
    Node(OTF2_SystemTreeNodeRef),
}

impl DefinitionWriter<'_> {
    /// The most members that a metric class can have.
    pub const MAX_MEMBERS: usize = u8::MAX as usize;

    /// Defines a metric class for a number of bytes that holds until its next value.
    pub fn memory_metric(&mut self, name: &str) -> Result<OTF2_MetricRef> {
        let (source, mode) = (OTF2_METRIC_TYPE_OTHER, OTF2_METRIC_ABSOLUTE_NEXT);
        let member = self.member([name, name, "bytes"], source, mode, Number::Unsigned(0))?;
        self.metric_class(&[member], OTF2_RECORDER_KIND_ABSTRACT)
    }

    /// Defines a metric class for values that threads report.
    pub fn user_metric(&mut self, Metric { name, unit, zero }: &Metric) -> Result<OTF2_MetricRef> {
        let (source, mode) = (OTF2_METRIC_TYPE_USER, OTF2_METRIC_ABSOLUTE_POINT);
        let member = self.member([name, name, unit], source, mode, *zero)?;
        self.metric_class(&[member], OTF2_RECORDER_KIND_CPU)
    }

    /// Defines a member whose values are of `zero`'s kind, each for the time since the one before.
    pub fn counter(&mut self, counter: &Counter, zero: Number) -> Result<OTF2_MetricMemberRef> {
        let mode = match counter.rule {
            Aggregation::Sum => OTF2_METRIC_RELATIVE_LAST,
            Aggregation::Mean => OTF2_METRIC_ABSOLUTE_LAST,
        };
        let texts = [&*counter.name, &counter.description, &counter.unit];
        self.member(texts, OTF2_METRIC_TYPE_OTHER, mode, zero)
    }

    pub fn metric_class(
        &mut self,
        members: &[OTF2_MetricMemberRef],
        recorder: OTF2_RecorderKind,
    ) -> Result<OTF2_MetricRef> {
        let (count, members) = (members.len() as u8, members.as_ptr());
        define!(
            self.metric,
            OTF2_GlobalDefWriter_WriteMetricClass(
                count,
                members,
                OTF2_METRIC_ASYNCHRONOUS,
                recorder
            )
        )
    }

    pub fn metric_instance(
        &mut self,
        class: OTF2_MetricRef,
        recorder: OTF2_LocationRef,
        scope: MetricScope,
    ) -> Result<OTF2_MetricRef> {
        let (kind, scope) = match scope {
            MetricScope::Group(group) => (OTF2_SCOPE_LOCATION_GROUP, group),
            MetricScope::Node(node) => (OTF2_SCOPE_SYSTEM_TREE_NODE, node),
        };
        define!(
            self.metric,
            OTF2_GlobalDefWriter_WriteMetricInstance(class, recorder, kind, scope.into())
        )
    }

    fn member(
        &mut self,
        [name, description, unit]: [&str; 3],
        source: OTF2_MetricType,
        mode: OTF2_MetricMode,
        zero: Number,
    ) -> Result<OTF2_MetricMemberRef> {
        let (name, description) = (self.string(name)?, self.string(description)?);
        let unit = self.string(unit)?;
        define!(
            self.metric_member,
            OTF2_GlobalDefWriter_WriteMetricMember(
                name,
                description,
                source,
                mode,
                number_type(zero),
                OTF2_BASE_DECIMAL,
                0,
                unit
            )
        )
    }
}
