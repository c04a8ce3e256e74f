//! Works out which of a project's files settle its dependencies, and which tool reads them.

use std::path::PathBuf;

use anyhow::Result;

use super::Project;
use super::workspace::Workspace;
use crate::config::document::Document;
use crate::config::lock::{Export, Lock, Tool};
use crate::config::python::RequestedVersion;
use crate::config::selection::{Offer, Selection};

/// Where a project's dependencies come from.
#[derive(Default)]
pub struct Dependencies {
    pub lock: Option<Lock>,
    pub export: Option<Export>,
    /// Whether uv is to read `[project]`.
    pub uses_manifest: bool,
    /// Those of the chosen groups that uv can read.
    pub standard_groups: Vec<String>,
    pub requirements_file: Option<PathBuf>,
    /// A `requirements.txt` beside a package, which is expected to declare the same.
    pub unused_file: Option<PathBuf>,
    pub preferred_python: Option<RequestedVersion>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

impl Project {
    /// Also refuses a `selection` that the project does not offer.
    /// `has_replacement` says that the project's own settings name a `requirements-file`.
    pub fn dependencies(
        &self,
        selection: &mut Selection,
        has_replacement: bool,
    ) -> Result<Dependencies> {
        let mut found = Dependencies::default();
        let (lock, tool) = self.choose_lock(&mut found, has_replacement)?;
        let tool = match lock {
            None if !has_replacement => self.tool_without_lock(),
            _ => tool,
        };
        self.check_selection(selection, lock.as_ref(), tool)?;
        if let Some(tool) = tool {
            let has_own_tables = self.has_own_tables(tool, selection);
            found.export = (lock.is_some() || has_own_tables).then(|| Export {
                tool,
                directory: self.directory().to_owned(),
                has_own_tables,
            });
        }
        if let (Some(Tool::Pipenv), Some(pipfile)) = (tool, &self.pipfile) {
            found.preferred_python = pipfile.python();
        } else {
            let chosen = selection.groups();
            found.standard_groups = self.groups(None);
            found
                .standard_groups
                .retain(|group| chosen.contains(&group.as_str()));
        }
        let has_any = self.pyproject.has_dependencies() || !selection.extras().is_empty();
        found.uses_manifest =
            self.pyproject.project.is_some() && (has_any || lock.is_some() || self.is_package);

        let file = self.path("requirements.txt");
        let is_settled = lock.is_some() || found.export.is_some() || has_replacement;
        if !is_settled && file.is_file() {
            if self.relies_on_requirements_file()? {
                found.requirements_file = Some(file);
            } else if self.is_package {
                found.unused_file = Some(file);
            }
        }
        found.lock = lock;
        Ok(found)
    }

    /// Whether the project plainly declares no dependencies, and so leaves them to that file.
    fn relies_on_requirements_file(&self) -> Result<bool> {
        if !self.is_package {
            return Ok(!self.pyproject.has_dependencies());
        }
        for path in [self.path("setup.py"), self.path("setup.cfg")] {
            if path.is_file() && Document::read(&path)?.text.contains("install_requires") {
                return Ok(false);
            }
        }
        Ok(self.has_setup_file && self.name().is_none())
    }

    /// The lock that counts, and the tool that must export it. Each other lock gets a warning.
    fn choose_lock(
        &self,
        found: &mut Dependencies,
        has_replacement: bool,
    ) -> Result<(Option<Lock>, Option<Tool>)> {
        let mut chosen: Option<(Lock, Option<Tool>)> = None;
        for (lock, tool) in self.locks()? {
            let shown = lock.path().display();
            if has_replacement && tool.is_some() {
                let note = format!("`requirements-file` takes the place of `{shown}`");
                found.notes.push(note);
            } else if let Some(reason) = self.reason_against(&lock, tool) {
                let warning = format!("`{shown}` is not used, because {reason}");
                found.warnings.push(warning);
            } else if let Some((first, _)) = &chosen {
                let first = first.path().display();
                let warning = format!("`{shown}` is not used, because `{first}` is");
                found.warnings.push(warning);
            } else {
                chosen = Some((lock, tool));
            }
        }
        Ok(match chosen {
            Some((lock, tool)) => (Some(lock), tool),
            None => (None, None),
        })
    }

    /// In order of precedence.
    fn locks(&self) -> Result<Vec<(Lock, Option<Tool>)>> {
        let path = |name| self.directory().join(name);
        let mut locks = vec![(Lock::Uv(path("uv.lock")), None)];
        if !path("uv.lock").is_file()
            && let Some(lock) = Workspace::lock_above(self.directory())?
        {
            locks.push((Lock::Uv(lock), None));
        }
        locks.push((Lock::Standard(path("pylock.toml")), None));
        for tool in Tool::ALL {
            locks.push((Lock::Exported(path(tool.lock_name())), Some(tool)));
        }
        locks.retain(|(lock, _)| lock.path().is_file());
        Ok(locks)
    }

