//! An error that is yet to be given its place in a file.

use std::ops::Range;

use crate::config::document::Document;
use crate::report::hinted;

#[derive(Debug)]
pub struct Problem {
    cause: String,
    hint: String,
}

impl Problem {
    pub fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    pub fn at(self, document: &Document, span: Range<usize>) -> anyhow::Error {
        document.error(span, self.cause, self.hint)
    }
}

/// For text from the command line, which has no place.
impl From<Problem> for anyhow::Error {
    fn from(problem: Problem) -> Self {
        hinted(problem.cause, problem.hint)
    }
}
