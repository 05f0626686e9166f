//! Reads the events that `otf2-print` lists, and checks their order and nesting on the way.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::definitions::Definitions;
use super::line::Line;
use super::{Location, Sample, Trace, Visit};

struct Timeline {
    location: Rc<Location>,
    now: u64,
    /// Indices of the visits that have not ended.
    open: Vec<usize>,
}

pub fn parse(definitions: Definitions, text: &str) -> Trace {
    let mut timelines = timelines(definitions.locations, text);
    let (clock, regions) = (definitions.clock, definitions.regions);
    let scopes = definitions.metric_scopes;
    let (mut visits, mut memory) = (Vec::<Visit>::new(), Vec::new());
    let mut samples = Vec::new();

    for (line, attributes) in events(text) {
        let (time, shown) = (line.column(2), line.0);
        let timeline = timelines.get_mut(&line.column(1)).expect(shown);
        assert!(timeline.now <= time, "out of order: {shown}");
        let within = (clock.offset..=clock.offset + clock.length).contains(&time);
        assert!(within, "outside of {clock:?}: {shown}");
        let start = std::mem::replace(&mut timeline.now, time);

        let mut values = Vec::new();
        match line.record() {
            "ENTER" => {
                let may_nest = !timeline.location.is_stream();
                assert!(may_nest || timeline.open.is_empty(), "overlap: {shown}");
                timeline.open.push(visits.len());
                visits.push(Visit {
                    location: timeline.location.clone(),
                    region: regions[&line.id()].clone(),
                    start: time,
                    end: time,
                    attributes: Vec::new(),
                    transfer: None,
                    depth: timeline.open.len() - 1,
                    values: Vec::new(),
                });
            }
            "RMA_GET" | "RMA_PUT" => {
                let transfer = (line.record().to_owned(), line.after("Bytes:").number());
                visits[*timeline.open.last().expect(shown)].transfer = Some(transfer);
            }
            "METRIC" if timeline.location.name == "Sampled counters" => {
                let (end, values) = (time, Vec::from_iter(line.attributes()));
                // Zeros mark a time without samples.
                if values.iter().any(|(_, value)| value != "0") {
                    samples.push(Sample { start, end, values });
                }
            }
            "METRIC" => match scopes.get(&line.after("Metric:").number()) {
                Some(scope) => memory.push((scope.clone(), line.after("UINT64;").number())),
                None => values.extend(line.attributes()),
            },
            "PARAMETER_INT64" | "PARAMETER_UINT64" => {
                values.push((line.name(), line.after("Value:").word().to_owned()));
            }
            "PARAMETER_STRING" => values.push((line.name(), line.after("Value:").name())),
            _ => {}
        }
        if let Some(&visit) = timeline.open.last() {
            let attributes = attributes.into_iter().flat_map(Line::attributes);
            visits[visit].attributes.extend(attributes);
            visits[visit].values.extend(values);
        }
        if line.record() == "LEAVE" {
            let visit = &mut visits[timeline.open.pop().expect(shown)];
            let nested = Rc::ptr_eq(&visit.region, &regions[&line.id()]);
            assert!(nested, "{visit:?} is open at {shown}");
            visit.end = time;
        }
    }
    if let Some(&open) = timelines.values().find_map(|t| t.open.first()) {
        panic!("{:?} never ends", visits[open]);
    }
    Trace {
        clock,
        regions: regions.into_values().collect(),
        locations: timelines.into_values().map(|t| t.location).collect(),
        visits,
        memory,
        samples,
    }
}

fn timelines(locations: BTreeMap<u64, Location>, text: &str) -> BTreeMap<u64, Timeline> {
    // The low half of a location's id is its process's number.
    let process = |location: u64| location as u32;
    let pids: HashMap<_, _> = events(text)
        .filter(|(line, _)| line.record() == "PROGRAM_BEGIN")
        .map(|(line, attributes)| {
            let pid = attributes.expect(line.0).after("UINT64;").number();
            (process(line.column(1)), pid as u32)
        })
        .collect();
    let timeline = |(id, location)| {
        let pid = pids[&process(id)];
        let timeline = Timeline {
            location: Rc::new(Location { pid, ..location }),
            now: 0,
            open: Vec::new(),
        };
        (id, timeline)
    };
    locations.into_iter().map(timeline).collect()
}

/// Each event's line, with the line of its attributes.
fn events(text: &str) -> impl Iterator<Item = (Line<'_>, Option<Line<'_>>)> {
    let table = text.lines().skip_while(|line| !line.starts_with("-----"));
    let mut lines = table.skip(1).filter(|line| !line.is_empty()).peekable();
    std::iter::from_fn(move || {
        let event = lines.next()?;
        let attributes = lines.next_if(|line| line.starts_with(' '));
        Some((Line(event), attributes.map(Line)))
    })
}
