//! A text file that the user wrote, and errors that point into it.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::report::hinted;

pub struct Document {
    pub path: PathBuf,
    /// Without a byte order mark, and with `\n` for every line end.
    pub text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), text: decode(&fs_err::read(path)?).replace("\r\n", "\n").replace('\r', "\n") })
    }

    /// Parses TOML whose offsets are those of this document.
    pub fn parse<T: DeserializeOwned>(&self, toml: &str) -> Result<T> {
        toml::from_str(toml).map_err(|error| self.toml_error(&error))
    }

    pub fn toml_error(&self, error: &toml::de::Error) -> anyhow::Error {
        let message = error.message().replace("unknown variant", "unknown value").replace("a sequence", "a list");
        let span = error.span().unwrap_or_default();
        let hint = if self.text.get(span.clone()).is_some_and(|text| text.contains(['“', '”', '‘', '’'])) {
            "use straight quotes: \""
        } else if self
            .text
            .get(span.start..)
            .and_then(|rest| rest.lines().next())
            .is_some_and(|it| it.contains('\u{a0}'))
        {
            "replace the no-break spaces on this line with ordinary ones"
        } else if message.contains("expected a list") {
            "put the values in brackets: `[\"one\", \"two\"]`"
        } else if message.contains("expected a string") || message.contains("must be quoted") {
            "write one value in quotes"
        } else if message.contains("boolean") {
            "write `true` or `false`, without quotes"
        } else if message.contains("unknown value") {
            "write one of those values"
        } else {
            "correct the TOML at the marked place"
        };
        self.error(span, message, hint)
    }

    pub fn error(&self, span: Range<usize>, cause: impl Display, hint: impl Display) -> anyhow::Error {
        let current = std::env::current_dir().unwrap_or_default();
        let path = self.path.strip_prefix(current).unwrap_or(&self.path).to_string_lossy();
        let snippet = Snippet::source(&self.text).path(&*path).annotation(AnnotationKind::Primary.span(span));
        let group = Level::ERROR.no_name().primary_title(cause.to_string()).element(snippet);
        hinted(Renderer::plain().render(&[group]), hint)
    }
}

/// PowerShell writes UTF-16 for `pip freeze > requirements.txt`. Other encodings are tolerated for the sake of
/// comments and scripts in Latin-1.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}
