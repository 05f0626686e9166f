//! Matches the names that differ only by a compiler's hash.

use std::collections::{BTreeSet, HashMap};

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
        Self(unique.map(|[a, b]| (b[0], a[0])).collect())
    }

    pub fn in_a(&self, name: &'a str) -> &'a str {
        self.0.get(name).copied().unwrap_or(name)
    }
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
    fn hashes_may_differ_and_sizes_and_lines_may_not() {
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
        assert!(!matches("tile<100000>", "tile<200000>") && !matches("dot:157", "dot:158"));
        let two = Renaming::between([["k_abc123", "k_abc124"].into(), ["k_abc125"].into()]);
        assert_eq!(two.in_a("k_abc125"), "k_abc125");
    }
}
