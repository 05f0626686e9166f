//! The definitions of the texts, parameters and metrics that a program reports.

use hashbrown::HashMap;
use otf2_sys::*;
use zescore_analysis::read::{Process, Recording};
use zescore_journal::definitions::TextId;
use zescore_journal::event::ParameterValue;

use crate::library::{DefinitionWriter, Result};

pub struct UserDefinitions {
    texts: Vec<OTF2_StringRef>,
    parameters: HashMap<(TextId, OTF2_ParameterType), OTF2_ParameterRef>,
    metrics: Vec<OTF2_MetricRef>,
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
        let metrics = metrics.map(|metric| definitions.user_metric(metric));
        Ok(Self {
            texts,
            parameters,
            metrics: metrics.collect::<Result<_>>()?,
        })
    }

    pub fn texts_of(&self, process: &Process) -> impl Iterator<Item = OTF2_StringRef> {
        process.ids.texts.iter().map(|id| self.texts[id.index()])
    }

    pub fn parameters_of(&self, process: &Process) -> impl Iterator<Item = OTF2_ParameterRef> {
        let parameters = process
            .parameters
            .iter()
            .map(|&it| process.ids.parameter(it));
        parameters.map(|it| self.parameters[&(it.name, kind_of(it.value))])
    }

    pub fn metrics_of(&self, process: &Process) -> impl Iterator<Item = OTF2_MetricRef> {
        process
            .ids
            .metrics
            .iter()
            .map(|id| self.metrics[id.index()])
    }
}

fn kind_of(value: ParameterValue) -> OTF2_ParameterType {
    match value {
        ParameterValue::Signed(_) => OTF2_PARAMETER_TYPE_INT64,
        ParameterValue::Unsigned(_) => OTF2_PARAMETER_TYPE_UINT64,
        ParameterValue::Text(_) => OTF2_PARAMETER_TYPE_STRING,
    }
}
