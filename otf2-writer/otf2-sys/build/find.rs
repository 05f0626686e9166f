//! Where OTF2 is. `scripts/lib/find_otf2.sh` searches in the same order for `configure`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const OLDEST: (u32, u32) = (3, 0);
/// The variable in which `make dist` names an OTF2 that was compiled for an old C library.
const FOR_DIST: &str = "ZESCORE_DIST_OTF2";

pub struct Installation {
    pub version: (u32, u32),
    pub folders: Vec<PathBuf>,
    /// OTF2's own library, as after `-l`.
    pub library: String,
    /// The libraries that it needs in turn.
    pub dependencies: Vec<String>,
}

impl Installation {
    /// Reads a text that ends in the version, and linker flags. Gives `None` if OTF2 is too old.
    fn parse(version: &str, flags: &str) -> Option<Self> {
        let mut numbers = version.split_whitespace().last()?.split(['.', '-']);
        let mut number = || numbers.next()?.parse().ok();
        let version = (number()?, number()?);
        let values = |flag| (flags.split_whitespace()).filter_map(move |w| w.strip_prefix(flag));
        let mut libraries = values("-l").map(String::from);
        let installation = Self {
            version,
            folders: values("-L").map(PathBuf::from).collect(),
            library: libraries.next()?,
            dependencies: libraries.collect(),
        };
        (version >= OLDEST).then_some(installation)
    }
}

/// Gives the OTF2 of `make dist`, else what `configure` recorded, else the system's, else the one
/// that `make` fetched.
pub fn installation(workspace: &Path, out: &Path) -> Result<Installation, String> {
    println!("cargo::rerun-if-env-changed={FOR_DIST}");
    if let Some(prefix) = env::var_os(FOR_DIST) {
        return fetched(prefix.as_ref())
            .ok_or_else(|| format!("{FOR_DIST} names no OTF2 that scripts/setup has compiled"));
    }
    let record = workspace.join("config.mk");
    if let Ok(text) = fs::read_to_string(&record) {
        crate::watch(&record);
        return configured(&text)
            .ok_or_else(|| "config.mk names no usable OTF2: run ./configure again".into());
    }
    let mut found = by_otf2_config()
        .or_else(by_pkg_config)
        .or_else(|| fetched(&workspace.join(".deps/otf2")));
    // Cargo marks the clones that it makes for `cargo install --git`. Nobody runs `make` there.
    if found.is_none() && workspace.join(".cargo-ok").exists() {
        found = fetch(workspace, &out.join("deps"));
    }
    found.ok_or_else(|| format!("found no OTF2 {}.{} or later", OLDEST.0, OLDEST.1))
}

/// Fetches OTF2 as `make` does. Cargo shows the script's messages if the build then fails.
fn fetch(workspace: &Path, deps: &Path) -> Option<Installation> {
    if env::var("CARGO_NET_OFFLINE").is_ok_and(|value| value == "true") {
        return None;
    }
    let mut setup = Command::new(workspace.join("scripts/setup"));
    setup.arg("otf2").env("ZESCORE_DEPS", deps).status().ok()?;
    fetched(&deps.join("otf2"))
}

fn configured(text: &str) -> Option<Installation> {
    let value = |key| text.lines().find_map(|line| line.strip_prefix(key));
    Installation::parse(value("OTF2_VERSION =")?, value("OTF2_LIBS =")?)
}

fn by_otf2_config() -> Option<Installation> {
    let ask = |option| output("otf2-config", &[option]);
    let flags = format!("{} {}", ask("--ldflags")?, ask("--libs")?);
    Installation::parse(&ask("--version")?, &flags)
}

fn by_pkg_config() -> Option<Installation> {
    let flags = output("pkg-config", &["--libs", "--static", "otf2"])?;
    Installation::parse(&output("pkg-config", &["--modversion", "otf2"])?, &flags)
}

fn fetched(prefix: &Path) -> Option<Installation> {
    let version = fs::read_to_string(prefix.join("version")).ok()?;
    Some(Installation {
        folders: vec![prefix.join("lib")],
        ..Installation::parse(&version, "-lotf2 -lm")?
    })
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then_some(text)
}
