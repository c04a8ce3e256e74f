//! What one pass of a recording is to do, and what it has found. The passes are processes, which
//! may die at any moment, so this lies in memory that they share with their parent.

use core::fmt::{self, Write};

use zerocopy::{FromBytes, IntoBytes, KnownLayout};

use super::super::layout::Explanation;
use crate::text::Text;

#[derive(Clone, Copy)]
pub struct Plan {
    /// The safe point at which to save. Without one, the pass looks for the last.
    pub cut: Option<u32>,
    /// Whether to do without threads and without tidying at the cut, after a pass that failed.
    pub is_careful: bool,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Report {
    /// The number of the last safe point, from 1.
    pub last_safe_point: u32,
    /// How many modules had been imported there.
    pub modules: u32,
    pub is_saved: u64,
    /// What ended the pass, as a sentence about the code. Empty if it was killed.
    pub cause: Text<376>,
    /// What has kept every point since the last safe one from being safe.
    pub blocker: Text<376>,
    /// The module that was running then.
    pub module: Text<120>,
    /// The file and the line, if the runtime could tell.
    pub line: Text<248>,
}

impl Report {
    /// Says where the cut is, why, and what would move it.
    pub fn explain(&self) -> Explanation {
        let mut text = Explanation::of(format_args!("it is cut after {} modules, ", self.modules));
        // Writing to a text cannot fail.
        let _ = write!(text, "before {}", Ending(self));
        let _ = text.write_str("; to cut it later, import more before that, or do that later");
        text
    }
}

/// What ended a pass.
pub struct Ending<'a>(pub &'a Report);

impl fmt::Display for Ending<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let report = self.0;
        match report.module.is_empty() {
            true => out.write_str("the interpreter's start")?,
            false => write!(out, "`{}`", report.module)?,
        }
        if !report.blocker.is_empty() {
            return write!(out, " {}", report.blocker);
        }
        if report.cause.is_empty() {
            return out.write_str(" crashes, or runs for too long");
        }
        write!(out, " {}", report.cause)?;
        if !report.line.is_empty() {
            write!(out, " (at {})", report.line)?;
        }
        Ok(())
    }
}
