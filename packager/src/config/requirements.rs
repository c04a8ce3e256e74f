//! Everything that an app asks to have installed, gathered from its inputs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pep440_rs::VersionSpecifiers;

use super::document::Document;
use super::lock::Lock;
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
    /// A `pyproject.toml` or script that uv reads itself, so that `[tool.uv]` applies.
    pub manifest: Option<PathBuf>,
    /// The directory of the project, if it is installed as a wheel.
    pub package: Option<PathBuf>,
    pub lock: Option<Lock>,
    pub requires_python: Option<VersionSpecifiers>,
    /// Wheels, source archives and project directories on this machine.
    pub local_paths: Vec<PathBuf>,
    pub files_read: Vec<PathBuf>,
    /// For the installation to show.
    pub warnings: Vec<String>,
}

/// What `requirements-file` can name.
enum FileKind {
    Project,
    Script,
    StandardLock,
    /// `uv.lock`, `poetry.lock` and the like.
    ToolLock,
    Requirements,
}

impl FileKind {
    fn of(file: &Document) -> Self {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        if name == "pyproject.toml" {
            Self::Project
        } else if name.starts_with("pylock.") && name.ends_with(".toml") {
            Self::StandardLock
        } else if script::is_script(file) {
            Self::Script
        } else if name.ends_with(".lock") && file.text.contains("[[package]]") {
            Self::ToolLock
        } else {
            Self::Requirements
        }
    }
}

impl Requirements {
    pub fn is_empty(&self) -> bool {
        self.specifiers.is_empty()
            && self.files.is_empty()
            && self.manifest.is_none()
            && self.lock.is_none()
    }

    /// Adds what the `[app]` table asks for.
    pub(super) fn add_settings(&mut self, document: &Document, app: &AppTable) -> Result<()> {
        if let Some(value) = &app.requirements_file {
            self.add_file(document, value)?;
        }
        self.add_specifiers(document, &app.requirements)?;
        if let Some(first) = app.requirements.first() {
            self.check_can_add(document, first)?;
        }
        if let Some(value) = &app.requirements_file
            && !self.files.is_empty()
        {
            self.check_can_add(document, value)?;
        }
        Ok(())
    }

    fn add_file(&mut self, document: &Document, value: &Text) -> Result<()> {
        let file = Document::read(&Values::new(document).file(value)?)?;
        match FileKind::of(&file) {
            FileKind::Project | FileKind::Script if self.manifest.is_some() => Err(document.error(
                value.span(),
                "two files declare the app's dependencies",
                "name a `requirements.txt` here, or build that file instead",
            )),
            FileKind::Project => self.add_project(&file, &Project::read(&file)?),
            FileKind::Script => self.add_script(&file, &script::Metadata::read(&file)?),
            FileKind::StandardLock => {
                self.set_lock(Some(Lock::Standard(file.path)));
                Ok(())
            }
            FileKind::ToolLock => Err(document.error(
                value.span(),
                "this lock file is not a requirements file",
                "name `pyproject.toml`, and its `uv.lock` is used; \
                 export any other lock to `pylock.toml`",
            )),
            FileKind::Requirements => self.add_requirements_file(&file, document.directory()),
        }
    }

    fn add_requirements_file(&mut self, file: &Document, app_directory: &Path) -> Result<()> {
        let contents = requirements_file::read(file, app_directory)?;
        let originals = contents.files.iter().map(|file| file.original.clone());
        self.files_read.extend(originals);
        self.files = contents.files;
        self.file_settings = contents.settings;
        self.local_paths.extend(contents.local_paths);
        self.warnings.extend(contents.warnings);
        Ok(())
    }

    /// Refuses an `addition` to dependencies that uv settles as a whole.
    fn check_can_add(&self, document: &Document, addition: &Text) -> Result<()> {
        if let Some(lock) = &self.lock {
            let lock = lock.path().display();
            return Err(document.error(
                addition.span(),
                format!("cannot add requirements to those locked in `{lock}`"),
                "add them to the dependencies and lock again",
            ));
        }
        if self.is_script_with_uv_settings() {
            return Err(document.error(
                addition.span(),
                "cannot add requirements to those of a script with `[tool.uv]`",
                "add them to the script's `dependencies`",
            ));
        }
        Ok(())
    }

