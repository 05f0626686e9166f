//! The drivers that a program can run on. Intel's run over the emulated card of `tests/card/`.

use std::path::PathBuf;

use crate::US;
use crate::parts::{optional, repository};

/// Names the file of the card's log, and so tells a program that it runs on the card.
pub(crate) const CARD_TRUTH: &str = "CARD_TRUTH";
const LTS: &str = "ZESCORE_TEST_LTS_DRIVER";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Soft,
    /// Intel's driver, as Debian unstable packages it.
    Packaged,
    /// Intel's long-term release, if `ZESCORE_TEST_LTS_DRIVER` names its library.
    Lts,
}

impl Driver {
    pub const ALL: [Self; 3] = [Self::Soft, Self::Packaged, Self::Lts];
    pub const INTELS: [Self; 2] = [Self::Packaged, Self::Lts];

    /// How far a time in the trace may be from the log's, in nanoseconds.
    pub fn tolerance(self) -> u64 {
        match self {
            Self::Soft => US,
            Self::Packaged | Self::Lts => 200,
        }
    }
}

/// Whether this process is a test's program on the card.
pub fn is_on_card() -> bool {
    std::env::var_os(CARD_TRUTH).is_some()
}

/// The libraries that run a program on one of Intel's drivers.
pub struct CardStack {
    pub card: PathBuf,
    pub driver: PathBuf,
    /// The driver needs a newer C library than the system may have, and so its own dynamic linker.
    pub linker: PathBuf,
    /// A search path with that C library, the loader, the compiler and the SYCL runtime.
    pub libraries: String,
}

impl CardStack {
    /// Finds the parts for one of Intel's drivers. Gives `None` if the test has to be skipped.
    pub fn find(driver: Driver) -> Option<Self> {
        let folder = optional(".deps/intel-driver")?;
        let driver = match driver {
            Driver::Soft => panic!("the soft device needs no card"),
            Driver::Packaged => folder.join("libze_intel_gpu.so.1"),
            Driver::Lts => lts_library()?,
        };
        let libraries = std::env::join_paths([&folder, &repository(".deps/sycl/lib")]).unwrap();
        Some(Self {
            card: optional("target/programs/libcard.so")?,
            driver,
            linker: folder.join("ld-linux-x86-64.so.2"),
            libraries: libraries.into_string().unwrap(),
        })
    }
}

/// No package has this driver, so CI may lack it.
fn lts_library() -> Option<PathBuf> {
    let Some(library) = std::env::var_os(LTS).filter(|path| !path.is_empty()) else {
        static REPORTED: std::sync::Once = std::sync::Once::new();
        REPORTED
            .call_once(|| zescore_sample::skip(&format!("the LTS driver, since {LTS} is not set")));
        return None;
    };
    let library = repository("").join(library);
    assert!(library.is_file(), "{LTS}: there is no {library:?}");
    Some(library)
}
