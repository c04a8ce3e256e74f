//! A text file that the user wrote, and errors that point into it.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::Result;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::report::hinted;

const SAVE_AS_UTF8: &str = "save the file as UTF-8";

pub struct Document {
    pub path: PathBuf,
    /// Without a byte order mark, and with `\n` for every line end.
    pub text: String,
    /// Whether some bytes did not decode. Each is now U+FFFD, which does no harm in a comment.
    has_undecoded: bool,
    is_utf16: bool,
}

impl Document {
    /// Reads UTF-8, or what a byte order mark says: PowerShell writes UTF-16 for `pip freeze > requirements.txt`.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path, &fs_err::read(path)?))
    }

    pub fn new(path: &Path, bytes: &[u8]) -> Self {
        let (text, encoding, has_undecoded) = encoding_rs::UTF_8.decode(bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Self {
            path: path.to_owned(),
            text,
            has_undecoded,
            is_utf16: encoding != encoding_rs::UTF_8,
        }
    }

    /// Where the first character of `span` is that did not decode.
    fn undecoded_in(&self, span: Range<usize>) -> Option<Range<usize>> {
        let at = span.start
            + self
                .text
                .get(span)?
                .find(char::REPLACEMENT_CHARACTER)
                .filter(|_| self.has_undecoded)?;
        Some(at..at + char::REPLACEMENT_CHARACTER.len_utf8())
    }

    pub fn check_decoded(&self, span: Range<usize>) -> Result<()> {
        match self.undecoded_in(span) {
            Some(character) => {
                Err(self.error(character, "this text is not valid UTF-8", SAVE_AS_UTF8))
            }
            None => Ok(()),
        }
    }

    /// Refuses a setting that did not decode, at or under the keys `path`.
    pub fn check_settings_decoded(&self, toml: &str, path: &[&str]) -> Result<()> {
        if !self.has_undecoded {
            return Ok(());
        }
        let root = DeTable::parse(toml).map_err(|error| self.toml_error(&error))?;
        let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
        let mut pending: Vec<_> = path
            .iter()
            .try_fold(&root, |table, key| table.get_ref().get(*key))
            .into_iter()
            .collect();
        while let Some(value) = pending.pop() {
            match value.get_ref() {
                DeValue::Array(items) => pending.extend(items.iter()),
                DeValue::Table(table) => {
                    for (key, value) in table {
                        self.check_decoded(key.span())?;
                        pending.push(value);
                    }
                }
                _ => self.check_decoded(value.span())?,
            }
        }
        Ok(())
    }

    /// Text has no NUL, but UTF-32 and unmarked UTF-16 are full of them.
    pub fn check_has_no_nul(&self) -> Result<()> {
        if self.text.contains('\0') {
            return Err(hinted(
                format!("the file is not UTF-8 text: `{}`", self.path.display()),
                SAVE_AS_UTF8,
            ));
        }
        Ok(())
    }

    /// For a file that uv reads itself. It takes nothing but UTF-8, even in a comment.
    pub fn check_uv_can_read(&self) -> Result<()> {
        if self.is_utf16 {
            return Err(hinted(
                format!("uv cannot read UTF-16: `{}`", self.path.display()),
                SAVE_AS_UTF8,
            ));
        }
        self.check_has_no_nul()?;
        self.check_decoded(0..self.text.len())
    }

    /// Parses TOML whose offsets are those of this document.
    pub fn parse<T: DeserializeOwned>(&self, toml: &str) -> Result<T> {
        toml::from_str(toml).map_err(|error| self.toml_error(&error))
    }

    pub fn toml_error(&self, error: &toml::de::Error) -> anyhow::Error {
        let span = error.span().unwrap_or_default();
        let rest_of_line = self
            .text
            .get(span.start..)
            .and_then(|rest| rest.lines().next())
            .unwrap_or_default();
        if let Err(error) = self
            .check_has_no_nul()
            .and_then(|()| self.check_decoded(span.clone()))
        {
            return error;
        }
        let message = error
            .message()
            .replace("unknown variant", "unknown value")
            .replace("a sequence", "a list");
        let hint = if self
            .text
            .get(span.clone())
            .is_some_and(|text| text.contains(['“', '”', '‘', '’']))
        {
            "use straight quotes: \""
        } else if rest_of_line.contains('\u{a0}') {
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

    pub fn error(
        &self,
        span: Range<usize>,
        cause: impl Display,
        hint: impl Display,
    ) -> anyhow::Error {
        let current = std::env::current_dir().unwrap_or_default();
        let path = self
            .path
            .strip_prefix(current)
            .unwrap_or(&self.path)
            .to_string_lossy();
        let snippet = Snippet::source(&self.text)
            .path(&*path)
            .annotation(AnnotationKind::Primary.span(span));
        let group = Level::ERROR
            .no_name()
            .primary_title(cause.to_string())
            .element(snippet);
        hinted(Renderer::plain().render(&[group]), hint)
    }
}
