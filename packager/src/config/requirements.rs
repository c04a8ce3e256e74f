//! Everything that an app asks to have installed, gathered from its inputs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pep440_rs::VersionSpecifiers;

use super::document::Document;
use super::file_url::file_url;
use super::project::Project;
use super::requirements_file::{
    self, FileSettings, Places, Requirement, RequirementsFile, expand_variables,
};
use super::schema::{AppTable, Text};
use super::script;
use super::values::Values;

#[derive(Debug, Default)]
pub struct Requirements {
    /// Single requirements, with local paths made absolute.
    pub specifiers: Vec<String>,
    /// The requirements file, then those that it includes.
    pub files: Vec<RequirementsFile>,
    pub file_settings: FileSettings,
    /// A `pyproject.toml` or script whose dependencies uv reads itself, so that `[tool.uv]` applies.
    pub manifest: Option<PathBuf>,
    /// The directory of the project, if it is installed as a wheel.
    pub package: Option<PathBuf>,
    pub lock: Option<Lock>,
    pub requires_python: Option<VersionSpecifiers>,
    /// Wheels, source archives and project directories on this machine.
    pub local_paths: Vec<PathBuf>,
    /// The indexes and find-links locations on this machine that the files name.
    pub link_directories: Vec<PathBuf>,
    pub files_read: Vec<PathBuf>,
    /// For the installation to show.
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Lock {
    /// `uv.lock`, or `script.py.lock`.
    Uv(PathBuf),
    /// `pylock.toml` (PEP 751).
    Standard(PathBuf),
}

impl Lock {
    pub fn path(&self) -> &Path {
        let (Self::Uv(path) | Self::Standard(path)) = self;
        path
    }
}

impl Requirements {
    pub fn is_empty(&self) -> bool {
        self.specifiers.is_empty()
            && self.files.is_empty()
            && self.manifest.is_none()
            && self.lock.is_none()
    }

    pub(super) fn add_settings(&mut self, document: &Document, app: &AppTable) -> Result<()> {
        if let Some(value) = &app.requirements_file {
            let path = Values::new(document).file(value)?;
            let file = Document::read(&path)?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_standard_lock = name.starts_with("pylock.") && name.ends_with(".toml");
            let is_manifest = name == "pyproject.toml" || script::is_script(&file);
            if is_manifest && self.manifest.is_some() {
                let hint = "name a `requirements.txt` here, or build that file instead";
                return Err(document.error(
                    value.span(),
                    "two files declare the app's dependencies",
                    hint,
                ));
            } else if is_standard_lock {
                self.set_lock(Some(Lock::Standard(path)));
            } else if name == "pyproject.toml" {
                self.add_project(&file, &Project::read(&file)?)?;
            } else if is_manifest {
                self.add_script(&file, &script::Metadata::read(&file)?)?;
            } else if name.ends_with(".lock") && file.text.contains("[[package]]") {
                let hint = "name `pyproject.toml`, and its `uv.lock` is used; export any other lock to `pylock.toml`";
                return Err(document.error(
                    value.span(),
                    "this lock file is not a requirements file",
                    hint,
                ));
            } else {
                requirements_file::read(&file, Values::new(document).base, self)?;
            }
        }
        self.add_specifiers(document, &app.requirements)?;
        let addition = app.requirements.first().or(app
            .requirements_file
            .as_ref()
            .filter(|_| !self.files.is_empty()));
        if let (Some(lock), Some(addition)) = (&self.lock, addition) {
            let cause = format!(
                "cannot add requirements to those locked in `{}`",
                lock.path().display()
            );
            return Err(document.error(
                addition.span(),
                cause,
                "add them to the dependencies and lock again",
            ));
        }
        if let Some(addition) = addition.filter(|_| self.is_script_with_uv_settings()) {
            let cause = "cannot add requirements to those of a script with `[tool.uv]`";
            return Err(document.error(
                addition.span(),
                cause,
                "add them to the script's `dependencies`",
            ));
        }
        Ok(())
    }

