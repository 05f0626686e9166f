use proptest::prelude::*;

use super::*;
use crate::counters::{Aggregation, CounterGroup, Meaning, Submetric};

fn group(name: &str, sampling: Sampling, domain: Option<u32>, counters: &str) -> CounterGroup {
    let counter = |name: &str| Counter {
        name: name.to_owned(),
        description: String::new(),
        unit: "bytes".to_owned(),
        rule: Aggregation::Sum,
        meaning: Some(Meaning::BytesRead),
    };
    CounterGroup {
        name: name.to_owned(),
        description: String::new(),
        sampling,
        domain,
        counters: counters.split_whitespace().map(counter).collect(),
        submetrics: Vec::new(),
    }
}

fn device() -> DeviceCatalog {
    let names = |names: &str| names.split(' ').map(str::to_owned).collect();
    let mut dram = group(
        "dram",
        Sampling::Kernel,
        None,
        "dram__bytes dram__bytes_read",
    );
    let submetric = |suffix: &str, unit: &str, rule| Submetric {
        suffix: suffix.to_owned(),
        unit: unit.to_owned(),
        rule,
    };
    dram.submetrics = vec![
        submetric(".sum", "{}", Aggregation::Sum),
        submetric(".sum.per_second", "{}/s", Aggregation::Mean),
    ];
    DeviceCatalog {
        groups: vec![
            group("Basic", Sampling::Kernel, Some(1), "Time Active Read"),
            group("Mem", Sampling::Kernel, Some(1), "Time Read Written"),
            group("Cache", Sampling::Kernel, Some(1), "Time L1_HIT L1_MISS"),
            group("Link", Sampling::Kernel, Some(2), "Time Sent"),
            group("Basic", Sampling::Time, Some(1), "Time Active Read"),
            group("Stalls", Sampling::Time, Some(3), "SendStall"),
            dram,
        ],
        presets: [
            (Preset::Memory, names("Read Written OfAnotherChip")),
            (Preset::Compute, names("Active L1_HIT")),
            (Preset::Tensor, names("OfAnotherChip")),
        ]
        .into(),
        ..DeviceCatalog::default()
    }
}

/// Describes what `list` selects, as in `Mem: Read Written`.
fn chosen(list: &str) -> String {
    let device = device();
    let groups = device.select(list, Sampling::Kernel).unwrap().groups;
    let text = |chosen: &SelectedGroup| {
        let names: Vec<_> = chosen.counters.iter().map(|(_, c)| &*c.name).collect();
        format!("{}: {}", device.groups[chosen.group].name, names.join(" "))
    };
    groups.iter().map(text).collect::<Vec<_>>().join("; ")
}

fn refusal(list: &str) -> String {
    let error = device().select(list, Sampling::Kernel).unwrap_err();
    error.to_string()
}

#[test]
fn counters_groups_and_presets_mix() {
    assert_eq!(chosen("read"), "Basic: Read");
    assert_eq!(chosen(" WRITTEN,,read Read"), "Mem: Written Read");
    assert_eq!(chosen("Memory time"), "Mem: Read Written Time");
    assert_eq!(chosen("L1_MISS,cache"), "Cache: L1_MISS Time L1_HIT");
    assert_eq!(chosen("Basic,Link"), "Basic: Time Active Read; Link: Sent");
}

#[test]
fn a_submetric_has_a_unit_and_a_rule_of_its_own() {
    let list = "dram__bytes_read,DRAM__bytes_read.sum.per_second,dram__bytes_read.sum";
    let selection = device().select(list, Sampling::Kernel).unwrap();
    let found: Vec<_> = (selection.groups[0].counters.iter())
        .map(|(index, c)| (*index, &*c.name, &*c.unit, c.rule, c.meaning.is_some()))
        .collect();
    let sum = (1, "dram__bytes_read.sum", "bytes", Aggregation::Sum, true);
    let name = "dram__bytes_read.sum.per_second";
    assert_eq!(found, [sum, (1, name, "bytes/s", Aggregation::Mean, false)]);
}

#[test]
fn a_refusal_says_what_to_do() {
    for (list, advice) in [
        ("Read,Writen", "\"Writen\"; nearest: Written"),
        ("memroy", "nearest: memory"),
        ("l1_", "nearest: L1_HIT, L1_MISS"),
        ("dram__bytes.sun", "nearest: dram__bytes.sum"),
        ("zzzzé", "`zescore metrics` lists"),
        (" , ", "is empty"),
        ("tensor", "none of the counters of the preset \"tensor\""),
        ("sendstall", "over time: use --sample-counters"),
        (
            "memory,L1_HIT,Sent",
            "2 runs: `--counters memory,Sent`, `--counters L1_HIT`",
        ),
        ("compute", "`--counters Active`, `--counters L1_HIT`"),
    ] {
        assert!(refusal(list).contains(advice), "{}", refusal(list));
    }
}

proptest! {
    #![proptest_config(zescore_seeded::config(256))]

    #[test]
    fn a_list_is_split_only_if_it_must_be_and_into_lists_that_fit(
        groups in prop::collection::vec((0..3u32, 1..256u32), 1..7),
        asked in 1..256u32,
    ) {
        let names = |set: u32| {
            let members = (0..8).filter(|bit| set >> bit & 1 == 1);
            members.map(|bit| format!("c{bit} ")).collect::<String>()
        };
        let asked = asked & groups.iter().fold(0, |all, (_, set)| all | set);
        prop_assume!(asked != 0);
        let describe = |&(domain, set)| group("g", Sampling::Time, Some(domain), &names(set));
        let device = DeviceCatalog {
            groups: groups.iter().map(describe).collect(),
            ..DeviceCatalog::default()
        };
        let is_possible = (0..1u32 << groups.len()).any(|on| {
            let on = (0..groups.len()).filter(|g| on >> g & 1 == 1).map(|g| groups[g]);
            let domains: HashSet<_> = on.clone().map(|(domain, _)| domain).collect();
            domains.len() == on.clone().count() && on.fold(asked, |left, (_, set)| left & !set) == 0
        });

        let runs = match device.select(&names(asked), Sampling::Time) {
            Err(SelectError::SeveralPasses { runs, .. }) => runs,
            _ => vec![names(asked)],
        };
        prop_assert_eq!(runs.len() == 1, is_possible);
        let mut collected = Vec::new();
        for run in runs {
            let selection = device.select(&run, Sampling::Time).unwrap();
            let domains: HashSet<_> = selection.groups.iter().map(|c| groups[c.group].0).collect();
            prop_assert_eq!(domains.len(), selection.groups.len());
            collected.extend(selection.counters().map(|counter| format!("{} ", counter.name)));
        }
        collected.sort();
        prop_assert_eq!(collected.concat(), names(asked));
    }
}
