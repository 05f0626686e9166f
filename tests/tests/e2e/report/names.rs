//! Whatever a program calls its kernels stays text in every format.

use std::process::Command;

use zescore_tests::parts::optional;
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, need, program, quiet_output};

use super::browser::Browser;
use super::{json, printed};

/// Each name, and how it is shown.
const NAMES: [(&[u8], &str); 12] = [
    (
        b"</script><script>alert(1)</script>",
        "</script><script>alert(1)</script>",
    ),
    (b"<!--<script>", "<!--<script>"),
    (
        b"</noscript><img src=x onerror=alert(1)>",
        "</noscript><img src=x onerror=alert(1)>",
    ),
    (
        b"a \"b\", 'c' &amp; ]]> {data} \\",
        "a \"b\", 'c' &amp; ]]> {data} \\",
    ),
    (b"=1+2", "=1+2"),
    (b"+1", "+1"),
    (b" -1", " -1"),
    (b"@SUM(A1)", "@SUM(A1)"),
    (b"\t=1\r\n", r"\t=1\r\n"),
    ("\x1b[2J\x7f\u{9b}".as_bytes(), r"\u{1b}[2J\u{7f}\u{9b}"),
    (
        "\u{202e}cba\u{2028}\u{2066}".as_bytes(),
        r"\u{202e}cba\u{2028}\u{2066}",
    ),
    (b"bad \xff\xc3", "bad \u{fffd}\u{fffd}"),
];

/// Prints the names in a profile, and those in a CSV file whose rows are all of one length.
const READER: &str = "
import csv, json, sys, tarfile
from xml.etree import ElementTree
anchor = ElementTree.parse(tarfile.open(sys.argv[1]).extractfile('anchor.xml'))
regions = [region.findtext('name') for region in anchor.iter('region')]
rows = list(csv.reader(open(sys.argv[2], encoding='utf-8', newline='')))
assert len({len(row) for row in rows}) == 1
print(json.dumps([regions, [row[1] for row in rows if row[0] == 'kernels']]))
";

fn long_name() -> String {
    "<b>x</b>".repeat(1_280)
}

fn is_harmless(character: char) -> bool {
    matches!(character, ' '..='~' | '\n' | 'µ' | '…' | '\u{fffd}')
}

#[test]
fn hostile_names_stay_text() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, long) = (gpu.immediate(IN_ORDER), long_name());
        for name in NAMES.iter().map(|name| name.0).chain([long.as_bytes()]) {
            list.launch(gpu.kernel(name), ());
        }
        list.wait();
    });
    let program = program.env("SCOREP_EXECUTABLE", "<i>&amp;");
    let outcome = program.run(Launch::Launcher);
    outcome.assert_success();
    let (directory, long) = (outcome.directory(), long_name());
    for options in [&[][..], &["--json"], &["--csv"]] {
        let text = printed(&directory, options);
        assert!(text.chars().all(is_harmless), "{text}");
    }
    assert!(
        printed(&directory, &[])
            .lines()
            .all(|line| line.len() < 160)
    );

    let sorted = |mut names: Vec<String>| {
        names.push(long.clone());
        names.sort();
        names.dedup();
        names
    };
    let raw = NAMES.map(|name| String::from_utf8_lossy(name.0).into_owned());
    let kernels = json(&directory)["kernels"].take();
    let kernels = kernels.as_array().unwrap().iter();
    let kernels: Vec<_> = kernels
        .map(|k| k["name"].as_str().unwrap().to_owned())
        .collect();
    assert!(kernels.contains(&long));
    assert_eq!(sorted(kernels), sorted(raw.to_vec()));

    let tables = directory.with_file_name("tables.csv");
    printed(&directory, &["--csv", "-o", tables.to_str().unwrap()]);
    let mut python = Command::new(need!(optional(".deps/bin/python")));
    python
        .args(["-c", READER])
        .arg(directory.join("profile.cubex"))
        .arg(tables);
    let [regions, cells]: [Vec<String>; 2] =
        serde_json::from_str(&quiet_output(&mut python)).unwrap();
    for name in raw.iter().chain([&long]) {
        let legal = name.replace(char::is_control, "\u{fffd}");
        assert!(regions.contains(&legal), "{legal:?} is not in the profile");
    }
    let shown = NAMES.map(|name| name.1.to_owned());
    let as_cell = |name: &String| match name.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{name}"),
        false => name.clone(),
    };
    assert!(cells.contains(&long));
    assert_eq!(sorted(cells), sorted(shown.iter().map(as_cell).collect()));

    let mut browser = need!(Browser::start());
    browser.open(&directory, &[]);
    browser.click("#kernels .foot button");
    let in_table = browser.texts("#kernels tbody bdi");
    assert!(in_table.contains(&long));
    assert_eq!(sorted(in_table), sorted(shown.to_vec()));
    assert!(
        browser
            .evaluate("document.title")
            .to_string()
            .contains("<i>&amp; on ")
    );
    browser.click(".tracks");
    browser.press(&["Escape", "n", "ArrowDown"]);
    browser.press(&["p"; NAMES.len()]);
    for name in shown {
        assert_eq!(browser.text(".details strong"), name);
        browser.press(&["n"]);
    }
    assert_eq!(browser.texts("script").len(), 2);
    assert_eq!(browser.texts("img, b, i"), [""; 0]);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
        true
    );
}
