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

#[derive(Clone, Debug)]
pub struct Document {
    pub path: PathBuf,
    /// Without a byte order mark, and with `\n` for every line end.
    pub text: String,
    /// Whether some bytes did not decode. Each is now U+FFFD, which does no harm in a comment.
    has_undecoded: bool,
    is_utf16: bool,
    has_mark: bool,
}

impl Document {
    /// Reads UTF-8, or what a byte order mark says.
    /// PowerShell writes UTF-16 for `pip freeze > requirements.txt`.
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
            has_mark: encoding_rs::Encoding::for_bom(bytes).is_some(),
        }
    }

    /// What the paths in the document are relative to.
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// Refuses the first character of `span` that did not decode.
    pub fn check_decoded(&self, span: Range<usize>) -> Result<()> {
        if self.has_undecoded
            && let Some(text) = self.text.get(span.clone())
            && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER)
        {
            let start = span.start + offset;
            let character = start..start + char::REPLACEMENT_CHARACTER.len_utf8();
            return Err(self.error(character, "this text is not valid UTF-8", SAVE_AS_UTF8));
        }
        Ok(())
    }

    /// Refuses a setting that did not decode, at or under `keys`.
    pub fn check_settings_decoded(&self, toml: &str, keys: &[&str]) -> Result<()> {
        if !self.has_undecoded {
            return Ok(());
        }
        let settings = self.value_at(toml, keys)?;
        let mut pending = Vec::from_iter(&settings);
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

    /// For a file that Poetry, PDM or setuptools reads itself.
    pub fn check_is_plain_utf8(&self) -> Result<()> {
        if self.has_mark {
            let path = self.path.display();
            return Err(hinted(
                format!("the project's tool cannot read a file with a byte order mark: `{path}`"),
                "save it as UTF-8 with no byte order mark",
            ));
        }
        self.check_decoded(0..self.text.len())
    }

    /// Parses TOML whose offsets are those of this document.
    pub fn parse<T: DeserializeOwned>(&self, toml: &str) -> Result<T> {
        toml::from_str(toml).map_err(|error| self.toml_error(&error))
    }

    /// The value that `keys` lead to, in TOML whose offsets are those of this document.
    pub fn value_at<'t>(
        &self,
        toml: &'t str,
        keys: &[&str],
    ) -> Result<Option<Spanned<DeValue<'t>>>> {
        let root = DeTable::parse(toml).map_err(|error| self.toml_error(&error))?;
        let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
        let mut value = &root;
        for key in keys {
            match value.get_ref().get(*key) {
                Some(inner) => value = inner,
                None => return Ok(None),
            }
        }
        Ok(Some(value.clone()))
    }

    fn toml_error(&self, error: &toml::de::Error) -> anyhow::Error {
        let span = error.span().unwrap_or(0..0);
        // A wrong encoding is the likelier cause of whatever the parser met.
        if let Err(wrong_encoding) = self.check_has_no_nul() {
            return wrong_encoding;
        }
        if let Err(wrong_encoding) = self.check_decoded(span.clone()) {
            return wrong_encoding;
        }
        let message = error
            .message()
            .replace("unknown variant", "unknown value")
            .replace("a sequence", "a list");
        let hint = match self.lookalike_hint(span.clone()) {
            Some(hint) => hint,
            None => syntax_hint(&message),
        };
        self.error(span, message, hint)
    }

    /// Word processors and web pages put characters in place of those that TOML wants.
    fn lookalike_hint(&self, span: Range<usize>) -> Option<&'static str> {
        let rest_of_line = self.text.get(span.start..)?.lines().next()?;
        if self.text.get(span)?.contains(['“', '”', '‘', '’']) {
            Some("use straight quotes: \"")
        } else if rest_of_line.contains('\u{a0}') {
            Some("replace the no-break spaces on this line with ordinary ones")
        } else {
            None
        }
    }

    /// An error that shows `span` in its line.
    pub fn error(
        &self,
        span: Range<usize>,
        cause: impl Display,
        hint: impl Display,
    ) -> anyhow::Error {
        let path = self.short_path().to_string_lossy();
        let snippet = Snippet::source(&self.text)
            .path(&*path)
            .annotation(AnnotationKind::Primary.span(span));
        let group = Level::ERROR
            .no_name()
            .primary_title(cause.to_string())
            .element(snippet);
        hinted(Renderer::plain().render(&[group]), hint)
    }

    /// The path from the working directory if the file is in that, and else the full one.
    fn short_path(&self) -> &Path {
        if let Ok(current) = std::env::current_dir()
            && let Ok(relative) = self.path.strip_prefix(current)
        {
            return relative;
        }
        &self.path
    }
}

fn syntax_hint(message: &str) -> &'static str {
    if message.contains("expected a list") {
        "put the values in brackets: `[\"one\", \"two\"]`"
    } else if message.contains("expected a string") || message.contains("must be quoted") {
        "write one value in quotes"
    } else if message.contains("boolean") {
        "write `true` or `false`, without quotes"
    } else if message.contains("unknown value") {
        "write one of those values"
    } else {
        "correct the TOML at the marked place"
    }
}

/// Reads a whole TOML file.
pub fn read_table(path: &Path) -> Result<toml::Table> {
    let document = Document::read(path)?;
    document.parse(&document.text)
}
