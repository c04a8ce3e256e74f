//! Has Poetry, PDM or Pipenv put a project's dependencies in a requirements file.
//!
//! The tool is installed in the cache, and its answer is kept until one of its inputs changes.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

use super::settings::IndexSettings;
use super::tools::{self, Request};
use super::uv::Uv;
use crate::config::{App, Document, Export, Exported, Lock, Requirements, Tool};
use crate::interpreter::{BuildPython, TargetPython};
use crate::process::{self, quote};
use crate::report::hinted;
use crate::snapshot::Key;
use crate::tool_directory::BYTECODE;
use crate::{Context, cache, env};

const DRIVER: &str = include_str!("../../python/export.py");
/// How Poetry refuses to export a stale lock.
const POETRY_SAYS_STALE: &str = "changed significantly since";

/// Puts the result of `app`'s export, if it needs one, among its requirements files.
pub fn add_exported(
    app: &mut App,
    distribution: &TargetPython,
    build_python: &BuildPython,
    context: &Context,
) -> Result<()> {
    let Some(export) = app.requirements.export.take() else {
        return Ok(());
    };
    let exporter = Exporter {
        app,
        export: &export,
        distribution,
        build_python,
        context,
    };
    let locked = match &app.requirements.lock {
        Some(Lock::Exported(lock)) => exporter.locked(lock)?,
        _ => None,
    };
    // Poetry checks its own lock.
    let is_declared_needed = match locked {
        Some(_) => export.tool != Tool::Poetry,
        None => export.has_own_tables,
    };
    let declared = is_declared_needed
        .then(|| exporter.declared())
        .transpose()?;

    let requirements = &mut app.requirements;
    let (name, text, declared) = match (locked, declared) {
        (Some(locked), declared) => (export.tool.lock_name(), locked, declared),
        (None, declared) => {
            requirements.lock = None;
            let Some(declared) = declared else {
                return Ok(());
            };
            (export.tool.manifest_name(), declared, None)
        }
    };
    let path = export.directory.join(name);
    let declared = declared.map(|text| for_uv(&path, &text)).transpose()?;
    let earlier_warnings = requirements.warnings.len();
    requirements
        .add_requirements_file(&Document::new(&path, text.as_bytes()), &export.directory)
        .with_context(|| format!("in what was exported from `{}`", path.display()))?;
    // Where pip would read the export otherwise is no concern of a user who never sees it.
    requirements.warnings.truncate(earlier_warnings);
    requirements.exported = Some(Exported {
        tool: export.tool,
        declared,
    });
    Ok(())
}

/// The requirements alone, with absolute paths.
fn for_uv(path: &Path, text: &str) -> Result<String> {
    let document = Document::new(path, text.as_bytes());
    let mut requirements = Requirements::default();
    requirements.add_requirements_file(&document, document.directory())?;
    Ok(requirements
        .files
        .into_iter()
        .map(|file| file.text)
        .collect())
}

struct Exporter<'a> {
    app: &'a App,
    export: &'a Export,
    distribution: &'a TargetPython,
    build_python: &'a BuildPython,
    context: &'a Context,
}

