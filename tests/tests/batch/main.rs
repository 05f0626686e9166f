//! Jobs of several ranks, under real launchers.

/// Makes a test of each function for each MPI.
macro_rules! with_each_mpi {
    ($($test:ident),* $(,)?) => {
        with_each_mpi!(@one openmpi: $($test)*);
        with_each_mpi!(@one mpich: $($test)*);
    };
    (@one $mpi:ident: $($test:ident)*) => {
        mod $mpi {
            $(#[test]
            fn $test() {
                super::$test(zescore_tests::need!(crate::support::Mpi::find(stringify!($mpi))));
            })*
        }
    };
}

mod clocks;
mod deaths;
mod entries;
mod messages;
mod mpi;
mod side_by_side;
mod slurm;
mod support;
mod waits;
