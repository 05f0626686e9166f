//! The table of all sources of events. `CONTRIBUTING.md` says how to add one.

use zescore_adapter::config::BadVariable;
use zescore_setup::{DeviceApi, Setup, Variable};

/// Gives the macro `$user` a line for each source: its crate and, if it has one, its set-up crate.
///
/// Sources are loaded in this order. `zescore_functions` may begin the measurement, so it comes last.
#[macro_export]
macro_rules! table {
    ($user:ident) => {
        $user! {
            zescore_level_zero, zescore_level_zero_setup;
            zescore_cuda, zescore_cuda_setup;
            zescore_sycl, zescore_sycl_setup;
            zescore_scorep, zescore_scorep_setup;
            zescore_mpi, zescore_mpi_setup;
            zescore_kokkos;
            zescore_openmp;
            zescore_itt;
            zescore_nvtx;
            zescore_user;
            zescore_functions;
        }
    };
}

macro_rules! setups {
    ($($source:ident $(, $setup:ident)?;)*) => {
        /// The set-up of each source that the command has to know of.
        pub static SETUPS: &[&Setup] = &[$($(&$setup::SETUP,)?)*];
    };
}

table!(setups);

pub fn variables() -> impl Iterator<Item = &'static Variable> {
    SETUPS.iter().flat_map(|setup| setup.variables)
}

pub fn check_variables() -> Result<(), BadVariable> {
    variables().try_for_each(|variable| (variable.check)())
}

/// The sources that have devices, each with its name.
pub fn device_apis() -> impl Iterator<Item = (&'static str, &'static DeviceApi)> {
    SETUPS.iter().filter_map(|it| Some((it.name, it.devices?)))
}
