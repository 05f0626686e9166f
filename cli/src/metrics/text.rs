//! The counters for people. What devices or groups have in common is said once.

use comfy_table::{Table, presets};
use zescore_adapter::counters::{Aggregation, Counter, CounterGroup};
use zescore_analysis::words::printable;

use super::model::{DeviceListing, Listing};

const DESCRIPTION_WIDTH: usize = 72;

/// Renders the listing. An `explanation` has whole descriptions, and spells out the forms of a
/// single counter.
pub fn render(listing: &Listing, explanation: bool) -> String {
    let alike =
        |a: &DeviceListing, b: &DeviceListing| (&a.groups, &a.presets) == (&b.groups, &b.presets);
    let mut sections = Vec::new();
    for devices in sets(&listing.devices, alike) {
        sections.push(lines(devices.iter().map(|device| heading(device))));
        let presets = devices[0].presets.iter().map(|(preset, names)| {
            let names = match names.is_empty() {
                true => "nothing on this device".to_owned(),
                false => names.join(", "),
            };
            format!("Preset {}: {names}", preset.name())
        });
        sections.push(lines(presets));
        let alike = |a: &CounterGroup, b: &CounterGroup| {
            (&a.counters, &a.submetrics) == (&b.counters, &b.submetrics)
        };
        for groups in sets(&devices[0].groups, alike) {
            let table = counters(groups[0], explanation);
            sections.push(format!("{}\n{table}", titles(&groups)));
        }
    }
    if !explanation {
        sections.push("`zescore metrics NAME` explains a counter, a group or a preset".to_owned());
    }
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn heading(device: &DeviceListing) -> String {
    let properties = device
        .properties
        .iter()
        .map(|(name, value)| (&**name, value));
    let facts = [("UUID", &device.uuid)].into_iter().chain(properties);
    let facts = facts.filter(|(_, value)| !value.is_empty());
    let facts: Vec<_> = facts
        .map(|(name, value)| format!("{name}: {value}"))
        .collect();
    format!("{} ({})", device.name, facts.join("; "))
}

/// A line for each name, with the ways in which it can be measured.
fn titles(groups: &[&CounterGroup]) -> String {
    let title = |namesakes: Vec<&&CounterGroup>| {
        let ways = namesakes.iter().map(|group| group.sampling);
        let ways = ways.map(|way| format!("{} ({})", way.manner(), way.option()));
        let ways = ways.collect::<Vec<_>>().join(" or ");
        let CounterGroup {
            name, description, ..
        } = namesakes[0];
        match description.as_str() {
            "" => format!("Group {name}, {ways}"),
            _ => format!("Group {name}, {ways}: {description}"),
        }
    };
    lines(sets(groups, |a, b| a.name == b.name).into_iter().map(title))
}

fn counters(group: &CounterGroup, explanation: bool) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["Counter", "Unit", "Rule", "Description"]);
    let mut add = |counter: &Counter, description: &str| {
        let rule = match counter.rule {
            Aggregation::Sum => "sum",
            Aggregation::Mean => "mean",
        };
        table.add_row([&counter.name, &counter.unit, rule, description].map(printable));
    };
    for (index, counter) in group.counters.iter().enumerate() {
        let description = counter.description.split_whitespace().collect::<Vec<_>>();
        let mut description = description.join(" ");
        if !explanation && description.chars().count() > DESCRIPTION_WIDTH {
            description = format!("{description:.DESCRIPTION_WIDTH$}…");
        }
        add(&group.form(index, 0), &description);
    }
    let other_forms = 1..group.submetrics.len();
    if group.counters.len() == 1 && explanation {
        other_forms.for_each(|form| add(&group.form(0, form), ""));
        return table.trim_fmt();
    }
    let suffixes: Vec<_> = other_forms.map(|i| &*group.submetrics[i].suffix).collect();
    match suffixes.is_empty() {
        true => table.trim_fmt(),
        false => format!(
            "{}\n Each also ends in: {}",
            table.trim_fmt(),
            printable(&suffixes.join(" "))
        ),
    }
}

/// Groups the `items` that are alike, in the order of their first members.
fn sets<T>(items: &[T], alike: impl Fn(&T, &T) -> bool) -> Vec<Vec<&T>> {
    let mut sets: Vec<Vec<&T>> = Vec::new();
    for item in items {
        match sets.iter_mut().find(|set| alike(set[0], item)) {
            Some(set) => set.push(item),
            None => sets.push(vec![item]),
        }
    }
    sets
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<_> = lines.map(|line| printable(&line)).collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use zescore_adapter::counters::DeviceCatalog;

    use super::*;

    /// What two devices of one kind give for `name`, with single blanks.
    fn listed(name: Option<&str>) -> String {
        let counter = |name, description: &str| json!({"name": name, "description": description, "unit": "bytes", "rule": "sum"});
        let group = |sampling| {
            json!({
                "name": "Dram", "description": "Memory", "sampling": sampling,
                "counters": [counter("reads", &"long ".repeat(30)), counter("writes", "a\x1b\nb")],
                "submetrics": [
                    {"suffix": ".sum", "unit": "{}", "rule": "sum"},
                    {"suffix": ".rate", "unit": "{}/s", "rule": "mean"},
                ],
            })
        };
        let device = |uuid| {
            let catalog = json!({
                "name": "Abacus", "uuid": uuid, "properties": [],
                "groups": [group("kernel"), group("time")],
                "presets": {"memory": ["writes.rate", "absent"], "tensor": ["absent"]},
            });
            DeviceListing::of(
                &serde_json::from_value::<DeviceCatalog>(catalog).unwrap(),
                name,
            )
        };
        let devices = ["a", "b"].into_iter().filter_map(device).collect();
        let text = render(&Listing { devices }, name.is_some());
        let words = text.split(' ').filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn what_is_alike_is_listed_once() {
        let text = listed(None);
        for part in [
            "Abacus (UUID: a)\nAbacus (UUID: b)\n",
            "Preset memory: writes.rate\nPreset tensor: nothing on this device\n",
            "Group Dram, for each kernel (--counters) or over time (--sample-counters): Memory\n",
            "…\n writes.sum bytes sum a\\u{1b} b\n Each also ends in: .rate\n",
        ] {
            assert_eq!(text.matches(part).count(), 1, "{part} in {text}");
        }
    }

    #[test]
    fn a_name_is_explained_by_itself() {
        let counter = listed(Some("READS"));
        assert!(
            counter.ends_with("long\n reads.rate bytes/s mean"),
            "{counter}"
        );
        assert!(!counter.contains("writes") && counter.matches("long").count() == 30);
        let preset = listed(Some("memory"));
        assert!(preset.contains("\n writes.rate bytes/s mean a") && !preset.contains("reads"));
        assert_eq!(listed(Some("reads.none")), "");
    }
}
