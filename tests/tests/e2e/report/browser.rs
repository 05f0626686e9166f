//! Drives a headless Chromium by its DevTools protocol, over a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use zescore_tests::parts::optional;

const DEADLINE: Duration = Duration::from_secs(90);
const OPTIONS: [&str; 8] = [
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
pub const CONTROL: u32 = 2;
pub const SHIFT: u32 = 8;

pub type Point = (f64, f64);

/// A test fails as soon as its page logs anything, throws, or asks for anything but itself.
pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    /// Of the page.
    session: Option<Value>,
    address: String,
    /// The id of the latest load that has ended.
    loaded: Value,
    calls: u64,
    scratch: TempDir,
}

impl Browser {
    /// `None` if the test has to be skipped.
    pub fn start() -> Option<Self> {
        let scratch = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        // It reads descriptor 3 and writes 4.
        command.args([
            "-c",
            r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >"$HOME/log" 2>&1"#,
        ]);
        command.arg(optional(".deps/bin/browser")?).args(OPTIONS);
        command.arg(format!("--user-data-dir={}", scratch.path().display()));
        if scratch.path().metadata().unwrap().uid() == 0 {
            command.arg("--no-sandbox");
        }
        command.env("HOME", scratch.path()).process_group(0);
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap()).split(0);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            let mut parsed = answers.map_while(|text| serde_json::from_slice(&text.ok()?).ok());
            _ = parsed.try_for_each(|message| sender.send(message));
        });

        let mut browser = Self {
            child,
            messages,
            session: None,
            address: String::new(),
            loaded: Value::Null,
            calls: 0,
            scratch,
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let wanted = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", wanted)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.setLifecycleEventsEnabled", json!({"enabled": true}));
        browser.resize(1200);
        Some(browser)
    }

    /// Opens the page that `zescore report --html` writes with these options.
    pub fn open(&mut self, directory: &Path, options: &[&str]) {
        let file = self.scratch.path().join(format!("{}.html", self.calls));
        let page = super::printed(directory, &[&["--html", "-o", "-"], options].concat());
        std::fs::write(&file, page).unwrap();
        self.address = format!("file://{}", file.display());
        let load = self.call("Page.navigate", json!({"url": self.address}));
        while self.loaded != load["loaderId"] {
            self.receive();
        }
        // The timeline may ask for its first frame only once it has been laid out.
        self.evaluate("null");
    }

    pub fn resize(&mut self, width: u32) {
        self.resize_to(width, 1400);
    }

    pub fn resize_to(&mut self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn go_dark(&mut self) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
        self.call("Emulation.setEmulatedMedia", features);
    }

    /// The value of an expression, once the page has drawn what was due.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let frame = "await new Promise(requestAnimationFrame);";
        let expression = format!("(async () => {{ {frame} {frame} return {expression}; }})()");
        let wanted = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", wanted);
        assert!(
            answer["exceptionDetails"].is_null(),
            "{expression}: {answer}"
        );
        answer["result"]["value"].take()
    }

    /// The text of each element that matches and is not hidden.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let texts = format!("{all}.filter(e => !e.closest('[hidden]')).map(e => e.textContent)");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    /// The left, top, width and height of an element, after scrolling to it.
    #[track_caller]
    pub fn place(&mut self, selector: &str) -> [f64; 4] {
        let element = format!("document.querySelector({selector:?})");
        self.evaluate(&format!("{element}.scrollIntoView({{block: 'nearest'}})"));
        let sides = "['x', 'y', 'width', 'height']";
        let place = format!("{sides}.map(side => {element}.getBoundingClientRect()[side])");
        serde_json::from_value(self.evaluate(&place)).unwrap()
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let [x, y, width, height] = self.place(selector);
        let middle = (x + width / 2.0, y + height / 2.0);
        self.drag(middle, middle, 0);
    }

    pub fn hover(&mut self, (x, y): Point) {
        self.mouse(json!({"type": "mouseMoved", "x": x, "y": y}));
    }

    pub fn drag(&mut self, from: Point, to: Point, modifiers: u32) {
        let steps = [("Pressed", from, 1), ("Moved", to, 1), ("Released", to, 0)];
        for (step, (x, y), buttons) in steps {
            self.mouse(json!({
                "type": format!("mouse{step}"), "x": x, "y": y, "modifiers": modifiers,
                "button": "left", "buttons": buttons, "clickCount": 1,
            }));
        }
    }

    pub fn wheel(&mut self, (x, y): Point, down: f64, modifiers: u32) {
        self.mouse(json!({
            "type": "mouseWheel", "x": x, "y": y, "modifiers": modifiers, "deltaX": 0, "deltaY": down,
        }));
    }

    /// Replaces the text of a field.
    pub fn type_into(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.evaluate("document.activeElement.select()");
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn press(&mut self, keys: &[&str]) {
        for key in keys {
            let text = if key.len() == 1 { key } else { "" };
            let event = json!({"type": "keyDown", "key": key, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    fn mouse(&mut self, event: Value) {
        self.call("Input.dispatchMouseEvent", event);
    }

    #[track_caller]
    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        // If the browser has gone, its log says more than this error.
        let pipe = self.child.stdin.as_mut().unwrap();
        _ = pipe.write_all(format!("{request}\0").as_bytes());
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let Ok(event) = self.messages.recv_timeout(DEADLINE) else {
            let log = std::fs::read_to_string(self.scratch.path().join("log"));
            panic!("the browser does not answer:\n{}", log.unwrap());
        };
        match event["method"].as_str().unwrap_or_default() {
            "Page.lifecycleEvent" if event["params"]["name"] == "load" => {
                self.loaded = event["params"]["loaderId"].clone();
            }
            "Network.requestWillBeSent" => {
                let address = event["params"]["request"]["url"].as_str().unwrap();
                assert!(address == self.address || address == "data:,", "{event}");
            }
            "Log.entryAdded"
            | "Runtime.consoleAPICalled"
            | "Runtime.exceptionThrown"
            | "Page.javascriptDialogOpening" => panic!("{event}"),
            _ => {}
        }
        event
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // SAFETY: this only sends a signal, to the group that our unreaped child leads.
        unsafe { libc::killpg(self.child.id().cast_signed(), libc::SIGKILL) };
        _ = self.child.wait();
    }
}
