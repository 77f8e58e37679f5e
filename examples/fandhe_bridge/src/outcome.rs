//! How a request or a step ends.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use fandhe_ai::{AutodiffError, ShapeError};
use serde::Serialize;
use serde_json::Value;

pub type Answer<T = Value> = Result<T, Stop>;

pub enum Stop {
    Refused(AutodiffError),
    FileRefused(String),
    Unsupported(&'static str),
    /// A step that needs the result of one that has none.
    Skipped,
    Crashed(String),
    BridgeBug(String),
}

impl Stop {
    pub fn file_error(error: impl ToString) -> Self {
        Stop::FileRefused(error.to_string())
    }
}

impl From<AutodiffError> for Stop {
    fn from(error: AutodiffError) -> Self {
        Stop::Refused(error)
    }
}

/// Only the bridge's own handling of tensors gives a bare ShapeError, so it is no refusal.
impl From<ShapeError> for Stop {
    fn from(error: ShapeError) -> Self {
        Stop::BridgeBug(error.to_string())
    }
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
#[rustfmt::skip] // One status to a line.
pub enum Outcome {
    Ok { value: Value },
    Refused { message: String, kind: &'static str, partial: bool },
    Unsupported { message: &'static str },
    Skipped,
    Crashed { message: String },
    Error { message: String },
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        match answer {
            Ok(value) => Outcome::Ok { value },
            Err(Stop::Refused(error)) => Outcome::Refused {
                message: error.to_string(),
                kind: match error {
                    AutodiffError::InvalidArgument(_) => "InvalidArgument",
                    AutodiffError::Shape(_) => "Shape",
                    _ => "Other",
                },
                // The crate has no variant for this: only its message says so.
                partial: error.to_string().contains("partially applied"),
            },
            Err(Stop::FileRefused(message)) => Outcome::Refused {
                message,
                kind: "Other",
                partial: false,
            },
            Err(Stop::Unsupported(message)) => Outcome::Unsupported { message },
            Err(Stop::Skipped) => Outcome::Skipped,
            Err(Stop::Crashed(message)) => Outcome::Crashed { message },
            Err(Stop::BridgeBug(message)) => Outcome::Error { message },
        }
    }
}

thread_local! {
    static LAST_PANIC: Cell<Option<Stop>> = const { Cell::new(None) };
}

/// Notes where each panic comes from, so that the crate is not blamed for one in the bridge.
pub fn record_panics() {
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        let file = panic.location().map(|place| Path::new(place.file()));
        let is_ours = file.and_then(Path::parent) == Path::new(file!()).parent();
        LAST_PANIC.set(Some(if is_ours {
            Stop::BridgeBug(panic.to_string())
        } else {
            let text = panic.payload_as_str().unwrap_or_default();
            Stop::Crashed(format!("it panicked: {text}"))
        }));
    }));
}

pub fn attempt<T>(work: impl FnOnce() -> Answer<T>) -> Answer<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let elsewhere = || Stop::Crashed("one of its threads panicked".to_owned());
        Err(LAST_PANIC.take().unwrap_or_else(elsewhere))
    })
}
