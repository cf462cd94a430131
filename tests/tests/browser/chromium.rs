//! A page in headless Chromium, driven over the DevTools pipe. Keys and clicks are the browser's
//! own, so they move focus, follow links and change menus as a user's do.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use xarch_tests::Fixture;

/// In scope for every script.
const HELPERS: &str = "const all = (selector) => [...document.querySelectorAll(selector)];
    const text = (selector) => all(selector)[0]?.textContent;";
/// Waits for the events that the last action set off.
const SETTLE: &str = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))";

pub struct Page {
    browser: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    last_id: u32,
}

impl Page {
    pub fn open(desk: &Fixture, name: &str) -> Page {
        // The browser reads commands from descriptor 3, and replies on 4.
        let mut command = desk.program("sh", r#"-c 'exec "$@" 3<&0 4>&1 >chromium.log 2>&1' sh"#);
        command.args([
            "chromium",
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
        ]);
        command.args(["--disable-background-networking", "--disable-component-update"]);
        command.args(["--disable-sync", "--user-data-dir=profile", "--remote-debugging-pipe"]);
        // Chromium refuses to start as root with its sandbox.
        command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let mut browser = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(browser.stdout.take().unwrap());
        let mut page = Page { browser, replies, session: None, last_id: 0 };

        let target = page.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        page.session = Some(page.call("Target.attachToTarget", attach)["sessionId"].take());
        page.call("Runtime.enable", json!({}));
        page.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        page.resize(1400, 800).visit(&desk.path(name).to_string_lossy());
        page
    }

    /// `path` may end in a fragment.
    pub fn visit(&mut self, path: &str) -> &mut Page {
        self.call("Page.navigate", json!({ "url": format!("file://{path}") }));
        self.eval("document.readyState === 'complete' || new Promise((done) => addEventListener('load', done))");
        self.settle()
    }

    pub fn resize(&mut self, width: u32, height: u32) -> &mut Page {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
        self.settle()
    }

    /// The value of the script's last statement.
    #[track_caller]
    pub fn eval(&mut self, script: &str) -> Value {
        let expression = format!("{{ {HELPERS} {script} }}");
        let request =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply:#}");
        reply["result"]["value"].take()
    }

    /// Runs a script for its effect.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> &mut Page {
        self.eval(script);
        self.settle()
    }

    #[track_caller]
    pub fn has(&mut self, script: &str, expected: impl Into<Value>) -> &mut Page {
        assert_eq!(self.eval(script), expected.into(), "{script}");
        self
    }

    /// A key by the name that `KeyboardEvent.key` gives it.
    pub fn press(&mut self, key: &str) -> &mut Page {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            "ArrowLeft" => (37, ""),
            "ArrowRight" => (39, ""),
            "ArrowDown" => (40, ""),
            character => (0, character),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event);
        }
        self.settle()
    }

    pub fn enter(&mut self, text: &str) -> &mut Page {
        self.call("Input.insertText", json!({ "text": text }));
        self.settle()
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) -> &mut Page {
        self.drag(selector, [0.0, 0.0])
    }

    /// Scrolls to the first such element, and drags from its middle by these distances.
    #[track_caller]
    pub fn drag(&mut self, selector: &str, [right, down]: [f64; 2]) -> &mut Page {
        let middle = self.eval(&format!(
            "const [element] = all({});
            element.scrollIntoView({{ block: 'nearest', inline: 'nearest' }});
            const box = element.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2]",
            json!(selector)
        ));
        let [x, y]: [f64; 2] = serde_json::from_value(middle).unwrap();
        let end = [x + right, y + down];
        for (kind, [x, y]) in
            [("mousePressed", [x, y]), ("mouseMoved", end), ("mouseReleased", end)]
        {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
        self.settle()
    }

    fn settle(&mut self) -> &mut Page {
        self.eval(SETTLE);
        self
    }

    /// Fails on any error that the page's own scripts have thrown since the last call.
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let commands = self.browser.stdin.as_mut().unwrap();
        commands.write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let bytes = bytes.strip_suffix(&[0]).expect("chromium ended without a reply");
            let mut reply: Value = serde_json::from_slice(bytes).unwrap();
            let has_failed =
                reply["method"] == "Runtime.exceptionThrown" || !reply["error"].is_null();
            assert!(!has_failed, "during {method}: {reply:#}");
            if reply["id"] == self.last_id {
                return reply["result"].take();
            }
        }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // Waiting closes the pipe, at which the browser ends.
        _ = self.browser.wait();
    }
}
