//! What a project's files say of it, in any of their forms, without running any of them.

pub mod conventions;
mod dependencies;
mod pipfile;
mod poetry;
mod pyproject;
mod record;
mod workspace;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pep440_rs::VersionSpecifiers;

use self::pipfile::Pipfile;
use self::pyproject::PyProject;
pub use self::pyproject::{project_name, read_uv_table};
pub use self::record::Record;
use self::workspace::Workspace;
use super::document::Document;
use super::schema::{Settings, Text};
use super::start::Start;
use super::values::Values;

/// The files that make a directory a project. The first that it has stands for it.
const FILES: [&str; 6] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "pylock.toml",
    "requirements.txt",
];

/// The file that stands for the project in `directory`, if that is one.
pub fn project_file(directory: &Path) -> Result<Option<PathBuf>> {
    for name in FILES {
        let path = directory.join(name);
        if path.is_file() && (!name.starts_with("setup.") || is_for_setuptools(&path)?) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

pub fn is_project_file(path: &Path) -> Result<bool> {
    if path.ends_with("setup.py") {
        return is_for_setuptools(path);
    }
    Ok(FILES.iter().any(|name| path.ends_with(name)))
}

/// A `setup.cfg` may hold only other tools' settings, and a `setup.py` may be any script.
fn is_for_setuptools(path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let text = Document::read(path)?.text;
    if path.ends_with("setup.py") {
        let signs = ["setuptools", "distutils", "import setup"];
        return Ok(signs.iter().any(|sign| text.contains(sign)));
    }
    Ok(text.contains("[metadata]") && text.lines().any(|line| line.starts_with("name")))
}

/// How much a directory's files say of its app.
pub enum Form {
    /// They describe a project, which this file stands for.
    Project(PathBuf),
    /// This file lists requirements, and no file says more.
    Requirements(PathBuf),
    Plain,
}

impl Form {
    pub fn of(directory: &Path) -> Result<Self> {
        let Some(file) = project_file(directory)? else {
            return Ok(Self::Plain);
        };
        let project = Project::read(&file)?;
        let has_poetry = project.pyproject.tool.poetry.is_some();
        if project.is_package || project.name().is_some() || has_poetry {
            return Ok(Self::Project(file));
        }
        let lists = ["pylock.toml", "Pipfile", "requirements.txt"].map(|it| directory.join(it));
        let list = lists.into_iter().find(|path| path.is_file());
        Ok(list.map_or(Self::Plain, Self::Requirements))
    }
}

pub struct Project {
    /// `pyproject.toml`. If there is none, the file that stands for the project, with no text.
    pub document: Document,
    pyproject: PyProject,
    pipfile: Option<Pipfile>,
    /// Whether the user named the `Pipfile`, which then beats the other files.
    prefers_pipfile: bool,
    has_setup_file: bool,
    /// Whether the project is built into a wheel. Otherwise its code runs where it is.
    is_package: bool,
}

impl Project {
    /// `file` is any of the files that make its directory a project.
    pub fn read(file: &Path) -> Result<Self> {
        let manifest = file.with_file_name("pyproject.toml");
        let document = if manifest.is_file() {
            Document::read(&manifest)?
        } else {
            Document::new(file, b"")
        };
        let pipfile = file.with_file_name("Pipfile");
        let mut project = Self {
            pyproject: PyProject::read(&document)?,
            document,
            pipfile: pipfile
                .is_file()
                .then(|| Pipfile::read(&pipfile))
                .transpose()?,
            prefers_pipfile: file == pipfile,
            has_setup_file: is_for_setuptools(&file.with_file_name("setup.py"))?
                || is_for_setuptools(&file.with_file_name("setup.cfg"))?,
            is_package: false,
        };
        project.is_package = match project.pyproject.declared_package_mode() {
            Some(declared) => declared,
            None => project.can_be_built() && !project.is_run_by_manage_py()?,
        };
        let setup = file.with_file_name("setup.cfg");
        if project.is_package && project.has_setup_file && setup.is_file() {
            Document::read(&setup)?.check_is_plain_utf8()?;
        }
        Ok(project)
    }

    fn can_be_built(&self) -> bool {
        let pyproject = &self.pyproject;
        if let Some(backend) = pyproject.backend()
            && !backend.starts_with("setuptools")
        {
            if !backend.starts_with("poetry.") {
                return true;
            }
            let Some(name) = self.name() else {
                return false;
            };
            let plain = poetry::Poetry::default();
            let poetry = pyproject.tool.poetry.as_ref().unwrap_or(&plain);
            return poetry.has_code(name.get_ref(), self.directory());
        }
        // With no `[build-system]`, setuptools is called on only where nothing else can answer.
        let tool = &pyproject.tool;
        let needs_setuptools = (tool.setuptools.is_some() || tool.setuptools_scm.is_some())
            && pyproject.leaves_open(&["version", "scripts", "gui-scripts", "entry-points"]);
        let has_both_tables = pyproject.build_system.is_some() && pyproject.project.is_some();
        self.has_setup_file || has_both_tables || needs_setuptools
    }

    /// `manage.py` imports from its own directory, so a wheel would be built only to be hidden.
    fn is_run_by_manage_py(&self) -> Result<bool> {
        let (Some(name), Some(_)) = (self.name(), self.version()) else {
            return Ok(false);
        };
        let directory = self.directory();
        let manage = directory.join("manage.py");
        Ok(manage.is_file()
            && !self.has_setup_file
            && self
                .pyproject
                .project
                .as_ref()
                .is_none_or(|it| it.dynamic.is_empty())
            && self.scripts().is_empty()
            && Values::new(&self.document).start(&self.settings().app)? == Start::Interpreter
            && conventions::evident_start(directory, name.get_ref()).is_none())
    }

    pub fn is_package(&self) -> bool {
        self.is_package
    }

    /// Whether some tool's files describe the project, beyond a list of requirements.
    pub fn is_described(&self) -> bool {
        self.name().is_some() || self.pyproject.tool.poetry.is_some() || self.pipfile.is_some()
    }

    /// Whether its build backend is expected to know of scripts that [`Self::scripts`] lacks.
    pub fn may_have_more_scripts(&self) -> bool {
        self.is_package
            && (self.name().is_none()
                || self.pyproject.build_system.is_none()
                || self.pyproject.leaves_open(&["scripts", "gui-scripts"]))
    }

    /// Their directories, from the project's. None unless it is a workspace's root.
    pub fn workspace_members(&self) -> Result<Vec<PathBuf>> {
        let workspace = Workspace::declared(self.directory(), &self.pyproject.tool.uv)?;
        Ok(workspace.map_or(Vec::new(), |workspace| workspace.members()))
    }

    pub fn directory(&self) -> &Path {
        self.document.directory()
    }

    pub fn settings(&self) -> &Settings {
        &self.pyproject.tool.packager
    }

    pub fn name(&self) -> Option<&Text> {
        let standard = self.pyproject.project.as_ref();
        let standard = standard.map(|project| &project.name);
        standard.or_else(|| self.pyproject.tool.poetry.as_ref()?.name.as_ref())
    }

    pub fn version(&self) -> Option<&Text> {
        let standard = self.pyproject.project.as_ref();
        let standard = standard.and_then(|project| project.version.as_ref());
        standard.or_else(|| self.pyproject.tool.poetry.as_ref()?.version.as_ref())
    }

    /// The entry point of each command, for the console or not.
    pub fn scripts(&self) -> BTreeMap<String, Text> {
        let mut all = BTreeMap::new();
        if let Some(poetry) = &self.pyproject.tool.poetry {
            all.extend(poetry.scripts());
        }
        if let Some(project) = &self.pyproject.project {
            // Poetry then ignores its own table.
            if !project.scripts.is_empty() {
                all.clear();
            }
            all.extend(project.gui_scripts.clone());
            all.extend(project.scripts.clone());
        }
        all
    }

    /// What both `requires-python` and Poetry's `python` allow.
    pub fn requires_python(&self) -> Result<Option<VersionSpecifiers>> {
        let mut ranges = Vec::new();
        if let Some(project) = &self.pyproject.project {
            let values = Values::new(&self.document);
            ranges.extend(values.requires_python(project.requires_python.as_ref())?);
        }
        if let Some(poetry) = &self.pyproject.tool.poetry {
            ranges.extend(poetry.requires_python(&self.document)?);
        }
        if ranges.is_empty() {
            return Ok(None);
        }
        Ok(Some(ranges.into_iter().flatten().collect()))
    }
}
