//! Everything that an app asks to have installed, gathered from its inputs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pep440_rs::VersionSpecifiers;

use super::document::Document;
use super::lock::{Export, Exported, Lock, Tool};
use super::project::{Project, Record, is_project_file};
use super::python::RequestedVersion;
use super::requirements_file::{
    self, FileSettings, Places, Requirement, RequirementsFile, expand_variables,
};
use super::schema::{AppTable, Text};
use super::script;
use super::selection::{Offer, Selection};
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
    /// Those of such a script, as it spells them.
    pub of_script: Vec<String>,
    /// The directory of the project, if there is one.
    pub project: Option<PathBuf>,
    /// The same, if it is installed as a wheel.
    pub package: Option<PathBuf>,
    /// The metadata of a project that is not.
    pub record: Option<Record>,
    pub own: Option<Own>,
    pub selection: Selection,
    /// Those of the chosen groups that uv can read in the project's `pyproject.toml`.
    pub standard_groups: Vec<String>,
    pub lock: Option<Lock>,
    pub export: Option<Export>,
    /// Takes the place of `export` once its result is among the `files`.
    pub exported: Option<Exported>,
    /// A `requirements.txt` beside a package, which is expected to declare the same.
    pub unused_file: Option<PathBuf>,
    pub preferred_python: Option<RequestedVersion>,
    pub requires_python: Option<VersionSpecifiers>,
    /// Wheels, source archives and project directories on this machine.
    pub local_paths: Vec<PathBuf>,
    pub files_read: Vec<PathBuf>,
    /// For the installation to show.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// Tells the app's own distribution from the others that are installed.
#[derive(Debug)]
pub enum Own {
    /// It came from this directory or archive.
    Local(PathBuf),
    Named(String),
    /// It came from a URL, and nothing requires it.
    Remote,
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
    fn of(file: &Document) -> Result<Self> {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        Ok(if name.starts_with("pylock.") && name.ends_with(".toml") {
            Self::StandardLock
        } else if name != "requirements.txt" && is_project_file(&file.path)? {
            Self::Project
        } else if script::is_script(file) {
            Self::Script
        } else if name.ends_with(".lock")
            && (file.text.contains("[[package]]") || name == "Pipfile.lock")
        {
            Self::ToolLock
        } else {
            Self::Requirements
        })
    }
}

impl Requirements {
    pub fn is_empty(&self) -> bool {
        !self.needs_uv() && self.record.is_none() && self.export.is_none()
    }

    pub fn needs_uv(&self) -> bool {
        !self.specifiers.is_empty()
            || !self.files.is_empty()
            || !self.standard_groups.is_empty()
            || self.manifest.is_some()
            || self.package.is_some()
            || self.lock.is_some()
    }

    /// Whether an export has put the project's dependencies among the `files`.
    pub fn has_project_in_files(&self) -> bool {
        let exported = self.exported.as_ref();
        exported.is_some_and(|exported| exported.tool != Tool::Pipenv)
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
        if self.project.is_none() && self.own.is_none() {
            self.check_selection_without_project()?;
        }
        self.point_out_unused_lock(document.directory());
        Ok(())
    }

    fn check_selection_without_project(&mut self) -> Result<()> {
        match &self.lock {
            Some(Lock::Standard(lock)) if !self.selection.is_empty() => {
                let offer = Offer::of_standard_lock(lock)?;
                self.selection.check(Some(&offer.extras), &offer.groups)
            }
            _ => self.selection.check_is_empty(),
        }
    }

    /// A project that is named as a requirement is installed as pip would, without its lock.
    fn point_out_unused_lock(&mut self, base: &Path) {
        let directory = match &self.own {
            Some(Own::Local(path)) => path,
            _ => base,
        };
        if self.project.is_none()
            && self.files.is_empty()
            && self.local_paths.iter().any(|path| path == directory)
            && let Some(lock) = Lock::any_in(directory)
        {
            self.warnings.push(format!(
                "`{}` is not used, because its project is named as a requirement\n\
                 hint: build the project's directory, or name its file with `requirements-file`",
                lock.display()
            ));
        }
    }

    fn add_file(&mut self, document: &Document, value: &Text) -> Result<()> {
        let file = Document::read(&Values::new(document).file(value)?)?;
        let is_declared = self.manifest.is_some() || self.package.is_some();
        match FileKind::of(&file)? {
            FileKind::Project | FileKind::Script if is_declared => Err(document.error(
                value.span(),
                "two files declare the app's dependencies",
                "name a `requirements.txt` here, or build that file instead",
            )),
            FileKind::Project => self.add_project(&Project::read(&file.path)?, false),
            FileKind::Script => self.add_script(&file, &script::Metadata::read(&file)?),
            FileKind::StandardLock => {
                self.set_lock(Some(Lock::Standard(file.path)));
                Ok(())
            }
            FileKind::ToolLock => Err(document.error(
                value.span(),
                "this lock file is not a requirements file",
                "name the `pyproject.toml` or `Pipfile` beside it, and its lock is used",
            )),
            FileKind::Requirements => self.add_requirements_file(&file, document.directory()),
        }
    }

    pub fn add_requirements_file(&mut self, file: &Document, app_directory: &Path) -> Result<()> {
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
        if let Some(Lock::Uv(lock) | Lock::Standard(lock)) = &self.lock {
            let lock = lock.display();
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

    /// `has_replacement` says that the project's own settings name a `requirements-file`.
    pub(super) fn add_project(&mut self, project: &Project, has_replacement: bool) -> Result<()> {
        let directory = project.directory();
        let found = project.dependencies(&mut self.selection, has_replacement)?;
        self.project = Some(directory.to_owned());
        self.requires_python = project.requires_python()?;
        if project.is_package() {
            self.package = Some(directory.to_owned());
            self.local_paths.push(directory.to_owned());
        } else {
            self.record = Record::of(project);
        }
        if self.package.is_some() || self.record.is_some() {
            self.own = Some(Own::Local(directory.to_owned()));
        }

        self.files_read.push(project.document.path.clone());
        if let Some(export) = &found.export {
            self.files_read
                .push(directory.join(export.tool.manifest_name()));
        }
        if let Some(file) = &found.requirements_file {
            self.add_requirements_file(&Document::read(file)?, directory)?;
        }
        self.manifest = found.uses_manifest.then(|| project.document.path.clone());
        self.set_lock(found.lock);
        self.export = found.export;
        self.standard_groups = found.standard_groups;
        self.unused_file = found.unused_file;
        self.preferred_python = found.preferred_python;
        self.warnings.extend(found.warnings);
        self.notes.extend(found.notes);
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
            self.of_script = metadata
                .dependencies
                .iter()
                .map(|it| it.get_ref().clone())
                .collect();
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
            self.add_requirement(&requirement);
        }
        Ok(())
    }

    pub(super) fn add_requirement(&mut self, requirement: &Requirement) {
        if let Some(path) = requirement.local_path() {
            self.local_paths.push(path.to_owned());
        }
        self.specifiers.push(requirement.to_string());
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
            format!("{:?} {:?} {:?}", self.manifest, self.lock, self.package),
            format!(
                "{:?} {:?}",
                self.selection.extras(),
                self.selection.groups()
            ),
            format!("{:?} {:?}", self.record, self.exported),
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
        if let Some(Lock::Uv(lock) | Lock::Standard(lock)) = &self.lock {
            texts.push(text_for_uv(lock)?);
        }
        if let Some(project) = &self.project
            && !self.standard_groups.is_empty()
        {
            texts.push(text_for_uv(&project.join("pyproject.toml"))?);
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
