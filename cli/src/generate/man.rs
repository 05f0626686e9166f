//! A man page: what `--help` says, the variables, and where to read on.

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, italic, roman};

/// The file name and the text of the page for `zescore` or for one of its subcommands.
pub fn page(subject: &Command) -> io::Result<(String, Vec<u8>)> {
    // `Man` leaves out an empty date, and what follows would take its place.
    let man = Man::new(subject.clone())
        .date("\"\"")
        .source(zescore_analysis::CREATOR);
    let mut text = Vec::new();
    man.render(&mut text)?;

    let mut rest = Roff::new();
    environment(&mut rest, matches!(subject.get_name(), "zescore" | "run"));
    see_also(&mut rest, subject);
    text.extend(rest.to_roff().bytes());
    Ok((man.get_filename(), text))
}

fn environment(roff: &mut Roff, of_a_measurement: bool) {
    roff.control("SH", ["ENVIRONMENT"]);
    let mut entry = |name: &str, default: &str, help: &str| {
        roff.control("TP", []);
        roff.text([bold(name), roman("="), italic(default)]);
        roff.text([roman(help)]);
    };
    for (name, default, help) in crate::variables::all().filter(|_| of_a_measurement) {
        entry(name, &default, help);
    }
    let levels = "The log level: off, error, warn, info, debug or trace";
    entry("ZESCORE_LOG", "warn", levels);
}

fn see_also(roff: &mut Roff, subject: &Command) {
    roff.control("SH", ["SEE ALSO"]);
    if subject.get_name() != "zescore" {
        roff.text([bold("zescore"), roman("(1).")]);
    }
    let manual = italic("share/doc/zescore");
    roff.text([roman("The manual is in "), manual, roman(".")]);
}
