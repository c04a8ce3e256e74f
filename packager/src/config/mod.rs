//! What to build, read from an `app.toml`, a script or a project.

mod document;
mod file_url;
mod patterns;
mod project;
pub mod python;
mod requirements;
mod requirements_file;
mod schema;
mod script;
#[cfg(test)]
mod tests;
mod values;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::GlobSet;
use serde::Deserialize;

pub use self::document::Document;
pub use self::file_url::{file_url, is_remote, local_path, path_of_url};
use self::patterns::Included;
use self::project::Project;
pub use self::project::{normalize_project_name, project_name, read_uv_table};
pub use self::python::PythonRequest;
pub use self::requirements::{Lock, Requirements};
pub use self::requirements_file::{ALL, FileSettings, Role, is_archive_name, project_of_archive};
use self::schema::Settings;
use self::values::Values;
#[cfg(feature = "cli")]
pub use self::values::{LONGEST_NAME, is_module_name, is_reserved_in_name};
use crate::report::hinted;

const INPUT_HINT: &str =
    "name an `app.toml`, a script or a project, or run `packager init` to write an `app.toml`";

#[derive(Debug)]
pub struct App {
    pub name: String,
    /// The absolute directory of the input.
    pub base: PathBuf,
    /// The configuration, requirements and lock files that were read.
    pub input_files: Vec<PathBuf>,
    pub start: Start,
    /// Absolute directories.
    pub sources: Vec<PathBuf>,
    /// A pattern without a `/` matches at any depth, and one that matches a directory matches all in it.
    pub exclude: GlobSet,
    pub included_sources: Included,
    pub requirements: Requirements,
    pub python: PythonRequest,
    pub stdlib: Stdlib,
    /// Modules to keep in spite of `Stdlib::Used`.
    pub include: Vec<String>,
    pub compression: Compression,
    /// Matches as `exclude` does.
    pub extract: GlobSet,
    /// Matches paths in the bundle, whatever they came from.
    pub bundle_exclude: GlobSet,
    pub interpreter: bool,
    pub glibc: Option<(u32, u32)>,
    pub lazy_imports: bool,
    pub eager_imports: Vec<String>,
    pub fast_exit: bool,
    /// The absolute path of the output, once chosen. Writing it is no edit to a project that contains it.
    pub output: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    Interpreter,
    Script(PathBuf),
    Module(String),
    Entry { module: String, attribute: String },
    Command(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stdlib {
    #[default]
    Full,
    Used,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    Auto,
    None,
    Max,
}

impl App {
    /// Reads an `app.toml`, a script, a `pyproject.toml`, or a directory that holds one of the two files.
    pub fn load(input: &Path) -> Result<Self> {
        let path = locate(input)?;
        let document = Document::read(&path)?;
        if path.ends_with("pyproject.toml") {
            Self::from_project(&document)
        } else if path
            .extension()
            .is_some_and(|extension| extension == "toml")
        {
            Self::from_app_toml(&document)
        } else if script::is_script(&document) {
            Self::from_script(&document)
        } else {
            Err(hinted(
                format!(
                    "expected a `.toml` file or a Python script: `{}`",
                    input.display()
                ),
                INPUT_HINT,
            ))
        }
    }

    pub fn from_app_toml(document: &Document) -> Result<Self> {
        schema::check_keys(document, &document.text, &[])?;
        Self::from_settings(
            document,
            &document.parse(&document.text)?,
            Requirements::default(),
        )
    }

    fn from_script(document: &Document) -> Result<Self> {
        let metadata = script::Metadata::read(document)?;
        let mut requirements = Requirements::default();
        requirements.add_script(document, &metadata)?;
        let mut app = Self::from_settings(document, &metadata.tool.packager, requirements)?;
        if app.start != Start::Interpreter {
            let cause = format!(
                "a script's metadata names something else to start: `{}`",
                document.path.display()
            );
            return Err(hinted(
                cause,
                "remove `script`, `module`, `entry` and `command` from `[tool.packager.app]`",
            ));
        }
        app.start = Start::Script(document.path.clone());
        if metadata.tool.packager.app.name.is_none() {
            app.name = document
                .path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
        }
        Ok(app)
    }

    fn from_project(document: &Document) -> Result<Self> {
        let project = Project::read(document)?;
        let mut requirements = Requirements::default();
        requirements.add_project(document, &project)?;
        let mut app = Self::from_settings(document, project.settings(), requirements)?;
        project.fill_in(document, &mut app)?;
        Ok(app)
    }

    fn from_settings(
        document: &Document,
        settings: &Settings,
        mut requirements: Requirements,
    ) -> Result<Self> {
        let values = Values::new(document);
        let Settings {
            app,
            python,
            bundle,
            startup,
        } = settings;
        let start = values.start(app)?;
        requirements.add_settings(document, app)?;
        if let (Some(command), true) = (&app.command, requirements.is_empty()) {
            let hint = "add the package that provides it to `requirements`";
            return Err(document.error(
                command.span(),
                "`command` runs a program of a requirement, but there is none",
                hint,
            ));
        }
        let mut input_files = vec![document.path.clone()];
        input_files.extend(
            requirements
                .files_read
                .iter()
                .filter(|path| **path != document.path)
                .cloned(),
        );
        Ok(Self {
            name: app.name.as_ref().map_or_else(
                || Ok(default_name(&start, values.base)),
                |name| values.name(name),
            )?,
            base: values.base.to_owned(),
            input_files,
            start,
            sources: app
                .sources
                .iter()
                .flatten()
                .map(|it| values.directory(it))
                .collect::<Result<_>>()?,
            exclude: values.globs(&app.exclude)?,
            included_sources: values.included(&app.include)?,
            python: PythonRequest {
                requires: requirements.requires_python.clone(),
                ..values.python(python)?
            },
            requirements,
            stdlib: bundle.stdlib,
            include: values.modules(&bundle.include)?,
            compression: bundle.compression,
            extract: values.globs(&bundle.extract)?,
            bundle_exclude: values.globs(&bundle.exclude)?,
            interpreter: bundle.interpreter.unwrap_or(true),
            glibc: bundle
                .glibc
                .as_ref()
                .map(|glibc| values.glibc(glibc))
                .transpose()?,
            lazy_imports: startup.lazy_imports,
            eager_imports: values.modules(&startup.eager_imports)?,
            fast_exit: startup.fast_exit,
            output: None,
        })
    }

    pub fn default_output(&self) -> PathBuf {
        self.base.join("dist").join(&self.name)
    }

    /// Settles where the executable goes, refusing a place where it would destroy something.
    pub fn choose_output(&mut self, requested: Option<&Path>) -> Result<PathBuf> {
        let output = requested.map_or_else(|| self.default_output(), Path::to_owned);
        let shown = output.display();
        if output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/") {
            let hint = format!(
                "name a file, such as `-o {}`",
                output.join(&self.name).display()
            );
            return Err(hinted(
                format!("the output is a directory: `{shown}`"),
                hint,
            ));
        }
        let refuse = |cause: String| Err(hinted(cause, "choose another path with `-o`"));
        if let Some(file) = output
            .ancestors()
            .skip(1)
            .find(|parent| parent.exists() && !parent.is_dir())
        {
            return refuse(format!(
                "the output's directory is a file: `{}`",
                file.display()
            ));
        }
        if let Ok(existing) = output.metadata() {
            if !existing.is_file() {
                return refuse(format!("the output is not a regular file: `{shown}`"));
            }
            if self.is_input(&fs_err::canonicalize(&output)?, &existing) {
                return refuse(format!("the output would overwrite an input: `{shown}`"));
            }
        }
        let absolute = std::path::absolute(&output)?;
        let resolved = absolute
            .parent()
            .and_then(|parent| Some(parent.canonicalize().ok()?.join(absolute.file_name()?)));
        self.output = Some(resolved.unwrap_or(absolute));
        Ok(output)
    }

    fn is_input(&self, path: &Path, file: &std::fs::Metadata) -> bool {
        let script = if let Start::Script(script) = &self.start {
            Some(script)
        } else {
            None
        };
        let local = &self.requirements.local_paths;
        let mut named = self
            .input_files
            .iter()
            .chain(script)
            .chain(local)
            .filter_map(|input| input.metadata().ok());
        // Among the sources, only an executable can be the output of an earlier build.
        let is_source = self
            .sources
            .iter()
            .chain(local)
            .any(|directory| path.starts_with(directory))
            && !path.starts_with(self.base.join("dist"))
            && file.len() > 0
            && !crate::sniff::is_elf(path);
        is_source || named.any(|input| (input.dev(), input.ino()) == (file.dev(), file.ino()))
    }
}

/// The file to read, with its directory made canonical. A link to the file keeps its own name and directory.
fn locate(input: &Path) -> Result<PathBuf> {
    if input.is_dir() {
        let directory = fs_err::canonicalize(input)?;
        let found = ["app.toml", "pyproject.toml"]
            .map(|name| directory.join(name))
            .into_iter()
            .find(|it| it.is_file());
        let cause = || {
            format!(
                "there is no `app.toml` or `pyproject.toml` in `{}`",
                input.display()
            )
        };
        return found.ok_or_else(|| hinted(cause(), INPUT_HINT));
    }
    let absolute = std::path::absolute(input)?;
    match (absolute.parent(), absolute.file_name()) {
        (Some(directory), Some(name)) if input.is_file() => {
            Ok(fs_err::canonicalize(directory)?.join(name))
        }
        _ => Err(hinted(
            format!("there is no such file or directory: `{}`", input.display()),
            INPUT_HINT,
        )),
    }
}

fn default_name(start: &Start, base: &Path) -> String {
    match start {
        Start::Interpreter => "python".to_owned(),
        Start::Script(script) => script
            .file_stem()
            .unwrap_or(base.as_os_str())
            .to_string_lossy()
            .into_owned(),
        Start::Module(module) | Start::Entry { module, .. } => {
            module.split('.').next().unwrap_or(module).to_owned()
        }
        Start::Command(command) => command.clone(),
    }
}
