//! Checks each value of the settings and gives it its real type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::{GlobSet, GlobSetBuilder};
use pep440_rs::VersionSpecifiers;
use toml::Spanned;

use super::document::Document;
use super::locations::expand_home;
use super::names::{closest, is_module_name, is_program_name};
use super::patterns::{self, Included, Pattern};
use super::python::{FREE_THREADED_HINT, Location, PythonRequest, RequestedVersion, is_sha256};
use super::schema::{AppTable, BundleTable, CarryGlibc, Files, PythonTable, Text};
use super::start::Start;
use crate::host;
use crate::target::{GlibcVersion, Target};

const PATTERN_HINT: &str =
    "patterns use `*`, `**`, `?`, `[ab]` and `{a,b}`, as in `tests/**` or `*.log`";
const TARGET_HINT: &str = "use \"x86_64-unknown-linux-gnu\", \"aarch64-unknown-linux-gnu\" or \
    \"x86_64-pc-windows-msvc\"; for Alpine and other hosts without glibc, also set `carry-glibc`";

pub struct Values<'a> {
    document: &'a Document,
}

impl<'a> Values<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { document }
    }

    /// The value is named last in the message.
    fn error(&self, value: &Text, cause: impl Display, hint: impl Display) -> anyhow::Error {
        let cause = format!("{cause}: `{}`", value.get_ref());
        self.document.error(value.span(), cause, hint)
    }

    pub fn name(&self, value: &Text) -> Result<String> {
        if !is_program_name(value.get_ref()) {
            let hint = "use a file name of up to 255 bytes, with no `/` or `:`";
            return Err(self.error(value, "not a valid name for a program", hint));
        }
        Ok(value.get_ref().clone())
    }

    pub fn start(&self, app: &AppTable) -> Result<Start> {
        self.check_starts_one_thing(app)?;
        if let Some(script) = &app.script {
            Ok(Start::Script(self.file(script)?))
        } else if let Some(module) = &app.module {
            self.main_module(module)
        } else if let Some(entry) = &app.entry {
            self.entry(entry)
        } else if let Some(command) = &app.command {
            self.command(command)
        } else {
            Ok(Start::Interpreter)
        }
    }

    fn check_starts_one_thing(&self, app: &AppTable) -> Result<()> {
        let mut given = Vec::new();
        for (key, value) in [
            ("script", &app.script),
            ("module", &app.module),
            ("entry", &app.entry),
            ("command", &app.command),
        ] {
            if let Some(value) = value {
                given.push((key, value.span()));
            }
        }
        given.sort_by_key(|(_, span)| span.start);
        if let [(first, _), (second, span), ..] = &given[..] {
            return Err(self.document.error(
                span.clone(),
                format!("`{first}` and `{second}` both say what to start"),
                "keep only one of `script`, `module`, `entry` and `command`",
            ));
        }
        Ok(())
    }

    fn main_module(&self, value: &Text) -> Result<Start> {
        if value.get_ref().ends_with(".py") && self.path(value).is_file() {
            let hint = "use `script` to run a file";
            return Err(self.error(value, "expected a module's name, found a file", hint));
        }
        Ok(Start::Module(self.module(value)?))
    }

    pub fn entry(&self, value: &Text) -> Result<Start> {
        let hint = "write it as `package.module:function`";
        Start::of_entry_point(value.get_ref())
            .ok_or_else(|| self.error(value, "not an entry point", hint))
    }

    pub fn version(&self, value: Option<&Text>) -> Result<Option<String>> {
        let Some(value) = value else {
            return Ok(None);
        };
        let text = value.get_ref();
        if text.is_empty() || text.contains(|c: char| c.is_whitespace() || c.is_control()) {
            let hint = "write it with no spaces, as in \"1.4.0\"";
            return Err(self.error(value, "not a version", hint));
        }
        Ok(Some(text.clone()))
    }

    fn command(&self, value: &Text) -> Result<Start> {
        if value.get_ref().contains(' ') {
            let hint = "give only the program's name";
            return Err(self.error(value, "`command` takes no arguments", hint));
        }
        Ok(Start::Command(self.name(value)?))
    }

    fn module(&self, value: &Text) -> Result<String> {
        if !is_module_name(value.get_ref()) {
            let hint = "write it as in an `import` statement: `package.module`";
            return Err(self.error(value, "not a module's name", hint));
        }
        Ok(value.get_ref().clone())
    }

    pub fn modules(&self, values: &[Text]) -> Result<Vec<String>> {
        values.iter().map(|value| self.module(value)).collect()
    }

    fn path(&self, value: &Text) -> PathBuf {
        let path = match expand_home(value.get_ref()) {
            Some(path) => path,
            None => self.document.directory().join(value.get_ref()),
        };
        // This drops each `.` and a `/` at the end.
        path.components().collect()
    }

    /// A link to the file keeps its own name and directory.
    pub fn file(&self, value: &Text) -> Result<PathBuf> {
        let path = self.path(value);
        if path.is_file()
            && let Some(directory) = path.parent()
            && let Some(name) = path.file_name()
        {
            return Ok(host::real_path(directory)?.join(name));
        }
        Err(self.missing(value, "file"))
    }

    pub fn directories<'t>(&self, values: impl Iterator<Item = &'t Text>) -> Result<Vec<PathBuf>> {
        let mut directories = Vec::new();
        for value in values {
            let path = self.path(value);
            if !path.is_dir() {
                return Err(self.missing(value, "directory"));
            }
            directories.push(host::real_path(path)?);
        }
        Ok(directories)
    }

    fn missing(&self, value: &Text, kind: &str) -> anyhow::Error {
        let path = self.path(value);
        if path.exists() {
            let hint = format!("this key takes the path of a {kind}");
            return self.error(value, format!("not a {kind}"), hint);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let hint = if name.contains('\\') {
            "separate directories with `/`".to_owned()
        } else if let Some(sibling) = similar_sibling(&path, &name) {
            let meant = Path::new(value.get_ref()).with_file_name(sibling);
            format!("did you mean `{}`?", meant.display())
        } else {
            let base = self.document.directory();
            format!("paths are relative to `{}`", base.display())
        };
        self.error(value, format!("there is no such {kind}"), hint)
    }

    pub fn globs(&self, values: &[Text]) -> Result<GlobSet> {
        let mut set = GlobSetBuilder::new();
        for value in values {
            let pattern = value.get_ref().trim_end_matches('/');
            let climbs = pattern.split('/').any(|part| part == "..");
            if pattern.is_empty() || pattern.starts_with('!') || climbs {
                let cause = "a pattern cannot be empty, start with `!` or contain `..`";
                return Err(self.error(value, cause, PATTERN_HINT));
            }
            let globs = patterns::globs(pattern).map_err(|error| {
                let cause = format!("bad pattern ({})", error.kind());
                self.error(value, cause, PATTERN_HINT)
            })?;
            for glob in globs {
                set.add(glob);
            }
        }
        Ok(set.build()?)
    }

    pub fn included(&self, values: &[Text]) -> Result<Included> {
        let mut patterns = Vec::new();
        for value in values {
            patterns.push(Pattern {
                written: value.get_ref().clone(),
                globs: self.globs(std::slice::from_ref(value))?,
            });
        }
        Ok(Included::new(patterns)?)
    }

    pub fn files(&self, table: &BundleTable) -> Result<Files> {
        let Some(files) = &table.files else {
            return Ok(Files::Auto);
        };
        if *files.get_ref() == Files::Memory && !table.extract.is_empty() {
            return Err(self.document.error(
                files.span(),
                "`files = \"memory\"` never writes, but `extract` names files to write",
                "remove one of the two",
            ));
        }
        Ok(*files.get_ref())
    }

    /// `value` is one triple, or a list of them.
    pub fn targets(&self, value: Option<&Spanned<toml::Value>>) -> Result<Vec<Target>> {
        let Some(value) = value else {
            return Ok(Vec::new());
        };
        let triples = match value.get_ref() {
            toml::Value::Array(triples) => &triples[..],
            triple => std::slice::from_ref(triple),
        };
        let mut targets = Vec::new();
        for triple in triples {
            let Some(target) = triple.as_str().and_then(Target::from_triple) else {
                let cause = format!("not a supported target: `{triple}`");
                return Err(self.document.error(value.span(), cause, TARGET_HINT));
            };
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        Ok(targets)
    }

    pub fn glibc_directory(&self, table: &BundleTable) -> Result<Option<PathBuf>> {
        if let Some(value) = &table.glibc_directory
            && table.carry_glibc == CarryGlibc::Never
        {
            return Err(self.document.error(
                value.span(),
                "`glibc-directory` names a glibc to carry, but `carry-glibc` is off",
                "set `carry-glibc` to \"auto\" or \"always\"",
            ));
        }
        Ok(self.directories(table.glibc_directory.iter())?.pop())
    }

    pub fn glibc(&self, value: Option<&Text>) -> Result<Option<GlibcVersion>> {
        let Some(value) = value else {
            return Ok(None);
        };
        let oldest = GlibcVersion::OLDEST;
        if let Some(version) = GlibcVersion::parse(value.get_ref())
            && version.major == oldest.major
            && version >= oldest
        {
            return Ok(Some(version));
        }
        let hint = format!("use {oldest} or later, such as \"2.28\"");
        Err(self.error(value, "not a supported glibc version", hint))
    }

    pub fn requires_python(&self, value: Option<&Text>) -> Result<Option<VersionSpecifiers>> {
        let Some(value) = value else {
            return Ok(None);
        };
        match value.get_ref().parse() {
            Ok(range) => Ok(Some(range)),
            // The parser's own message would show the value a second time.
            Err(_) => {
                let hint = "write it as in \">=3.12\"";
                Err(self.error(value, "not a range of versions", hint))
            }
        }
    }

    pub fn python(
        &self,
        table: &PythonTable,
        requires: Option<VersionSpecifiers>,
    ) -> Result<PythonRequest> {
        let mut request = PythonRequest {
            requires,
            ..PythonRequest::default()
        };
        if let Some(value) = &table.version {
            let (version, has_suffix) = self.python_version(value)?;
            request.version = Some(version);
            request.free_threaded = has_suffix;
        }
        if let Some(value) = &table.free_threaded {
            if request.free_threaded && !value.get_ref() {
                return Err(self.document.error(
                    value.span(),
                    "`free-threaded` is off, but the `t` of `version` asks for it",
                    "remove one of the two",
                ));
            }
            request.free_threaded = *value.get_ref();
        }
        if let (Some(value), Some(version)) = (&table.version, request.version)
            && request.free_threaded
            && !version.may_be_free_threaded()
        {
            let cause = "not a supported version of free-threaded CPython";
            return Err(self.error(value, cause, FREE_THREADED_HINT));
        }
        if let Some(value) = &table.sha256 {
            request.sha256 = Some(self.sha256(value, table)?);
        }
        if let Some(value) = &table.distribution {
            request.location = Some(self.distribution(value, table)?);
        }
        Ok(request)
    }

    /// The version, and whether it ends with the `t` of a free-threaded build.
    fn python_version(&self, value: &Text) -> Result<(RequestedVersion, bool)> {
        if let Some((version, has_suffix)) = RequestedVersion::parse_with_suffix(value.get_ref())
            && version.is_supported()
        {
            return Ok((version, has_suffix));
        }
        let hint = "use \"3.11\" to \"3.15\", or name an interpreter with `distribution`";
        Err(self.error(value, "not a supported version of CPython", hint))
    }

    fn sha256(&self, value: &Text, table: &PythonTable) -> Result<String> {
        if !is_sha256(value.get_ref()) {
            let hint = "give the 64 digits that `sha256sum` prints";
            return Err(self.error(value, "not a SHA-256 hash", hint));
        }
        if table.distribution.is_none() {
            return Err(self.document.error(
                value.span(),
                "`sha256` has no archive to check",
                "set `distribution`",
            ));
        }
        Ok(value.get_ref().to_lowercase())
    }

    fn distribution(&self, value: &Text, table: &PythonTable) -> Result<Location> {
        if let Some(url) = Location::url(value.get_ref()) {
            if table.sha256.is_none() {
                let hint = "add `sha256 = \"...\"` to this table";
                return Err(self.error(value, "a URL needs a hash", hint));
            }
            return Ok(url);
        }
        // A path need not exist, since `--python` may replace it.
        let path = self.path(value);
        if value.get_ref().contains('/') || path.exists() {
            Ok(Location::Path(path))
        } else {
            Ok(Location::Program(value.get_ref().into()))
        }
    }
}

/// The entry beside `path` that `name` is most likely a misspelling of.
fn similar_sibling(path: &Path, name: &str) -> Option<String> {
    let mut siblings = Vec::new();
    // What cannot be listed, or written in TOML, only costs the user a suggestion.
    for entry in path.parent()?.read_dir().ok()?.flatten() {
        siblings.extend(entry.file_name().into_string());
    }
    closest(name, siblings.iter().map(String::as_str)).map(str::to_owned)
}
