//! Tells a program's labels from those that Kokkos makes up for a loop without one.

use zescore_adapter::definitions::Region;

/// Whether a label is a type's name that tells less than the kernel's own name does.
///
/// Kokkos names a loop after its functor, with `/` and its tag behind that. Before version 4.5
/// those names are mangled. The plain name of a functor of the program's is a good label.
pub fn is_obscure(label: &str) -> bool {
    let functor = label.split('/').next().unwrap_or_default();
    let is_mangled = functor.starts_with(|it: char| matches!(it, 'Z' | 'N' | '1'..='9'))
        && Region::kernel(&format!("_ZTS{functor}")).symbol.is_some();
    let is_wrapper = label.starts_with("Kokkos::Impl::CombinedFunctorReducer<");
    is_mangled || is_wrapper || label.contains("(lambda at ") || label.contains("::<lambda(")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lambdas_wrappers_and_mangled_names_are_obscure() {
        for label in [
            "(lambda at src/stream.cpp:113:36)",
            "main(int, char**)::<lambda(int)>",
            "Kokkos::Impl::CombinedFunctorReducer<Dot, Reducer>",
            "ZN6StreamIdE4copyEvEUllE_",
            "N2lj5ForceE/10TagCompute",
            "7Stencil",
        ] {
            assert!(is_obscure(label), "{label}");
        }
    }

    #[test]
    fn what_a_program_has_written_is_not() {
        for label in [
            "",
            "i",
            "Norm",
            "Zero",
            "3Dstencil",
            "2 steps",
            "lambda",
            "lj::Force/TagCompute",
        ] {
            assert!(!is_obscure(label), "{label}");
        }
    }
}
