//! `zescore generate`, through which `make install` gets man pages, completions and licences.

mod man;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Command;
use clap::builder::Resettable;
use clap_complete::Shell;

/// Where each shell looks, below `share`.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/zescore"),
    (Shell::Fish, "fish/vendor_completions.d/zescore.fish"),
    (Shell::Zsh, "zsh/site-functions/_zescore"),
];

/// The licence files of the third-party code, with their paths: see `build/licenses.rs`.
static LICENSES: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/licenses.rs"));

#[derive(clap::Args)]
pub struct Options {
    /// The folder `share` of an installation
    share: PathBuf,
}

pub fn main(options: &Options, command: &Command) -> Result<()> {
    let mut command = visible(command).version(env!("CARGO_PKG_VERSION"));
    command.build();
    for subject in command.get_subcommands().chain([&command]) {
        let (name, page) = man::page(subject)?;
        write(&options.share.join("man/man1").join(name), &page)?;
    }
    for (shell, file) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "zescore", &mut script);
        write(&options.share.join(file), &script)?;
    }
    for (file, text) in LICENSES {
        write(&options.share.join("doc/zescore/licenses").join(file), text)?;
    }
    Ok(())
}

/// Copies a command without the hidden options and subcommands, which completions would offer.
fn visible(command: &Command) -> Command {
    let subcommands = command.get_subcommands().filter(|c| !c.is_hide_set());
    Command::new(command.get_name().to_owned())
        .about(command.get_about().cloned().unwrap_or_default())
        .long_about(Resettable::from(command.get_long_about().cloned()))
        .args(command.get_arguments().filter(|a| !a.is_hide_set()))
        .subcommands(subcommands.map(visible))
        .subcommand_required(command.is_subcommand_required_set())
        .disable_help_subcommand(true)
}

fn write(file: &Path, contents: &[u8]) -> Result<()> {
    (file.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(file, contents))
        .with_context(|| format!("cannot write {file:?}"))
}