impl Exporter<'_> {
    /// `None`, after a warning, if the tool cannot export the lock.
    fn locked(&self, lock: &Path) -> Result<Option<String>> {
        let tool = self.export.tool;
        let request = tools::locked(tool, &self.app.requirements);
        let inputs = [self.manifest()?, self.read(lock)?];
        let error = match self.recall_or_run(&request, &inputs) {
            Ok(text) => return Ok(Some(text)),
            Err(error) => format!("{error:#}"),
        };
        let shown = lock.display();
        check_is_well_formed(&inputs[1], tool)?;
        if error.contains(POETRY_SAYS_STALE) {
            let cause = format!("the lock file is out of date: `{shown}`");
            return Err(hinted(cause, tools::relock_hint(tool)));
        }
        self.context.report.warn(hinted(
            format!("`{shown}` is not used, because {error}"),
            by_hand(&request),
        ));
        Ok(None)
    }

    fn declared(&self) -> Result<String> {
        let (tool, requirements) = (self.export.tool, &self.app.requirements);
        let manifest = self.manifest()?;
        let shown = manifest.path.display().to_string();
        let exported = self.recall_or_run(&tools::declared(tool, requirements), &[manifest]);
        exported.map_err(|error| {
            hinted(
                format!("cannot read the dependencies in `{shown}`, because {error:#}"),
                by_hand(&tools::locked(tool, requirements)),
            )
        })
    }

    fn manifest(&self) -> Result<Document> {
        self.read(&self.export.directory.join(self.export.tool.manifest_name()))
    }

    /// Pipenv gets copies in UTF-8. The others must read the files where they are.
    fn read(&self, path: &Path) -> Result<Document> {
        let document = Document::read(path)?;
        if self.export.tool != Tool::Pipenv {
            document.check_is_plain_utf8()?;
        }
        document.check_has_no_nul()?;
        Ok(document)
    }

    fn recall_or_run(&self, request: &Request, inputs: &[Document]) -> Result<String> {
        let mut key = Key::default();
        key.add(DRIVER).add(request.packages);
        key.add(request.words.join(" "));
        for input in inputs {
            key.add_path(&input.path).add(&input.text);
        }
        let record = self.context.cache.directory("exports")?.join(key.finish());
        if let Some(text) = cache::read_record(&record) {
            return Ok(text);
        }
        let text = self.run(request, inputs)?;
        cache::write_record(&record, &text)?;
        Ok(text)
    }

    fn run(&self, request: &Request, inputs: &[Document]) -> Result<String> {
        let tool = self.install_tool(request)?;
        let shown = request.words.join(" ");
        let _phase = self.context.report.phase(format!("Running {shown}"));
        let scratch = tempfile::tempdir()?;
        let mut directory = self.export.directory.as_path();
        if self.export.tool == Tool::Pipenv {
            directory = scratch.path();
            for input in inputs {
                let name = input.path.file_name().unwrap_or_default();
                fs_err::write(directory.join(name), &input.text)?;
            }
        }
        let output = scratch.path().join("exported.txt");
        let mut bytecode = std::ffi::OsString::from("pycache_prefix=");
        bytecode.push(tool.join(BYTECODE));

        let mut command = self.build_python.command();
        for name in env::exporter_settings() {
            command.env_remove(name);
        }
        command.args(["-I", "-S", "-X", "utf8", "-X"]).arg(bytecode);
        command.args(["-c", DRIVER]).arg(&tool).arg(&output);
        let finished = process::run(command.args(&request.words).current_dir(directory))?;
        if !finished.succeeded {
            bail!("`{shown}` failed:{}", quote(finished.stderr.trim_start()));
        }
        Ok(fs_err::read_to_string(output)?)
    }

    fn install_tool(&self, request: &Request) -> Result<PathBuf> {
        let (context, name) = (self.context, &request.words[0]);
        let mut key = Key::default();
        key.add(request.packages).add(&self.build_python.build);
        let entry = context.cache.entry("tools", &key.finish())?;
        entry.get_or_fill(&context.report, |directory| {
            let _phase = context.report.phase(format!("Installing {name}"));
            let settings = IndexSettings::discover(self.app)?;
            let (target, build) = (self.distribution, self.build_python);
            let uv = Uv::new(self.app, target, build, &settings, context)?;
            let list = uv.scratch().join("tool.txt");
            fs_err::write(&list, request.packages)?;
            let mut command = uv.pip_install_tool(directory);
            let finished = process::run(command.args(["--no-deps", "-r"]).arg(list))?;
            if !finished.succeeded {
                bail!("uv could not install `{name}`:{}", quote(&finished.stderr));
            }
            Ok(())
        })
    }
}

/// A lock that nothing could export is an error, with its place.
fn check_is_well_formed(lock: &Document, tool: Tool) -> Result<()> {
    if tool != Tool::Pipenv {
        return lock.parse::<toml::Table>(&lock.text).map(drop);
    }
    match serde_json::from_str::<serde_json::Value>(&lock.text) {
        Ok(_) => Ok(()),
        Err(error) => {
            let cause = format!(
                "the lock file is malformed ({error}): `{}`",
                lock.path.display()
            );
            Err(hinted(cause, tools::relock_hint(tool)))
        }
    }
}

fn by_hand(request: &Request) -> String {
    format!(
        "run `{} > requirements.txt`, and name that file with `requirements-file`",
        request.words.join(" ")
    )
}
