//! Tells which form an input has, and reads it into an `App`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::app::App;
use super::document::Document;
use super::invocation::Invocation;
use super::project::defaults::{self, Open};
use super::project::{Project, is_project_file, project_file};
use super::requirements::Requirements;
use super::requirements_file::is_archive_name;
use super::schema::{AppTable, Settings};
use super::selection::{Overrides, Selection};
use super::start::Start;
use super::values::Values;
use super::writable::Writable;
use super::{keys, names, script};
use crate::report::hinted;

const INPUT_HINT: &str =
    "name an `app.toml`, a script or a project, or run `packager init` to write an `app.toml`";

impl App {
    pub fn load(input: &Path) -> Result<Self> {
        Self::load_with(input, &Overrides::default())
    }

    /// Reads an `app.toml`, a script, a project or a wheel, or a directory with an app or project.
    pub fn load_with(input: &Path, overrides: &Overrides) -> Result<Self> {
        let path = locate(input)?;
        if is_archive_name(&path.to_string_lossy()) {
            return Self::from_archive(&path, overrides);
        }
        if is_project_file(&path)? {
            return from_project(&Project::read(&path)?, overrides);
        }
        let document = Document::read(&path)?;
        if path.extension() == Some("toml".as_ref()) {
            Self::from_app_toml(&document, overrides)
        } else if script::is_script(&document) {
            from_script(&document, overrides)
        } else {
            let input = input.display();
            let cause = format!("expected a `.toml` file, a Python script or a wheel: `{input}`");
            Err(hinted(cause, INPUT_HINT))
        }
    }

    pub fn from_app_toml(document: &Document, overrides: &Overrides) -> Result<Self> {
        keys::check(document, &document.text, &[])?;
        let settings: Settings = document.parse(&document.text)?;
        let requirements = with_selection(document, &settings.app, overrides)?;
        from_settings(document, &settings, requirements, overrides)
    }
}

pub(super) fn with_selection(
    document: &Document,
    app: &AppTable,
    overrides: &Overrides,
) -> Result<Requirements> {
    Ok(Requirements {
        selection: Selection::read(document, app, overrides)?,
        ..Requirements::default()
    })
}

/// The file to read, with its directory made canonical.
/// A link to the file keeps its own name and directory.
fn locate(input: &Path) -> Result<PathBuf> {
    let shown = input.display();
    if input.is_dir() {
        let directory = fs_err::canonicalize(input)?;
        if directory.join("app.toml").is_file() {
            return Ok(directory.join("app.toml"));
        }
        let cause = format!("there is no `app.toml` and no project in `{shown}`");
        return project_file(&directory)?.ok_or_else(|| hinted(cause, INPUT_HINT));
    }
    let absolute = std::path::absolute(input)?;
    if input.is_file()
        && let Some(directory) = absolute.parent()
        && let Some(name) = absolute.file_name()
    {
        return Ok(fs_err::canonicalize(directory)?.join(name));
    }
    let cause = format!("there is no such file or directory: `{shown}`");
    Err(hinted(cause, INPUT_HINT))
}

fn from_script(document: &Document, overrides: &Overrides) -> Result<App> {
    if overrides.command.is_some() {
        let cause = "`--command` does not apply to a script, which starts itself";
        return Err(hinted(cause, "leave it out"));
    }
    let metadata = script::Metadata::read(document)?;
    let settings = &metadata.tool.packager;
    let mut requirements = with_selection(document, &settings.app, overrides)?;
    requirements.add_script(document, &metadata)?;
    let mut app = from_settings(document, settings, requirements, overrides)?;
    if app.start != Start::Interpreter {
        let path = document.path.display();
        return Err(hinted(
            format!("a script's metadata names something else to start: `{path}`"),
            "remove `script`, `module`, `entry` and `command` from `[tool.packager.app]`",
        ));
    }
    app.start = Start::Script(document.path.clone());
    if settings.app.name.is_none() {
        app.name = app.start.default_name();
    }
    Ok(app)
}

fn from_project(project: &Project, overrides: &Overrides) -> Result<App> {
    let (document, settings) = (&project.document, project.settings());
    let mut requirements = with_selection(document, &settings.app, overrides)?;
    project.add_to(&mut requirements, settings.app.requirements_file.is_some())?;
    let mut app = from_settings(document, settings, requirements, overrides)?;
    defaults::fill_in(&mut app, project)?;
    Ok(app)
}

fn command_of_option(command: &str, requirements: &Requirements) -> Result<Start> {
    if command.contains(' ') || !names::is_program_name(command) {
        let cause = format!("not the name of a program: `--command {command}`");
        return Err(hinted(
            cause,
            "give only the name, with no path or arguments",
        ));
    }
    if requirements.is_empty() {
        let cause = "`--command` runs a program of a requirement, but there is none";
        return Err(hinted(
            cause,
            "name the package that provides it with `--from`",
        ));
    }
    Ok(Start::Command(command.to_owned()))
}

/// `requirements` are those that the document has outside of the packager's own tables.
pub(super) fn from_settings(
    document: &Document,
    settings: &Settings,
    mut requirements: Requirements,
    overrides: &Overrides,
) -> Result<App> {
    let values = Values::new(document);
    let Settings {
        app,
        python,
        bundle,
        startup,
    } = settings;
    let mut start = values.start(app)?;
    requirements.add_settings(document, app)?;
    if let Some(command) = &app.command
        && requirements.is_empty()
    {
        return Err(document.error(
            command.span(),
            "`command` runs a program of a requirement, but there is none",
            "add the package that provides it to `requirements`",
        ));
    }
    if let Some(command) = &overrides.command {
        start = command_of_option(command, &requirements)?;
    }
    let invocation = Invocation::read(document, settings)?;
    let name = match (&app.name, invocation.commands.first()) {
        (Some(name), _) => values.name(name)?,
        (None, Some(first)) if start == Start::Interpreter => first.clone(),
        (None, _) => start.default_name(),
    };
    let mut request = values.python(python, requirements.requires_python.clone())?;
    if request.version.is_none() && request.location.is_none() && request.requires.is_none() {
        request.version = requirements.preferred_python;
    }
    let mut input_files = requirements.files_read.clone();
    input_files.retain(|path| *path != document.path);
    input_files.insert(0, document.path.clone());
    Ok(App {
        name,
        version: values.version(app.version.as_ref())?,
        distribution: None,
        open: Open::default(),
        base: document.directory().to_owned(),
        input_files,
        start,
        invocation,
        sources: values.directories(app.sources.iter().flatten())?,
        exclude: values.globs(&app.exclude)?,
        included_sources: values.included(&app.include)?,
        python: request,
        requirements,
        stdlib: bundle.stdlib,
        include: values.modules(&bundle.include)?,
        compression: bundle.compression,
        files: values.files(bundle)?,
        extract: values.globs(&bundle.extract)?,
        writable: Writable::read(document, &bundle.writable)?,
        bundle_exclude: values.globs(&bundle.exclude)?,
        interpreter: bundle.interpreter.unwrap_or(true),
        glibc: values.glibc(bundle.glibc.as_ref())?,
        lazy_imports: startup.lazy_imports,
        eager_imports: values.modules(&startup.eager_imports)?,
        fast_exit: startup.fast_exit,
        output: None,
    })
}
