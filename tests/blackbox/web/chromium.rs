//! Headless Chromium, driven through ChromeDriver.

use std::env;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::http;
use crate::support::*;

pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';
pub const ESCAPE: char = '\u{e00c}';

/// These flags keep the browser from reaching anything but this machine.
const FLAGS: [&str; 10] = [
    "--headless",
    "--window-size=1280,900",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Chromium<'p> {
    _driver: Running<'p>,
    host: String,
    session: String,
}

fn installed(program: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .map(|folder| folder.join(program))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| {
        panic!("there is no {program}; on Debian, install chromium and chromium-driver")
    })
}

/// Returns ChromeDriver with its port, or else what it said before it exited.
fn start_driver(p: &Project) -> Result<(Running<'_>, String), String> {
    // Debian's `chromium` is a script, which needs the usual tools.
    let mut driver = p.spawn(
        p.command(installed("chromedriver"))
            .arg("--port=0")
            .env("PATH", "/usr/bin:/bin"),
    );
    let port = eventually("ChromeDriver", || {
        if driver.has_ended() {
            return Some(None);
        }
        let said = driver.stdout();
        let (port, _) = said
            .split_once("successfully on port ")?
            .1
            .split_once('.')?;
        Some(Some(port.to_owned()))
    });
    match port {
        Some(port) => Ok((driver, port)),
        None => Err(driver.wait().text()),
    }
}

impl<'p> Chromium<'p> {
    pub fn start(p: &'p Project) -> Self {
        // The port that it picks for IPv6 may be taken for IPv4, and it then exits.
        let (driver, port) = start_driver(p)
            .or_else(|_| start_driver(p))
            .unwrap_or_else(|said| panic!("ChromeDriver has exited:\n{said}"));
        let mut args = FLAGS.to_vec();
        args.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let capabilities = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": installed("chromium"), "args": args},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }}});
        let host = format!("127.0.0.1:{port}");
        let opened =
            http::send(&host, "POST /session", &[], &capabilities.to_string()).expect_status(200);
        let session = serde_json::from_str::<Value>(&opened).unwrap()["value"]["sessionId"].take();
        Self {
            _driver: driver,
            host,
            session: session.as_str().unwrap().to_owned(),
        }
    }

    /// Sends a WebDriver command, and returns its value or its error.
    fn attempt(&self, command: &str, body: &Value) -> Result<Value, Value> {
        let request = format!("POST /session/{}/{command}", self.session);
        let reply = http::send(&self.host, &request, &[], &body.to_string());
        let outcome = if reply.status == 200 { Ok } else { Err };
        outcome(serde_json::from_str::<Value>(&reply.text()).unwrap()["value"].take())
    }

    #[track_caller]
    fn command(&self, command: &str, body: &Value) -> Value {
        self.attempt(command, body).unwrap()
    }

    pub fn open(&self, address: &str) {
        self.command("url", &json!({"url": address}));
    }

    pub fn reload(&self) {
        self.command("refresh", &json!({}));
    }

    /// Returns the value of a JavaScript expression, and awaits it if it is a promise.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.command(
            "execute/sync",
            &json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// Returns the visible text of the first element that `selector` matches.
    pub fn text(&self, selector: &str) -> String {
        let text = self.evaluate(&format!(
            "document.querySelector({})?.innerText",
            json!(selector)
        ));
        text.as_str().unwrap_or_default().to_owned()
    }

    /// Waits until the element that `selector` matches shows each of `parts`.
    #[track_caller]
    pub fn await_text(&self, selector: &str, parts: &[&str]) {
        until(&format!("{parts:?} in {selector}"), || {
            let text = self.text(selector);
            parts.iter().all(|part| text.contains(part))
        });
    }

    /// Clicks the link or button with `label` inside the element `id`, once it is clickable.
    #[track_caller]
    pub fn click(&self, id: &str, label: &str) {
        let path = format!(
            "//*[@id='{id}']//*[self::a or self::button or self::label][contains(., '{label}')][not(@aria-disabled)]"
        );
        eventually(&format!("`{label}` in #{id}"), || {
            let found = self
                .attempt("element", &json!({"using": "xpath", "value": path}))
                .ok()?;
            let element = found.as_object()?.values().next()?.as_str()?;
            // The page drops a click that looks like the second half of a double tap.
            self.evaluate("(window.clicked = false, window.onclick = () => { clicked = true }, 0)");
            self.attempt(&format!("element/{element}/click"), &json!({}))
                .ok()?;
            (self.evaluate("window.clicked") != false).then_some(())
        });
    }

    /// Returns the middle of the first element that `selector` matches, once there is one.
    #[track_caller]
    pub fn place_of(&self, selector: &str) -> [f64; 2] {
        let middle = format!(
            "[document.querySelector({})?.getBoundingClientRect()].map((it) => it && [it.x + it.width / 2, it.y + it.height / 2])[0]",
            json!(selector)
        );
        eventually(selector, || {
            serde_json::from_value(self.evaluate(&middle)).ok()
        })
    }

    /// Taps whatever is at a place. `count` is 2 for the second tap of a double tap.
    pub fn tap(&self, [x, y]: [f64; 2], count: u8) {
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": count});
            self.devtools("Input.dispatchMouseEvent", &event);
        }
    }

    /// Returns the visible text of each element that `selector` matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!(
            "[...document.querySelectorAll({})].map((it) => it.innerText)",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&all)).unwrap()
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub fn await_true(&self, expression: &str) {
        until(expression, || self.evaluate(expression) == true);
    }

    /// Goes to the place in the page that `link` names after its `#`.
    pub fn go(&self, link: &str) {
        self.evaluate(&format!("location.hash = {}", json!(link)));
    }

    /// Asserts that neither the page nor its dialog is wider than the screen, and that no tab's name is cut.
    #[track_caller]
    pub fn assert_fits(&self, what: &str) {
        let too_wide = "[...document.querySelectorAll('html, dialog[open], #tabs, #tabs a, #controls button, .run, .run *')]
            .filter((it) => it.scrollWidth > it.clientWidth + 1 && it.clientWidth > 0).map((it) => it.id || it.tagName)";
        assert_eq!(self.evaluate(too_wide), json!([]), "{what}");
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: impl IntoIterator<Item = char>) {
        let stroke =
            |key: char| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let actions: Vec<_> = keys.into_iter().flat_map(stroke).collect();
        self.command(
            "actions",
            &json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}),
        );
    }

    /// Presses Tab until the focus is on the element whose text is `label`.
    #[track_caller]
    pub fn tab_to(&self, label: &str) {
        until(&format!("the focus to reach `{label}`"), || {
            self.press([TAB]);
            self.text(":focus") == label
        });
    }

    /// As on a real phone, a page that does not name its viewport is laid out 980 pixels wide.
    pub fn emulate_phone(&self) {
        let screen = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
        self.devtools("Emulation.setDeviceMetricsOverride", &screen);
    }

    fn devtools(&self, command: &str, params: &Value) {
        self.command(
            "goog/cdp/execute",
            &json!({"cmd": command, "params": params}),
        );
    }

    /// Returns the console's errors since the last call.
    pub fn errors(&self) -> Value {
        self.command("se/log", &json!({"type": "browser"}))
    }
}

impl Drop for Chromium<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script = json!({"script": "return document.body.innerText", "args": []});
            eprintln!(
                "──── page\n{:?}\n{}",
                self.attempt("execute/sync", &script),
                self.errors()
            );
        }
        http::send(
            &self.host,
            &format!("DELETE /session/{}", self.session),
            &[],
            "",
        );
    }
}
