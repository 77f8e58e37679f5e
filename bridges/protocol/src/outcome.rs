//! How a request or a step ends.

use std::cell::Cell;
use std::error::Error;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use serde_json::{Value, json};

pub type Answer<T = Value> = Result<T, Stop>;

pub enum Stop {
    Refused {
        message: String,
        kind: String,
    },
    Unsupported(&'static str),
    /// A step that needs the result of one that has none.
    Skipped,
    Crashed(String),
    BridgeBug(String),
}

/// An error's kind is the name of its variant.
impl<E: Error> From<E> for Stop {
    fn from(error: E) -> Self {
        let debug = format!("{error:?}");
        let kind = debug.chars().take_while(|c| c.is_alphanumeric()).collect();
        Stop::Refused { message: error.to_string(), kind }
    }
}

pub fn outcome(answer: Answer) -> Value {
    match answer {
        Ok(value) => json!({"status": "ok", "value": value}),
        Err(Stop::Refused { message, kind }) => {
            let partial = message.contains("partially applied");
            json!({"status": "refused", "message": message, "kind": kind, "partial": partial})
        }
        Err(Stop::Unsupported(message)) => json!({"status": "unsupported", "message": message}),
        Err(Stop::Skipped) => json!({"status": "skipped"}),
        Err(Stop::Crashed(message)) => json!({"status": "crashed", "message": message}),
        Err(Stop::BridgeBug(message)) => json!({"status": "error", "message": message}),
    }
}

thread_local! {
    static LAST_PANIC: Cell<Option<Stop>> = const { Cell::new(None) };
}

/// Notes where each panic comes from, so that the library is not blamed for one in the bridge.
pub fn record_panics(main_file: &'static str) {
    let our_folders = [main_file, file!()].map(|file| Path::new(file).parent());
    panic::set_hook(Box::new(move |panic| {
        eprintln!("{panic}");
        let folder = panic.location().and_then(|at| Path::new(at.file()).parent());
        LAST_PANIC.set(Some(if our_folders.contains(&folder) {
            Stop::BridgeBug(panic.to_string())
        } else {
            let text = panic.payload_as_str().unwrap_or_default();
            Stop::Crashed(format!("it panicked: {text}"))
        }));
    }));
}

/// Runs `work`, and turns its panic into an answer.
pub fn attempt<T>(work: impl FnOnce() -> Answer<T>) -> Answer<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let elsewhere = || Stop::Crashed("one of its threads panicked".to_owned());
        Err(LAST_PANIC.take().unwrap_or_else(elsewhere))
    })
}
