//! The names of the kernels that compilers make of target regions.

use zescore_adapter::definitions::Region;
use zescore_runtime::functions::fortran_name;

/// Turns `__omp_offloading_DEVICE_FILE_ROUTINE_lLINE` into `ROUTINE:LINE`. What follows the line
/// tells several regions on one line apart, and stays.
pub fn name(symbol: &str) -> Option<String> {
    let rest = symbol
        .strip_prefix("__omp_offloading_")?
        .splitn(3, '_')
        .nth(2)?;
    let (routine, line) = rest.rsplit_once("_l")?;
    line.starts_with(|it: char| it.is_ascii_digit())
        .then_some(())?;
    let routine = fortran_name(routine, true).unwrap_or_else(|| Region::kernel(routine).name);
    Some(format!("{}:{line}", routine.replace("MAIN__", "MAIN")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_named_after_its_routine_and_its_line() {
        for (rest, expected) in [
            ("stream_mp_dot__l157", "stream::dot:157"),
            ("smooth_level__l13", "smooth_level:13"),
            ("MAIN___l23", "MAIN:23"),
            ("main_l8_1", "main:8_1"),
            ("_Z4axpyPf_l40", "axpy(float*):40"),
        ] {
            let symbol = format!("__omp_offloading_fe00_99c954_{rest}");
            assert_eq!(name(&symbol).as_deref(), Some(expected));
        }
        for other in [
            "smooth_l13",
            "__omp_offloading_fe00_99c954_top_level",
            "__omp_offloading_",
        ] {
            assert_eq!(name(other), None);
        }
    }
}
