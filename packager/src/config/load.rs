//! Tells which form an input has, and reads it into an `App`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::app::App;
use super::document::Document;
use super::invocation::Invocation;
use super::project::Project;
use super::requirements::Requirements;
use super::schema::Settings;
use super::start::Start;
use super::values::Values;
use super::writable::Writable;
use super::{keys, project_defaults, script};
use crate::report::hinted;

const INPUT_HINT: &str =
    "name an `app.toml`, a script or a project, or run `packager init` to write an `app.toml`";

impl App {
    /// Reads an `app.toml`, a script, a `pyproject.toml`, or a directory with either TOML file.
    pub fn load(input: &Path) -> Result<Self> {
        let path = locate(input)?;
        let document = Document::read(&path)?;
        if path.ends_with("pyproject.toml") {
            from_project(&document)
        } else if path.extension() == Some("toml".as_ref()) {
            Self::from_app_toml(&document)
        } else if script::is_script(&document) {
            from_script(&document)
        } else {
            let input = input.display();
            let cause = format!("expected a `.toml` file or a Python script: `{input}`");
            Err(hinted(cause, INPUT_HINT))
        }
    }

    pub fn from_app_toml(document: &Document) -> Result<Self> {
        keys::check(document, &document.text, &[])?;
        let settings = document.parse(&document.text)?;
        from_settings(document, &settings, Requirements::default())
    }
}

/// The file to read, with its directory made canonical.
/// A link to the file keeps its own name and directory.
fn locate(input: &Path) -> Result<PathBuf> {
    let shown = input.display();
    if input.is_dir() {
        let directory = fs_err::canonicalize(input)?;
        for name in ["app.toml", "pyproject.toml"] {
            if directory.join(name).is_file() {
                return Ok(directory.join(name));
            }
        }
        let cause = format!("there is no `app.toml` or `pyproject.toml` in `{shown}`");
        return Err(hinted(cause, INPUT_HINT));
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

fn from_script(document: &Document) -> Result<App> {
    let metadata = script::Metadata::read(document)?;
    let settings = &metadata.tool.packager;
    let mut requirements = Requirements::default();
    requirements.add_script(document, &metadata)?;
    let mut app = from_settings(document, settings, requirements)?;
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

fn from_project(document: &Document) -> Result<App> {
    let project = Project::read(document)?;
    let mut requirements = Requirements::default();
    requirements.add_project(document, &project)?;
    let mut app = from_settings(document, project.settings(), requirements)?;
    project_defaults::fill_in(&mut app, &project, document)?;
    Ok(app)
}

/// `requirements` are those that the document has outside of the packager's own tables.
fn from_settings(
    document: &Document,
    settings: &Settings,
    mut requirements: Requirements,
) -> Result<App> {
    let values = Values::new(document);
    let Settings {
        app,
        python,
        bundle,
        startup,
    } = settings;
    let start = values.start(app)?;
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
    let name = match &app.name {
        Some(name) => values.name(name)?,
        None => start.default_name(),
    };
    let mut input_files = requirements.files_read.clone();
    input_files.retain(|path| *path != document.path);
    input_files.insert(0, document.path.clone());
    Ok(App {
        name,
        version: app.version.as_ref().map(|it| it.get_ref().clone()),
        base: document.directory().to_owned(),
        input_files,
        start,
        invocation: Invocation::read(document, settings)?,
        sources: values.directories(app.sources.iter().flatten())?,
        exclude: values.globs(&app.exclude)?,
        included_sources: values.included(&app.include)?,
        python: values.python(python, requirements.requires_python.clone())?,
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