    pub(super) fn add_project(&mut self, document: &Document, project: &Project) -> Result<()> {
        self.files_read.push(document.path.clone());
        let Some(metadata) = &project.metadata else {
            return Ok(());
        };
        let directory = document.directory();
        let range = metadata.requires_python.as_ref();
        self.requires_python = Values::new(document).requires_python(range)?;
        self.set_lock(Lock::of_project(metadata.name.get_ref(), directory));
        if project.is_package() {
            self.package = Some(directory.to_owned());
            self.local_paths.push(directory.to_owned());
        }
        if metadata.has_dependencies() || project.is_package() || self.lock.is_some() {
            self.manifest = Some(document.path.clone());
        }
        Ok(())
    }

    pub(super) fn add_script(
        &mut self,
        document: &Document,
        metadata: &script::Metadata,
    ) -> Result<()> {
        let range = metadata.requires_python.as_ref();
        self.requires_python = Values::new(document).requires_python(range)?;
        self.set_lock(Lock::of_script(&document.path));
        self.files_read.push(document.path.clone());
        let uses_uv_settings = metadata.tool.uv.is_some() && !metadata.dependencies.is_empty();
        if self.lock.is_some() || uses_uv_settings {
            self.manifest = Some(document.path.clone());
            return Ok(());
        }
        self.add_specifiers(document, &metadata.dependencies)
    }

    fn add_specifiers(&mut self, document: &Document, specifiers: &[Text]) -> Result<()> {
        let places = Places {
            file: document.directory(),
            app: document.directory(),
        };
        for value in specifiers {
            let text = value.get_ref().trim();
            if text.is_empty() || text.starts_with('-') || text.contains('\n') {
                return Err(document.error(
                    value.span(),
                    format!("not a requirement: `{text}`"),
                    "write one requirement, such as `rich>=14`; \
                     options go in a `requirements-file`",
                ));
            }
            let requirement = Requirement::parse(&expand_variables(text), text, places)
                .map_err(|problem| problem.at(document, value.span()))?;
            if let Some(path) = requirement.local_path() {
                self.local_paths.push(path.to_owned());
            }
            self.specifiers.push(requirement.to_string());
        }
        Ok(())
    }

    fn set_lock(&mut self, lock: Option<Lock>) {
        if let Some(lock) = &lock {
            self.files_read.push(lock.path().to_owned());
        }
        self.lock = lock;
    }

    pub fn is_script_with_uv_settings(&self) -> bool {
        self.manifest
            .as_ref()
            .is_some_and(|manifest| !manifest.ends_with("pyproject.toml"))
    }

    /// All the text that decides what is installed. It may hold passwords, so only hash it.
    pub fn declarations(&self) -> Result<Vec<String>> {
        let mut texts = vec![
            format!("{:?}", self.file_settings),
            format!("{:?} {:?}", self.manifest, self.lock),
        ];
        for specifier in &self.specifiers {
            texts.push(expand_variables(specifier));
        }
        for file in &self.files {
            texts.push(format!("{:?} {}", file.role, expand_variables(&file.text)));
        }
        if let Some(manifest) = &self.manifest {
            texts.push(text_for_uv(manifest)?);
        }
        if let Some(lock) = &self.lock {
            texts.push(text_for_uv(lock.path())?);
        }
        Ok(texts)
    }
}

/// What uv will read of a file. An edit to a script's code installs nothing new.
fn text_for_uv(path: &Path) -> Result<String> {
    let document = Document::read(path)?;
    if script::is_script(&document) {
        return Ok(script::embedded_toml(&document)?.trim().to_owned());
    }
    document.check_uv_can_read()?;
    Ok(document.text)
}
