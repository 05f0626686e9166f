//! The definitions of the parameters and metrics that a program reports.

use hashbrown::HashMap;
use otf2_sys::*;
use zescore_analysis::read::Recording;
use zescore_journal::clock::Timestamp;
use zescore_journal::definitions::{MetricId, TextId};
use zescore_journal::event::{Number, Parameter, ParameterValue};

use crate::library::{DefinitionWriter, EventWriter, Result};

pub struct UserDefinitions {
    pub texts: Vec<OTF2_StringRef>,
    parameters: HashMap<(TextId, OTF2_ParameterType), OTF2_ParameterRef>,
    /// Each metric, with the zero of its type.
    metrics: Vec<(OTF2_MetricRef, Number)>,
}

impl UserDefinitions {
    pub fn define(definitions: &mut DefinitionWriter, recording: &Recording) -> Result<Self> {
        let texts = recording.texts.iter().map(|text| definitions.string(text));
        let texts = texts.collect::<Result<_>>()?;
        let mut parameters = HashMap::new();
        for (name, kind) in recording.parameters() {
            let kind = kind_of(kind);
            parameters.insert(
                (name, kind),
                definitions.parameter(recording.text(name), kind)?,
            );
        }
        let metrics = recording.metrics.iter();
        let metrics = metrics.map(|metric| Ok((definitions.user_metric(metric)?, metric.zero)));
        Ok(Self {
            texts,
            parameters,
            metrics: metrics.collect::<Result<_>>()?,
        })
    }

    pub fn parameter(
        &self,
        writer: &mut EventWriter,
        time: Timestamp,
        Parameter { name, value }: Parameter,
    ) -> Result<()> {
        let id = self.parameters[&(name, kind_of(value))];
        match value {
            ParameterValue::Signed(value) => writer.signed_parameter(time, id, value),
            ParameterValue::Unsigned(value) => writer.parameter(time, id, value),
            ParameterValue::Text(text) => {
                writer.string_parameter(time, id, self.texts[text.index()])
            }
        }
    }

    pub fn metric(
        &self,
        writer: &mut EventWriter,
        time: Timestamp,
        metric: MetricId,
        value: Number,
    ) -> Result<()> {
        let (id, zero) = self.metrics[metric.index()];
        writer.metric(time, id, zero.plus(value))
    }
}

fn kind_of(value: ParameterValue) -> OTF2_ParameterType {
    match value {
        ParameterValue::Signed(_) => OTF2_PARAMETER_TYPE_INT64,
        ParameterValue::Unsigned(_) => OTF2_PARAMETER_TYPE_UINT64,
        ParameterValue::Text(_) => OTF2_PARAMETER_TYPE_STRING,
    }
}
