//! `MANIFEST.md` and `scorep.cfg`, which tell people what a directory holds and how it was made.

use std::fs;
use std::io;
use std::path::Path;

use zescore_analysis::CREATOR;
use zescore_analysis::read::{ClockAlignment, Recording};
use zescore_analysis::summary::Summary;
use zescore_analysis::units::seconds;
use zescore_analysis::words::printable;
use zescore_journal::definitions::Annotation;

use crate::scorep::MergeStatus;

const MANIFEST: &str = "MANIFEST.md";
const FILTER: &str = "scorep.filter";
const SETTINGS: &str = "scorep.cfg";

/// Writes the files that go with `results` into `folder`, and names them.
pub fn write(
    recording: &Recording,
    report: &Summary,
    scorep: Option<&MergeStatus>,
    results: &[String],
    folder: &Path,
) -> io::Result<Vec<String>> {
    let mut written = Vec::new();
    // Only a process can tell which settings were in force.
    if !recording.processes.is_empty() {
        fs::write(folder.join(SETTINGS), settings(recording, scorep))?;
        written.push(SETTINGS.to_owned());
    }
    let mut processes = recording.processes.iter();
    if let Some(text) = processes.find_map(|process| process.annotation(None, Annotation::FILTER)) {
        fs::write(folder.join(FILTER), text)?;
        written.push(FILTER.to_owned());
    }
    fs::write(
        folder.join(MANIFEST),
        manifest(
            report,
            recording.clocks,
            scorep,
            &[results, &written].concat(),
        ),
    )?;
    written.push(MANIFEST.to_owned());
    Ok(written)
}

/// Gives Score-P's settings, if its results are part of ours, and then those that only we have.
fn settings(recording: &Recording, scorep: Option<&MergeStatus>) -> String {
    let mut text = match scorep {
        Some(MergeStatus::Merged { directory, .. }) => {
            fs::read_to_string(Path::new(directory).join(SETTINGS)).unwrap_or_default()
        }
        _ => String::new(),
    };
    let annotations = recording.processes.iter().flat_map(|it| &it.annotations);
    let of_sources = annotations
        .filter(|it| it.name == Annotation::SETTING)
        .filter_map(|it| it.value.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
    for (name, value) in recording.settings.variables().into_iter().chain(of_sources) {
        if !text
            .lines()
            .any(|line| line.split('=').next() == Some(&name))
        {
            text += &format!("{name}={}\n", quoted(&value));
        }
    }
    text
}

fn manifest(
    report: &Summary,
    clocks: ClockAlignment,
    scorep: Option<&MergeStatus>,
    files: &[String],
) -> String {
    let state = if report.complete {
        "complete"
    } else {
        "incomplete"
    };
    let mut lines = vec![
        "# Experiment directory".to_owned(),
        String::new(),
        format!("Written by {CREATOR}. The measurement is {state}."),
        String::new(),
        format!("- {}", report.operations),
    ];
    lines.extend(
        report
            .remarks()
            .iter()
            .map(|remark| format!("- {}", literal(remark))),
    );
    lines.push(format!("- {}", alignment(clocks, scorep)));
    lines.extend(scorep.map(|status| format!("- {}", literal(&status.to_string()))));
    lines.extend(["", "| File | Content |", "|---|---|"].map(String::from));
    let files = files
        .iter()
        .map(String::as_str)
        .chain([super::SummaryFile::FILE, "journal-*"]);
    lines.extend(files.map(|name| format!("| {} | {} |", code(name), content(name))));
    lines.join("\n") + "\n"
}

fn alignment(clocks: ClockAlignment, scorep: Option<&MergeStatus>) -> String {
    match (clocks, scorep) {
        (ClockAlignment::Shared, _) => "All processes read the same clock".to_owned(),
        (_, Some(MergeStatus::Merged { .. })) => {
            "The hosts' clocks are aligned by Score-P".to_owned()
        }
        (ClockAlignment::Measured { error }, _) => format!(
            "The hosts' clocks are aligned by offsets measured over MPI, each to {} or better",
            seconds(error as f64 / 1e9)
        ),
        (ClockAlignment::WallTime, _) => {
            "The hosts' clocks are aligned by wall time where no offset \
            was measured over MPI, and so only as well as the hosts agree on the date"
                .to_owned()
        }
    }
}

fn content(file: &str) -> &'static str {
    match file {
        "traces.otf2" => "The OTF2 trace: open this file in Vampir or `otf2-print`",
        "traces.def" => "The trace's definitions",
        "traces" => "The trace's events, by location",
        FILTER => "The filter that was in force",
        SETTINGS => "The variables that were in force",
        super::SummaryFile::FILE => "What `zescore report` shows",
        "journal-*" => {
            "The raw records of each process; for `zescore finalize`, `zescore export`, and the report's findings and timeline"
        }
        _ => "The call-path profile: open it in Cube",
    }
}

/// Gives `text` as Markdown that shows just that text. An underscore within a word means nothing.
fn literal(text: &str) -> String {
    let characters: Vec<_> = printable(text).chars().collect();
    let is_in_word = |index: usize| characters.get(index).is_some_and(|it| it.is_alphanumeric());
    let mut escaped = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let is_harmless =
            character == '_' && is_in_word(index.wrapping_sub(1)) && is_in_word(index + 1);
        escaped.extend(("\\`*_[]<>&|~$#".contains(character) && !is_harmless).then_some('\\'));
        escaped.push(character);
    }
    escaped
}

/// Gives a file's name as a cell of a table. It may hold anything, since the user names the
/// profile.
fn code(name: &str) -> String {
    match name.contains(['`', '|']) || printable(name) != name {
        true => literal(name),
        false => format!("`{name}`"),
    }
}

/// Quotes `value` so that a shell would read it back.
fn quoted(value: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.,/".contains(c);
    if !value.is_empty() && value.chars().all(is_plain) {
        value.to_owned()
    } else {
        format!("'{}'", value.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let hostile = "<img src=x> [a](b) *c* _d_ my_kernel\n# e";
        let expected = r"\<img src=x\> \[a\](b) \*c\* \_d\_ my_kernel\\n\# e";
        assert_eq!(literal(hostile), expected);
        assert_eq!(
            [code("a.cubex"), code("a`|.cubex")],
            ["`a.cubex`", r"a\`\|.cubex"]
        );
    }
}