    pub(super) fn add_project(&mut self, document: &Document, project: &Project) -> Result<()> {
        let values = Values::new(document);
        self.files_read.push(document.path.clone());
        let Some(metadata) = &project.metadata else {
            return Ok(());
        };
        self.requires_python = metadata
            .requires_python
            .as_ref()
            .map(|it| values.requires_python(it))
            .transpose()?;
        let has_dependencies = !metadata.dependencies.is_empty()
            || metadata.dynamic.iter().any(|it| it == "dependencies");
        self.set_lock(project.find_lock(values.base));
        if project.is_package() {
            self.package = Some(values.base.to_owned());
            self.local_paths.push(values.base.to_owned());
        }
        if has_dependencies || project.is_package() || self.lock.is_some() {
            self.manifest = Some(document.path.clone());
        }
        Ok(())
    }

    pub(super) fn add_script(
        &mut self,
        document: &Document,
        metadata: &script::Metadata,
    ) -> Result<()> {
        let values = Values::new(document);
        self.requires_python = metadata
            .requires_python
            .as_ref()
            .map(|it| values.requires_python(it))
            .transpose()?;
        let mut lock = document.path.clone().into_os_string();
        lock.push(".lock");
        self.set_lock(
            Some(PathBuf::from(lock))
                .filter(|lock| lock.is_file())
                .map(Lock::Uv),
        );
        self.files_read.push(document.path.clone());
        if self.lock.is_some() || (metadata.tool.uv.is_some() && !metadata.dependencies.is_empty())
        {
            self.manifest = Some(document.path.clone());
            return Ok(());
        }
        self.add_specifiers(document, &metadata.dependencies)
    }

    fn add_specifiers(&mut self, document: &Document, specifiers: &[Text]) -> Result<()> {
        for value in specifiers {
            let text = value.get_ref().trim();
            if text.is_empty() || text.starts_with('-') || text.contains('\n') {
                let hint = "write one requirement, such as `rich>=14`; options go in a `requirements-file`";
                return Err(document.error(
                    value.span(),
                    format!("not a requirement: `{text}`"),
                    hint,
                ));
            }
            let base = Values::new(document).base;
            let requirement = Requirement::parse(
                &expand_variables(text),
                false,
                text,
                Places {
                    file: base,
                    app: base,
                },
            )
            .map_err(|problem| problem.at(document, value.span()))?;
            self.local_paths
                .extend(requirement.local_path().map(Path::to_owned));
            self.specifiers.push(requirement.to_string());
        }
        Ok(())
    }

    fn set_lock(&mut self, lock: Option<Lock>) {
        self.files_read
            .extend(lock.as_ref().map(|lock| lock.path().to_owned()));
        self.lock = lock;
    }

    pub fn is_script_with_uv_settings(&self) -> bool {
        self.manifest
            .as_ref()
            .is_some_and(|manifest| !manifest.ends_with("pyproject.toml"))
    }

    /// The project as a requirement, if it is installed as a wheel.
    pub fn package_url(&self) -> Option<String> {
        self.package.as_deref().map(file_url)
    }

    /// All the text that decides what is installed. It may hold passwords, so it is only ever hashed.
    pub fn declarations(&self) -> Result<Vec<String>> {
        let mut texts = vec![format!(
            "{:?}",
            (&self.file_settings, &self.manifest, &self.lock)
        )];
        texts.extend(
            self.specifiers
                .iter()
                .map(|specifier| expand_variables(specifier)),
        );
        texts.extend(
            self.files
                .iter()
                .map(|file| format!("{:?} {}", file.role, expand_variables(&file.text))),
        );
        for path in self
            .manifest
            .as_deref()
            .into_iter()
            .chain(self.lock.as_ref().map(Lock::path))
        {
            let document = Document::read(path)?;
            if script::is_script(&document) {
                // Editing a script's code installs nothing new.
                texts.push(script::embedded_toml(&document)?.trim().to_owned());
            } else {
                document.check_uv_can_read()?;
                texts.push(document.text);
            }
        }
        Ok(texts)
    }
}
