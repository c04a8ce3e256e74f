//! Tells which form an input has, and reads it into an `App`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::app::App;
use super::assemble::{from_settings, with_selection};
use super::document::Document;
use super::locations::file_url;
use super::project::{Project, is_project_file, project_file};
use super::requirements_file::is_archive_name;
use super::schema::Settings;
use super::selection::Overrides;
use super::start::Start;
use super::{keys, project_defaults, script};
use crate::host;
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
            return Self::from_requirement(&file_url(&path), overrides);
        }
        if is_project_file(&path)? {
            return from_project(&Project::read(&path)?, overrides);
        }
        let document = Document::read(&path)?;
        let extension = path.extension().unwrap_or_default();
        if extension.eq_ignore_ascii_case("toml") {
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

/// The file to read, with its directory made canonical.
/// A link to the file keeps its own name and directory.
fn locate(input: &Path) -> Result<PathBuf> {
    let shown = input.display();
    if input.is_dir() {
        let directory = host::real_path(input)?;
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
        return Ok(host::real_path(directory)?.join(name));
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
    requirements.add_project(project, settings.app.requirements_file.is_some())?;
    let mut app = from_settings(document, settings, requirements, overrides)?;
    project_defaults::fill_in(&mut app, project)?;
    Ok(app)
}
