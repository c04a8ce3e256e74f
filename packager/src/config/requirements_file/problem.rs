//! An error that is yet to be given its place in a file.

use std::ops::Range;

use crate::config::document::Document;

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
