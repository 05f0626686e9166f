//! Names Fortran routines as Score-P's plug-in for GCC does: `smooth`, and `solver::relax`.

pub fn is_source(file: &str) -> bool {
    const EXTENSIONS: [&str; 10] = [
        "f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08", "f18",
    ];
    let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS
        .iter()
        .any(|it| it.eq_ignore_ascii_case(extension))
}

pub fn is_runtime_symbol(symbol: &str) -> bool {
    symbol.starts_with("_gfortran_") || symbol.starts_with("for_set_reentrancy")
}

/// The name of the routine with this symbol of gfortran's or ifx's.
///
/// A C function may end in an underscore too, so that counts only if the code `is_fortran`.
pub fn name(symbol: &str, is_fortran: bool) -> Option<String> {
    // GCC numbers internal procedures and its own clones, as in `inner.0` and `relax_.constprop.0`.
    let symbol = symbol
        .split('.')
        .next()
        .filter(|it| !it.starts_with("_Z"))?;
    if let Some((module, routine)) = symbol
        .strip_prefix("__")
        .and_then(|it| it.split_once("_MOD_"))
    {
        return Some(format!("{module}::{routine}"));
    }
    let name = symbol
        .strip_suffix('_')
        .filter(|it| is_fortran && !it.is_empty())?;
    let name = name
        .rsplit("_IP_")
        .next()
        .filter(|it| !it.contains(char::is_uppercase))?;
    Some(name.replacen("_mp_", "::", 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routines_have_the_names_of_their_source() {
        for (symbol, expected) in [
            ("smooth_", "smooth"),
            ("small_product_", "small_product"),
            ("__solver_MOD_relax", "solver::relax"),
            ("__solver_MOD_relax.constprop.0", "solver::relax"),
            ("solver_mp_relax_", "solver::relax"),
            ("heat_IP_inner_", "inner"),
        ] {
            assert_eq!(name(symbol, true).as_deref(), Some(expected));
        }
    }

    #[test]
    fn other_symbols_stay_as_they_are() {
        for (symbol, is_fortran) in [
            ("work_", false),
            ("a_mp_b_", false),
            ("MAIN__", true),
            ("_Z1fIiEvT_", true),
            ("_", true),
        ] {
            assert_eq!(name(symbol, is_fortran), None, "{symbol}");
        }
    }
}
