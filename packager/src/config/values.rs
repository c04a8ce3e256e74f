//! Checks each value of the settings and gives it its real type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::{GlobSet, GlobSetBuilder};
use pep440_rs::VersionSpecifiers;

use super::Start;
use super::document::Document;
use super::patterns::{self, Included};
use super::python::{Location, PythonRequest, RequestedVersion, is_sha256};
use super::schema::{AppTable, PythonTable, Text, closest};
use crate::env;

const OLDEST_GLIBC_MINOR: u32 = 17;

/// In bytes: a program's name is a file name.
pub const LONGEST_NAME: usize = 255;

pub fn is_reserved_in_name(c: char) -> bool {
    c == '/' || c == ':' || c.is_control()
}

pub fn is_module_name(name: &str) -> bool {
    let is_part =
        |part: &str| !part.is_empty() && part.chars().all(|c| c == '_' || c.is_alphanumeric());
    name.split('.').all(is_part)
}

pub struct Values<'a> {
    document: &'a Document,
    pub base: &'a Path,
}

impl<'a> Values<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self {
            document,
            base: document.path.parent().unwrap_or(Path::new("/")),
        }
    }

    /// The value is named last in the message.
    fn error(&self, value: &Text, cause: impl Display, hint: impl Display) -> anyhow::Error {
        self.document.error(
            value.span(),
            format!("{cause}: `{}`", value.get_ref()),
            hint,
        )
    }

    pub fn name(&self, value: &Text) -> Result<String> {
        let name = value.get_ref();
        if ["", ".", ".."].contains(&name.trim())
            || name.len() > LONGEST_NAME
            || name.contains(is_reserved_in_name)
        {
            let hint = "use a file name of up to 255 bytes, with no `/` or `:`";
            return Err(self.error(value, "not a valid name for a program", hint));
        }
        Ok(name.clone())
    }

    pub fn start(&self, app: &AppTable) -> Result<Start> {
        let keys = [
            ("script", &app.script),
            ("module", &app.module),
            ("entry", &app.entry),
            ("command", &app.command),
        ];
        let mut given: Vec<_> = keys
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_ref()?)))
            .collect();
        given.sort_by_key(|(_, value)| value.span().start);
        match given[..] {
            [] => Ok(Start::Interpreter),
            [("script", value)] => self.file(value).map(Start::Script),
            [("module", value)]
                if value.get_ref().ends_with(".py") && self.path(value).is_file() =>
            {
                Err(self.error(
                    value,
                    "expected a module's name, found a file",
                    "use `script` to run a file",
                ))
            }
            [("module", value)] => self.module(value).map(Start::Module),
            [("entry", value)] => self.entry(value),
            [(_, value)] if value.get_ref().contains(' ') => Err(self.error(
                value,
                "`command` takes no arguments",
                "give only the program's name",
            )),
            [(_, value)] => self.name(value).map(Start::Command),
            [(first, _), (second, value), ..] => Err(self.document.error(
                value.span(),
                format!("`{first}` and `{second}` both say what to start"),
                "keep only one of `script`, `module`, `entry` and `command`",
            )),
        }
    }

    pub fn entry(&self, value: &Text) -> Result<Start> {
        // An entry point may end in a list of extras, which installers ignore.
        let reference = value.get_ref().split('[').next().unwrap_or_default();
        match reference
            .split_once(':')
            .map(|(module, attribute)| (module.trim(), attribute.trim()))
        {
            Some((module, attribute)) if is_module_name(module) && is_module_name(attribute) => {
                Ok(Start::Entry {
                    module: module.to_owned(),
                    attribute: attribute.to_owned(),
                })
            }
            _ => Err(self.error(
                value,
                "not an entry point",
                "write it as `package.module:function`",
            )),
        }
    }

    fn module(&self, value: &Text) -> Result<String> {
        if !is_module_name(value.get_ref()) {
            return Err(self.error(
                value,
                "not a module's name",
                "write it as in an `import` statement: `package.module`",
            ));
        }
        Ok(value.get_ref().clone())
    }

    pub fn modules(&self, values: &[Text]) -> Result<Vec<String>> {
        values.iter().map(|value| self.module(value)).collect()
    }

    fn path(&self, value: &Text) -> PathBuf {
        let path = match (value.get_ref().strip_prefix("~/"), env::HOME.path()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.base.join(value.get_ref()),
        };
        path.components().collect()
    }

    pub fn file(&self, value: &Text) -> Result<PathBuf> {
        let path = self.path(value);
        match (path.parent(), path.file_name()) {
            (Some(directory), Some(name)) if path.is_file() => {
                Ok(fs_err::canonicalize(directory)?.join(name))
            }
            _ => Err(self.missing(value, "file")),
        }
    }

    pub fn directory(&self, value: &Text) -> Result<PathBuf> {
        let path = self.path(value);
        if path.is_dir() {
            Ok(fs_err::canonicalize(path)?)
        } else {
            Err(self.missing(value, "directory"))
        }
    }

    fn missing(&self, value: &Text, kind: &str) -> anyhow::Error {
        let path = self.path(value);
        if path.exists() {
            return self.error(
                value,
                format!("not a {kind}"),
                format!("this key takes the path of a {kind}"),
            );
        }
        let siblings = path
            .parent()
            .and_then(|parent| parent.read_dir().ok())
            .into_iter()
            .flatten()
            .flatten();
        let siblings: Vec<_> = siblings
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let hint = match closest(&name, siblings.iter().map(String::as_str)) {
            _ if name.contains('\\') => "separate directories with `/`".to_owned(),
            Some(meant) => format!(
                "did you mean `{}`?",
                Path::new(value.get_ref()).with_file_name(meant).display()
            ),
            None => format!("paths are relative to `{}`", self.base.display()),
        };
        self.error(value, format!("there is no such {kind}"), hint)
    }

    pub fn globs(&self, patterns: &[Text]) -> Result<GlobSet> {
        const HINT: &str =
            "patterns use `*`, `**`, `?`, `[ab]` and `{a,b}`, as in `tests/**` or `*.log`";
        let mut set = GlobSetBuilder::new();
        for value in patterns {
            let written = value.get_ref().trim_end_matches('/');
            if written.is_empty()
                || written.starts_with('!')
                || written.split('/').any(|part| part == "..")
            {
                return Err(self.error(
                    value,
                    "a pattern cannot be empty, start with `!` or contain `..`",
                    HINT,
                ));
            }
            let bad = |error: globset::Error| {
                self.error(value, format!("bad pattern ({})", error.kind()), HINT)
            };
            for glob in patterns::globs(written).map_err(bad)? {
                set.add(glob);
            }
        }
        Ok(set.build()?)
    }

    pub fn included(&self, values: &[Text]) -> Result<Included> {
        let mut patterns = Vec::new();
        for value in values {
            patterns.push((
                value.get_ref().clone(),
                self.globs(std::slice::from_ref(value))?,
            ));
        }
        Ok(Included::new(patterns)?)
    }

    pub fn glibc(&self, value: &Text) -> Result<(u32, u32)> {
        match value
            .get_ref()
            .strip_prefix("2.")
            .and_then(|minor| minor.parse().ok())
        {
            Some(minor) if minor >= OLDEST_GLIBC_MINOR => Ok((2, minor)),
            _ => Err(self.error(
                value,
                "not a supported glibc version",
                "use 2.17 or later, such as \"2.28\"",
            )),
        }
    }

    pub fn requires_python(&self, value: &Text) -> Result<VersionSpecifiers> {
        value.get_ref().parse().map_err(|_| {
            self.error(
                value,
                "not a range of versions",
                "write it as in \">=3.12\"",
            )
        })
    }

    pub fn python(&self, table: &PythonTable) -> Result<PythonRequest> {
        let mut request = PythonRequest::default();
        if let Some(value) = &table.version {
            let version =
                RequestedVersion::parse(value.get_ref()).filter(RequestedVersion::is_supported);
            let hint = "use \"3.11\" to \"3.15\", or name an interpreter with `distribution`";
            request.version =
                Some(version.ok_or_else(|| {
                    self.error(value, "not a supported version of CPython", hint)
                })?);
        }
        if let Some(value) = &table.sha256 {
            if !is_sha256(value.get_ref()) {
                return Err(self.error(
                    value,
                    "not a SHA-256 hash",
                    "give the 64 digits that `sha256sum` prints",
                ));
            }
            if table.distribution.is_none() {
                return Err(self.document.error(
                    value.span(),
                    "`sha256` has no archive to check",
                    "set `distribution`",
                ));
            }
            request.sha256 = Some(value.get_ref().to_lowercase());
        }
        if let Some(value) = &table.distribution {
            let location = match Location::url(value.get_ref()) {
                Some(_) if request.sha256.is_none() => {
                    return Err(self.error(
                        value,
                        "a URL needs a hash",
                        "add `sha256 = \"...\"` to this table",
                    ));
                }
                Some(url) => url,
                // It need not exist, since `--python` may replace it.
                None if value.get_ref().contains('/') || self.path(value).exists() => {
                    Location::Path(self.path(value))
                }
                None => Location::Program(value.get_ref().into()),
            };
            request.location = Some(location);
        }
        Ok(request)
    }
}