    fn reason_against(&self, lock: &Lock, tool: Option<Tool>) -> Option<&'static str> {
        let has_project = self.pyproject.project.is_some();
        let has_poetry = self.pyproject.tool.poetry.is_some();
        match (lock, tool) {
            (_, Some(Tool::Pipenv)) if self.pipfile.is_none() => Some("there is no `Pipfile`"),
            (_, Some(Tool::Pipenv)) => None,
            _ if self.prefers_pipfile => Some("the `Pipfile` was named"),
            (_, Some(Tool::Poetry)) if has_poetry => None,
            (Lock::Uv(_) | Lock::Exported(_), _) if !has_project => {
                Some("there is no `[project]` in a `pyproject.toml`")
            }
            _ => None,
        }
    }

    fn tool_without_lock(&self) -> Option<Tool> {
        let tools = &self.pyproject.tool;
        let mut in_poetry = tools.poetry.iter().flat_map(|it| it.dependencies());
        let is_declared = self.pyproject.has_dependencies() || in_poetry.next().is_some();
        if self.pipfile.is_some() && (self.prefers_pipfile || !is_declared) {
            Some(Tool::Pipenv)
        } else if tools.poetry.is_some() {
            Some(Tool::Poetry)
        } else if !tools.pdm.is_empty() && self.pyproject.project.is_some() {
            Some(Tool::Pdm)
        } else {
            None
        }
    }

    /// Whether the tool's tables say something that neither uv nor a built wheel would show.
    fn has_own_tables(&self, tool: Tool, selection: &Selection) -> bool {
        let pyproject = &self.pyproject;
        let has_groups = !selection.groups().is_empty();
        match tool {
            Tool::Pipenv => true,
            Tool::Pdm => {
                pyproject.tool.pdm.contains_key("source")
                    || (has_groups && !pyproject.pdm_groups().is_empty())
            }
            Tool::Poetry => {
                let Some(poetry) = &pyproject.tool.poetry else {
                    return false;
                };
                // Beside `[project]`'s list, Poetry's says where the packages come from.
                let is_in_wheel = self.is_package && !pyproject.has_dependencies();
                // uv reads no `[project]` that lacks a version, which Poetry allows.
                let is_incomplete = self.version().is_none();
                !poetry.source.is_empty()
                    || (has_groups && !poetry.groups().is_empty())
                    || (poetry.dependencies().next().is_some() && !is_in_wheel)
                    || (pyproject.has_dependencies() && !self.is_package && is_incomplete)
            }
        }
    }

    fn check_selection(
        &self,
        selection: &mut Selection,
        lock: Option<&Lock>,
        tool: Option<Tool>,
    ) -> Result<()> {
        let (mut extras, mut groups) = (self.extras(), self.groups(tool));
        if let Some(Lock::Standard(lock)) = lock
            && !selection.is_empty()
        {
            let offer = Offer::of_standard_lock(lock)?;
            groups.extend(offer.groups);
            if let Some(extras) = &mut extras {
                extras.extend(offer.extras);
            }
        }
        selection.check(extras.as_deref(), &groups)
    }

    /// `None` if only the build backend knows.
    fn extras(&self) -> Option<Vec<String>> {
        let pyproject = &self.pyproject;
        let poetry = pyproject.tool.poetry.as_ref();
        let is_open = pyproject.leaves_open(&["optional-dependencies"]) && poetry.is_none();
        if is_open || (self.is_package && self.name().is_none()) {
            return None;
        }
        let mut extras = Vec::new();
        if let Some(project) = &pyproject.project {
            extras.extend(project.optional_dependencies.keys().cloned());
        }
        if let Some(poetry) = poetry {
            extras.extend(poetry.extras.keys().cloned());
        }
        Some(extras)
    }

    fn groups(&self, tool: Option<Tool>) -> Vec<String> {
        let pyproject = &self.pyproject;
        let mut groups = Vec::from_iter(pyproject.dependency_groups.keys().cloned());
        match (tool, &pyproject.tool.poetry, &self.pipfile) {
            (Some(Tool::Pipenv), _, Some(pipfile)) => return pipfile.groups(),
            (Some(Tool::Poetry), Some(poetry), _) => groups.extend(poetry.groups()),
            (Some(Tool::Pdm), ..) => groups.extend(pyproject.pdm_groups()),
            _ if pyproject.tool.uv.contains_key("dev-dependencies") => groups.push("dev".into()),
            _ => {}
        }
        groups
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory().join(name)
    }
}
