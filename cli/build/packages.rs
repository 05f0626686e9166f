//! The workspace's packages and their dependencies, as `cargo metadata` reports them.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::{Result, output};

pub struct Package {
    pub name: String,
    pub version: String,
    /// The SPDX expression of the manifest, which may be empty.
    pub license: String,
    pub folder: PathBuf,
    pub is_ours: bool,
    is_macro: bool,
    /// The ids of its dependencies, without those for tests and build scripts.
    dependencies: Vec<String>,
}

/// The packages by their ids.
pub struct Packages(BTreeMap<String, Package>);

impl Packages {
    pub fn ask_cargo() -> Result<Self> {
        let mut cargo = Command::new(env::var("CARGO")?);
        cargo.args(["metadata", "--format-version=1", "--locked"]);
        cargo.args(["--filter-platform", &env::var("TARGET")?]);
        let metadata: Value = serde_json::from_str(&output(&mut cargo)?)?;

        let nodes = &metadata["resolve"]["nodes"];
        let packages = items(&metadata["packages"]).map(|package| {
            let dependencies = items(nodes)
                .filter(|node| node["id"] == package["id"])
                .flat_map(|node| items(&node["deps"]))
                .filter(|edge| items(&edge["dep_kinds"]).any(|it| it["kind"].is_null()));
            let read = Package {
                name: text(&package["name"]),
                version: text(&package["version"]),
                license: text(&package["license"]),
                folder: Path::new(&text(&package["manifest_path"])).with_file_name(""),
                is_ours: package["source"].is_null(),
                is_macro: items(&package["targets"]).any(|it| it["kind"][0] == "proc-macro"),
                dependencies: dependencies.map(|edge| text(&edge["pkg"])).collect(),
            };
            (text(&package["id"]), read)
        });
        Ok(Self(packages.collect()))
    }

    /// Gives the packages named `roots` and all that may be linked into them. Cargo reports the
    /// features of the whole workspace together, so there can be a few too many.
    pub fn linked_into(&self, roots: &[&str]) -> Vec<&Package> {
        let is_root = |id: &&String| roots.contains(&&*self.0[*id].name);
        let mut pending: Vec<_> = self.0.keys().filter(is_root).collect();
        let mut linked = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if !self.0[id].is_macro && linked.insert(id) {
                pending.extend(&self.0[id].dependencies);
            }
        }
        linked.into_iter().map(|id| &self.0[id]).collect()
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(string: &Value) -> String {
    string.as_str().unwrap_or_default().to_owned()
}
