//! Matches the names that differ only by a compiler's hash, or by a line that an edit has moved.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The name in A for each name that only B has, if there is one.
pub struct Renaming<'a>(HashMap<&'a str, &'a str>);

impl<'a> Renaming<'a> {
    /// Two names match if no other that is in only one of A and B is like them.
    pub fn between([a, b]: [BTreeSet<&'a str>; 2]) -> Self {
        let mut alike = HashMap::<String, [Vec<&str>; 2]>::new();
        for (side, names) in [a.difference(&b), b.difference(&a)].into_iter().enumerate() {
            names.for_each(|name| alike.entry(without_hashes(name)).or_default()[side].push(name));
        }
        let unique = alike
            .into_values()
            .filter(|sides| sides.iter().all(|it| it.len() == 1));
        let moved = by_routine([&a, &b]).filter(|[a, b]| a.len() == b.len());
        let moved = moved.flat_map(|[a, b]| b.into_values().zip(a.into_values()));
        Self(unique.map(|[a, b]| (b[0], a[0])).chain(moved).collect())
    }

    pub fn in_a(&self, name: &'a str) -> &'a str {
        self.0.get(name).copied().unwrap_or(name)
    }
}

/// Groups the names of the form `routine:line`, which OpenMP's constructs have, and orders each group.
fn by_routine<'a>(
    sides: [&BTreeSet<&'a str>; 2],
) -> impl Iterator<Item = [BTreeMap<(u32, &'a str), &'a str>; 2]> + use<'a> {
    let mut routines = HashMap::<&str, [BTreeMap<_, _>; 2]>::new();
    for (side, names) in sides.into_iter().enumerate() {
        for &name in names {
            let (routine, place) = name.rsplit_once(':').unwrap_or_default();
            let (line, rest) = place.split_once('_').unwrap_or((place, ""));
            if let Ok(line) = line.parse() {
                routines.entry(routine).or_default()[side].insert((line, rest), name);
            }
        }
    }
    routines.into_values()
}

/// Drops each word that is a long hexadecimal number, and the short one that names the file system
/// in OpenMP's kernels. A decimal number counts only if it is too long to be a size.
fn without_hashes(name: &str) -> String {
    let mut kept = String::new();
    for part in name.split_inclusive(|it: char| !it.is_ascii_alphanumeric()) {
        let word = part.trim_end_matches(|it: char| !it.is_ascii_alphanumeric());
        let digits = word.strip_prefix("0x").unwrap_or(word);
        let shortest = match digits.bytes().all(|it| it.is_ascii_digit()) {
            _ if kept.trim_end_matches('_').ends_with("omp_offloading") => 1,
            true => 8,
            false => 6,
        };
        let is_hash = digits.len() >= shortest && digits.bytes().all(|it| it.is_ascii_hexdigit());
        kept += &part[if is_hash { word.len() } else { 0 }..];
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_may_differ_and_sizes_may_not() {
        let matches = |a, b| Renaming::between([[a].into(), [b].into()]).in_a(b) == a;
        assert!(matches(
            "__omp_offloading_fe00_99c954_dot_l157",
            "__omp_offloading_802_41007_dot_l157"
        ));
        assert!(matches(
            "_GLOBAL__N__1a2b3c4d_6_app_cu_90abcdef::k",
            "_GLOBAL__N__77f0e1d2_6_app_cu_12345678::k"
        ));
        assert!(matches("solve.llvm.8412356798812", "solve.llvm.1290876534"));
        assert!(!matches("tile<100000>", "tile<200000>"));
        let two = Renaming::between([["k_abc123", "k_abc124"].into(), ["k_abc125"].into()]);
        assert_eq!(two.in_a("k_abc125"), "k_abc125");
    }

    #[test]
    fn the_constructs_of_a_routine_match_in_their_order_if_they_are_as_many() {
        let a = ["dot:9", "dot:10", "sum:4"];
        let renaming = Renaming::between([a.into(), ["dot:10", "dot:11", "sum:5", "sum:7"].into()]);
        let found = ["dot:10", "dot:11", "sum:5"].map(|it| renaming.in_a(it));
        assert_eq!(found, ["dot:9", "dot:10", "sum:5"]);
    }
}
