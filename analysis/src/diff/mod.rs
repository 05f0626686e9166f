//! What has changed between two measurements. The fields are the keys of `zescore diff --json`.

mod matching;
mod verdict;

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::category::Category;
use crate::names::{ShortNames, shorten};
use crate::summary::{Summary, TimeStatistics};
use matching::Renaming;
use verdict::Noise;
pub use verdict::Verdict;

/// Two summaries side by side. Each table has its largest change first.
#[derive(Serialize)]
pub struct Diff {
    pub version: u32,
    pub a: RunRow,
    pub b: RunRow,
    pub kernels: Vec<Change>,
    pub copies: Vec<Change>,
    /// The calls other than MPI's.
    pub calls: Vec<Change>,
    pub mpi: Vec<Change>,
    pub call_paths: Vec<Change>,
}

#[derive(Serialize)]
pub struct RunRow {
    pub seconds: f64,
    pub processes: usize,
    pub complete: bool,
}

#[derive(Serialize)]
pub struct Change {
    /// The name in A, or else in B. The names along a call path have ` / ` between them.
    pub name: String,
    pub short_name: String,
    pub a: Option<TimeStatistics>,
    pub b: Option<TimeStatistics>,
    /// The time in B less that in A.
    pub change_seconds: f64,
    pub verdict: Verdict,
}

/// The times of something in A and in B.
type Pair = [Option<TimeStatistics>; 2];

impl Diff {
    pub fn of(a: &Summary, b: &Summary) -> Self {
        let both = [a, b];
        let renaming = Renaming::between(both.map(|it| {
            let of_paths = it.call_paths.iter().map(|it| &*it.name);
            of_paths
                .chain(it.kernels.iter().map(|it| &*it.name))
                .collect()
        }));
        let runs = both.map(|it| it.seconds * it.processes.len() as f64);
        let (host, device) = (Noise::of_host(runs), Noise::of_device(runs));
        let table = |noise, rows: &dyn Fn(&Summary) -> Vec<(&str, TimeStatistics)>| {
            let mut pairs = BTreeMap::<&str, Pair>::new();
            for (side, summary) in both.into_iter().enumerate() {
                for (name, times) in rows(summary) {
                    pairs.entry(renaming.in_a(name)).or_default()[side] = Some(times);
                }
            }
            let change = |(name, pair): (&str, _)| {
                Change::new(name.to_owned(), name.to_owned(), pair, noise)
            };
            sorted(pairs.into_iter().map(change).collect())
        };
        let calls = |is_mpi| {
            table(host, &|it| {
                it.calls
                    .iter()
                    .filter(|it| it.is_mpi == is_mpi)
                    .map(|it| (&*it.name, it.times))
                    .collect()
            })
        };
        let mut kernels = table(device, &|it| {
            it.kernels.iter().map(|it| (&*it.name, it.times)).collect()
        });
        let short = shorten(&kernels.iter().map(|it| &*it.name).collect::<Vec<_>>());
        kernels
            .iter_mut()
            .zip(short)
            .for_each(|(kernel, short)| kernel.short_name = short);
        let [a, b] = both.map(|it| RunRow {
            seconds: it.seconds,
            processes: it.processes.len(),
            complete: it.complete,
        });
        Self {
            version: 1,
            a,
            b,
            copies: table(device, &|it| {
                it.copies
                    .iter()
                    .map(|it| (&*it.direction, it.times))
                    .collect()
            }),
            calls: calls(false),
            mpi: calls(true),
            call_paths: call_paths(both, &renaming, &kernels, runs),
            kernels,
        }
    }
}

impl Change {
    fn new(name: String, short_name: String, [a, b]: Pair, noise: Noise) -> Self {
        let seconds = |side: Option<TimeStatistics>| side.map_or(0.0, |it| it.seconds);
        Self {
            name,
            short_name,
            a,
            b,
            change_seconds: seconds(b) - seconds(a),
            verdict: Verdict::of(a, b, noise),
        }
    }
}

fn sorted(mut changes: Vec<Change>) -> Vec<Change> {
    changes.sort_by(|a, b| b.change_seconds.abs().total_cmp(&a.change_seconds.abs()));
    changes
}

/// Compares call paths by their names alone, since an edit moves lines.
fn call_paths(
    both: [&Summary; 2],
    renaming: &Renaming,
    kernels: &[Change],
    runs: [f64; 2],
) -> Vec<Change> {
    struct JoinedPath<'a> {
        parent: Option<usize>,
        name: &'a str,
        kind: Category,
        pair: Pair,
    }
    let (mut paths, mut indices) = (Vec::new(), HashMap::new());
    for (side, summary) in both.into_iter().enumerate() {
        let mut joined = Vec::new();
        for row in &summary.call_paths {
            let parent = row.parent.and_then(|it| joined.get(it).copied());
            let (name, kind) = (renaming.in_a(&row.name), row.kind);
            let index = *indices.entry((parent, name, kind)).or_insert_with(|| {
                paths.push(JoinedPath {
                    parent,
                    name,
                    kind,
                    pair: Pair::default(),
                });
                paths.len() - 1
            });
            paths[index].pair[side]
                .get_or_insert_default()
                .add(&row.times());
            joined.push(index);
        }
    }
    let short: ShortNames = kernels
        .iter()
        .map(|it| (&*it.name, &*it.short_name))
        .collect();
    let change = |path: &JoinedPath| {
        let chain = std::iter::successors(Some(path), |it| Some(&paths[it.parent?]));
        let mut names: Vec<_> = chain.map(|it| it.name).collect();
        names.reverse();
        let short_names: Vec<_> = names.iter().map(|it| short.of(it)).collect();
        let noise = match path.kind.is_device_work() {
            true => Noise::of_device(runs),
            false => Noise::of_host(runs),
        };
        Change::new(names.join(" / "), short_names.join(" / "), path.pair, noise)
    };
    sorted(paths.iter().map(change).collect())
}
