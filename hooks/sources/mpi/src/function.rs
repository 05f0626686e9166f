//! MPI's functions, and the symbols under which each binding has them.

use zescore_adapter::definitions::Pattern;
use zescore_mpi_setup::group;

include!("generated/functions.rs");

pub struct Function {
    /// The name in C.
    pub name: &'static str,
    /// The number of arguments in C.
    pub arguments: usize,
    /// The function is recorded if all of these groups are enabled.
    pub groups: u32,
    pub pattern: Pattern,
    /// Whether this is the variant whose counts are of the type `MPI_Count`.
    pub has_large_counts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    C,
    /// `mpif.h`, or one of the modules `mpi` and `mpi_f08`.
    Fortran,
    /// The name in C that begins with `PMPI_`.
    Profiling,
}

impl Function {
    const fn new(name: &'static str, arguments: usize, groups: u32, pattern: Pattern) -> Self {
        Self {
            name,
            arguments,
            groups,
            pattern,
            has_large_counts: matches!(name.as_bytes(), [.., b'_', b'c']),
        }
    }

    /// Whether the function returns an error code in C, and not a time, an address or a handle.
    #[cold]
    pub fn returns_code(&self) -> bool {
        let others = ["_Wti", "_Aint_", "_c2f", "_f2c", "_toint", "_fromint"];
        !others.iter().any(|part| self.name.contains(part))
    }

    /// The position of the argument `ierror` in Fortran, if it follows the arguments that C has.
    pub fn fortran_error_argument(&self) -> Option<usize> {
        let others = [
            "MPI_Init",
            "MPI_Init_thread",
            "MPI_Info_create_env",
            "MPI_Pcontrol",
        ];
        (self.returns_code() && !others.contains(&self.name)).then_some(self.arguments)
    }

    /// The name without `MPI_`, and the same for both sizes of counts.
    pub fn stem(&self) -> &'static str {
        let name = &self.name["MPI_".len()..];
        name.strip_suffix("_c").unwrap_or(name)
    }
}

/// Gives the index in [`FUNCTIONS`] of the function that a symbol stands for.
pub fn identify(symbol: &[u8]) -> Option<(usize, Binding)> {
    let name = symbol.strip_prefix(b"P").unwrap_or(symbol);
    name.get(..4)
        .filter(|it| it.eq_ignore_ascii_case(b"mpi_"))?;
    let (name, is_profiling) = (str::from_utf8(name).ok()?, name.len() < symbol.len());
    let lower = name.to_ascii_lowercase();
    let stem = lower.trim_end_matches('_');
    let (stem, size) = stem
        .strip_suffix("_large")
        .map_or((stem, ""), |it| (it, "_c"));
    let suffixes = ["_f08ts", "_f08", "_fts", "_cptr"];
    let stem = (suffixes.iter().find_map(|it| stem.strip_suffix(it))).unwrap_or(stem);
    let wanted = stem.bytes().chain(size.bytes());
    let compare =
        |it: &Function| (it.name.bytes().map(|it| it.to_ascii_lowercase())).cmp(wanted.clone());
    let index = FUNCTIONS.binary_search_by(compare).ok()?;
    // Libraries of multi-precision integers have an `mpi_init` too, with no underscore at its end.
    let is_fortran = name.ends_with('_') || !name.contains(char::is_lowercase);
    match (name == FUNCTIONS[index].name, is_profiling) {
        (true, false) => Some((index, Binding::C)),
        (true, true) => Some((index, Binding::Profiling)),
        (false, _) => (is_fortran && !is_profiling).then_some((index, Binding::Fortran)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(symbol: &str) -> Option<(&'static str, Binding)> {
        identify(symbol.as_bytes()).map(|(index, binding)| (FUNCTIONS[index].name, binding))
    }

    #[test]
    fn every_function_is_found_under_its_own_name() {
        for function in &FUNCTIONS {
            assert_eq!(named(function.name), Some((function.name, Binding::C)));
        }
    }

    #[test]
    fn every_ierror_is_among_the_arguments_that_are_passed_on() {
        let last = FUNCTIONS
            .iter()
            .filter_map(Function::fortran_error_argument)
            .max();
        assert_eq!(last, Some(crate::arguments::MOST_ARGUMENTS - 1));
    }

    #[test]
    fn each_binding_has_its_spellings() {
        for symbol in [
            "mpi_send_",
            "mpi_send__",
            "MPI_SEND",
            "mpi_send_f08_",
            "mpi_send_f08ts_",
        ] {
            assert_eq!(
                named(symbol),
                Some(("MPI_Send", Binding::Fortran)),
                "{symbol}"
            );
        }
        assert_eq!(
            named("mpi_send_f08ts_large_"),
            Some(("MPI_Send_c", Binding::Fortran))
        );
        assert_eq!(named("PMPI_Send"), Some(("MPI_Send", Binding::Profiling)));
        for other in [
            "mpi_init",
            "pmpi_send_",
            "PMPI_SEND",
            "MPI_F_STATUS_IGNORE",
            "MPI_",
            "P",
        ] {
            assert_eq!(named(other), None, "{other}");
        }
    }
}
