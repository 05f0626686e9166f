//! Finding things in the page, in a real browser.

use zescore_tests::ze::{EventKind, Gpu, IN_ORDER};
use zescore_tests::{Launch, MS, need, program};

use super::browser::Browser;
use super::json;
use super::page::{ROWS, in_view, point};
use crate::support::sleep;

const ADD: &str = "_ZTSN2at6native3xpu6KernelILi4ENS1_10AddFunctorIfEEEE";

#[test]
fn names_lead_to_their_launches_and_what_is_shown_stays_current() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, add) = (gpu.immediate(IN_ORDER), gpu.kernel(ADD).lasting(0));
        let (long, many) = (
            gpu.kernel("long").lasting(200 * MS),
            gpu.kernel("long_name_".repeat(20)),
        );
        sleep(1_000 * MS);
        [long, add, long, add, add, many]
            .into_iter()
            .for_each(|it| list.launch(it, ()));
        (0..30).for_each(|it| list.launch(gpu.kernel(format!("small{it}")), ()));
        list.wait();
    });
    let measured = program.measure();
    let (directory, browser) = (measured.outcome.directory(), &mut need!(Browser::start()));
    browser.open(&directory, &[]);
    let (from, to) = in_view(browser);
    assert!(from > 0.9, "the view opens on {from}..{to}");
    let paths = browser.text("#call_paths tbody");
    assert!(
        paths.contains("long") && !paths.contains("small7") && paths.contains("more below"),
        "{paths}"
    );

    for (section, text, matches) in [
        ("#timeline", "long_name_lo…ng_name_", "1 match"),
        ("#kernels", "xpu::Kernel<4", "1 match"),
        ("#call_paths", "small1", "11 matches"),
        ("#timeline", "addfunctor", "3 matches"),
    ] {
        browser.type_into(&format!("{section} [type=search]"), text);
        assert_eq!(browser.text(&format!("{section} .matches")), matches);
    }
    assert!(browser.text("#call_paths tbody").contains("small19"));

    // The highlighted kernel is far narrower than a pixel, and the pointer is on its neighbour.
    let first = measured.trace.kernels().nth(1).unwrap().start - measured.trace.clock.offset;
    let (x, y) = point(browser, (first as f64 / 1e9 - from) / (to - from), ROWS[1]);
    browser.drag((x - 1.0, y), (x - 1.0, y), 0);
    let details = browser.texts(".details > *");
    let program = json(&directory)["processes"][0]["program"].take();
    assert!(
        details[0] == "AddFunctor" && details[1].contains(program.as_str().unwrap()),
        "{details:?}"
    );

    browser.hover((x - 40.0, y));
    assert_eq!(browser.text(".tooltip strong"), "long");
    browser.press(&["0"]);
    assert_ne!(browser.text(".tooltip strong"), "long");
    for target in ["#timeline [aria-label='Zoom in']", ".overview"] {
        browser.click(target);
        let before = in_view(browser);
        browser.press(&["+"]);
        assert_ne!(in_view(browser), before, "{target}");
    }

    browser.type_into("#kernels [type=search]", "long");
    browser.click("#kernels .lead button");
    assert_eq!(
        [
            browser.text(".details strong"),
            browser.text("#timeline .matches")
        ],
        ["long", "2 matches"]
    );
    browser.resize_to(1200, 300);
    browser.evaluate("document.querySelector('#timeline').scrollIntoView()");
    assert_eq!(
        browser.evaluate(
            "document.querySelector('.details').getBoundingClientRect().bottom <= innerHeight"
        ),
        true
    );
}

#[test]
fn a_call_that_a_kill_has_left_open_says_so() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let event = gpu.event(EventKind::Plain);
        std::thread::spawn(|| {
            sleep(1_500 * MS);
            // SAFETY: this only ends the process.
            unsafe { libc::raise(libc::SIGKILL) }
        });
        event.wait();
    });
    let (outcome, browser) = (program.run(Launch::Launcher), &mut need!(Browser::start()));
    browser.open(&outcome.directory(), &[]);
    let near_the_end = point(browser, 0.9, ROWS[0]);
    browser.hover(near_the_end);
    let tip = browser.text(".tooltip > *");
    assert!(
        tip.starts_with("zeEventHostSynchronize") && tip.contains("had not ended"),
        "{tip}"
    );
}
