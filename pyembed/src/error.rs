//! What can go wrong.

/// Why Python could not be started, used or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not an intact bundle.
    #[error("the bundle cannot be read: {0}")]
    Bundle(String),
    /// Python can be started once in a process, even after it has been shut down.
    #[error("Python has already been started in this process")]
    AlreadyStarted,
    /// The host or CPython refused.
    #[error("Python cannot start: {0}")]
    Start(String),
    /// The app names nothing to run.
    #[error(
        "the app has no entry point; \
         set `script`, `module`, `entry` or `command` in its `app.toml`"
    )]
    NoEntryPoint,
    /// Python could not stop cleanly.
    #[error("Python did not shut down cleanly: {0}")]
    Shutdown(&'static str),
}

impl From<pyembed_format::Error> for Error {
    fn from(error: pyembed_format::Error) -> Self {
        Self::Bundle(error.to_string())
    }
}
