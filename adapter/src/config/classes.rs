//! The classes of calls and device work that can be switched on and off.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Classes: u32 {
        /// Calls that are in no other class.
        const API = 1;
        /// Kernels, and the calls that launch or replay them.
        const KERNEL = 1 << 1;
        /// The `callsite id` that ties device work to a call path.
        const KERNEL_CALLSITE = 1 << 2;
        /// Copies and fills, and their calls.
        const MEMCPY = 1 << 3;
        /// Allocations and the memory metric.
        const MALLOC = 1 << 4;
        /// Calls that wait, and commands that only order other work.
        const SYNC = 1 << 5;
        /// Calls of a runtime above the driver.
        const RUNTIME = 1 << 6;
        /// Calls that ask whether work is done, without waiting.
        const POLLING = 1 << 7;
        /// Calls that set a kernel's arguments and sizes.
        const ARGUMENTS = 1 << 8;
    }
}

impl Default for Classes {
    fn default() -> Self {
        Self::all() - Self::POLLING - Self::ARGUMENTS
    }
}

impl Classes {
    /// Parses a list of the classes' own names.
    pub fn parse(text: &str) -> Result<Self, String> {
        let names: Vec<_> = Self::all().lower_case_names().collect();
        let names: Vec<_> = names
            .iter()
            .map(|(name, class)| (&**name, *class))
            .collect();
        Self::parse_with(text, &names)
    }

    /// Parses a list in Score-P's syntax, for a source that has its own `names` for the classes.
    pub fn parse_with(text: &str, names: &[(&str, Self)]) -> Result<Self, String> {
        let bits = |&(name, classes): &(_, Self)| (name, classes.bits());
        let mut known: Vec<_> = names.iter().map(bits).collect();
        known.push(("all", Self::all().bits()));
        known.extend(["default", "yes", "true", "on", "1"].map(|n| (n, Self::default().bits())));

        // As in Score-P, naming `kernel_callsite` implies `kernel`.
        let text = text.to_ascii_lowercase();
        let words = super::syntax::words(&text).flat_map(|word| match word {
            "kernel_callsite" => vec!["kernel", word],
            "~kernel" => vec!["~kernel_callsite", word],
            _ => vec![word],
        });
        let words: Vec<_> = words.collect();
        super::syntax::bitset(&words.join(","), &known).map(Self::from_bits_retain)
    }

    /// The list that [`Self::parse`] turns into these classes.
    pub fn spelled(self) -> String {
        let names: Vec<_> = self.lower_case_names().map(|(name, _)| name).collect();
        if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(",")
        }
    }

    fn lower_case_names(self) -> impl Iterator<Item = (String, Self)> {
        let names = self.iter_names();
        names.map(|(name, class)| (name.to_ascii_lowercase(), class))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callsites_go_with_kernels() {
        let both = Classes::KERNEL | Classes::KERNEL_CALLSITE;
        assert_eq!(Classes::parse("kernel_callsite"), Ok(both));
        assert_eq!(
            Classes::parse("default,~kernel"),
            Ok(Classes::default() - both)
        );
    }

    #[test]
    fn classes_are_spelled_as_they_are_parsed() {
        for classes in [Classes::empty(), Classes::all() - Classes::SYNC] {
            assert_eq!(Classes::parse(&classes.spelled()), Ok(classes));
        }
    }
}
