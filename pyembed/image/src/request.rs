//! What `PYEMBED_IMAGE` asks for.

use crate::process::Process;
use crate::text::{Shown, say};

#[derive(Clone, Copy, PartialEq)]
pub enum Request {
    Usual,
    /// Also say why this start hit or missed.
    Explain,
    /// Make the image now, and do not run the app.
    Record,
    Off,
}

impl Request {
    pub fn of(process: Process) -> Self {
        let value = process.variable(b"PYEMBED_IMAGE").unwrap_or(c"");
        match value.to_bytes() {
            b"" => Self::Usual,
            b"explain" => Self::Explain,
            b"record" => Self::Record,
            b"off" => Self::Off,
            other => {
                say!(
                    "warning: `PYEMBED_IMAGE` is `record`, `explain` or `off`, so this is ignored: `{}`",
                    Shown(other)
                );
                Self::Usual
            }
        }
    }
}
