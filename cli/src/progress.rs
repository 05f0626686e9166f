//! Shows on a terminal how far long work has come, in one line that is erased afterwards.
//!
//! Each stage has a thread that draws, and none outlives its stage, since the command forks.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use zescore_analysis::progress::{self, StageProgress};

/// Work that is over within this time shows no progress.
const DELAY: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);
const LINE: &str = "zescore: {msg} {human_pos}/{human_len} [{bar:20}]";

pub fn show_on_terminal() {
    if io::stderr().is_terminal() {
        progress::set_observer(|progress| Box::new(ProgressLine::start(progress)));
    }
}

/// The thread that draws one stage, and the channel whose closing stops it.
struct ProgressLine(Option<(Sender<()>, JoinHandle<()>)>);

impl ProgressLine {
    fn start(progress: Arc<StageProgress>) -> Self {
        static FIRST_STAGE: OnceLock<Instant> = OnceLock::new();
        let delay = DELAY.saturating_sub(FIRST_STAGE.get_or_init(Instant::now).elapsed());
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || draw(&progress, delay, &stopped));
        Self(thread.ok().map(|thread| (stop, thread)))
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

fn draw(progress: &StageProgress, delay: Duration, stopped: &Receiver<()>) {
    let goes_on = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !goes_on(delay) {
        return;
    }
    let style = ProgressStyle::with_template(LINE).expect("the template is valid");
    let bar = ProgressBar::new(progress.total as u64)
        .with_style(style.progress_chars("=> "))
        .with_message(progress.stage);
    bar.set_position(progress.done() as u64);
    while goes_on(REFRESH) {
        bar.set_position(progress.done() as u64);
    }
    bar.finish_and_clear();
}
