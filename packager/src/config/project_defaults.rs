//! Takes from a project what the settings leave open: the start, the name and the sources.
//!
//! What only a built wheel tells stays [`Open`] until it is installed.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::app::{App, Open};
use super::names::{module_of_project, name_of_directory, normalize_project_name};
use super::project::Project;
use super::project::conventions::{evident_start, possible_starts, sources_for};
use super::schema::Text;
use super::start::Start;
use super::values::Values;
use crate::report::hinted;

/// The app's own distribution, as it was installed.
pub struct Installed {
    /// The name of its `.dist-info` directory.
    pub dist_info: String,
    pub name: String,
    pub version: String,
    pub extras: Vec<String>,
    pub has_dependencies: bool,
    /// How to start each of its programs.
    pub scripts: BTreeMap<String, Start>,
    /// Its top packages that have a `__main__.py`.
    pub runnable_packages: Vec<String>,
}

pub fn fill_in(app: &mut App, project: &Project) -> Result<()> {
    let table = &project.settings().app;
    let is_given = app.start != Start::Interpreter;
    let mut name = settle_start(app, project)?;
    if name.is_none() && project.name().is_none() && !is_given {
        app.open.name = project.is_package() && table.name.is_none();
        name = Some(name_of_directory(&app.base));
    }
    if table.name.is_none() {
        match (name, project.name()) {
            (Some(name), _) => app.name = name,
            (None, Some(name)) => app.name = Values::new(&project.document).name(name)?,
            (None, None) => {}
        }
        app.open.name |= app.open.start;
    }
    if project.name().is_none() && app.version.is_none() {
        app.version = project.version().map(|version| version.get_ref().clone());
    }
    // Settings that stand alone, with nothing of a project, are as those of an `app.toml`.
    let stands_alone = is_given && !project.is_described();
    if table.sources.is_none() && !project.is_package() && !stands_alone {
        app.sources = sources_for(&app.start, &app.base);
    }
    Ok(())
}

/// Sets `app.start`. Returns the name that goes with it, unless that is the project's.
fn settle_start(app: &mut App, project: &Project) -> Result<Option<String>> {
    let values = Values::new(&project.document);
    let scripts = project.scripts();
    let has_commands = !app.invocation.commands.is_empty();
    match app.start.clone() {
        Start::Command(_) | Start::Interpreter if has_commands => Ok(None),
        Start::Command(command) => {
            if let Some(entry) = scripts.get(&command) {
                app.start = values.entry(entry)?;
            }
            Ok(Some(command))
        }
        Start::Interpreter if scripts.is_empty() => {
            start_without_scripts(app, project)?;
            Ok(None)
        }
        Start::Interpreter => {
            let names = project.settings().app.name.iter().chain(project.name());
            let names = Vec::from_iter(names.map(|name| name.get_ref().as_str()));
            let (script, entry) = choose_script(&scripts, &names, app)?;
            app.start = values.entry(entry)?;
            Ok(Some(values.name(&Text::new(entry.span(), script.clone()))?))
        }
        Start::Script(_) | Start::Module(_) | Start::Entry { .. } => Ok(None),
    }
}

fn start_without_scripts(app: &mut App, project: &Project) -> Result<()> {
    let directory = project.directory();
    let name = project.name().map_or("", |name| name.get_ref());
    let may_have_scripts = project.may_have_more_scripts();
    let evident = evident_start(directory, name);
    let members = project.workspace_members()?;
    let members = Vec::from_iter(members.iter().map(|path| path.to_string_lossy()));

    match (evident, members.first()) {
        (Some(start), _) if !may_have_scripts => {
            app.start = start;
            if !members.is_empty() {
                let note = format!(
                    "building the workspace's root, not `{}`",
                    members.join("`, `")
                );
                app.requirements.notes.push(note);
            }
        }
        (_, Some(first)) if !may_have_scripts => {
            let example = directory.join(&**first);
            return Err(hinted(
                format!(
                    "the workspace's root has nothing to start; its members are `{}`",
                    members.join("`, `")
                ),
                format!("build one of them: `packager build {}`", example.display()),
            ));
        }
        _ if project.is_package() => app.open.start = true,
        _ => app.guess_start()?,
    }
    Ok(())
}

/// The script that has the first of the `preferred` names, or else the only one.
fn choose_script<'a, T>(
    scripts: &'a BTreeMap<String, T>,
    preferred: &[&str],
    app: &App,
) -> Result<(&'a String, &'a T)> {
    for wanted in preferred {
        for (name, script) in scripts {
            if normalize_project_name(name) == normalize_project_name(wanted) {
                return Ok((name, script));
            }
        }
    }
    let names = Vec::from_iter(scripts.keys().map(String::as_str));
    if let (Some(only), 1) = (scripts.first_key_value(), names.len()) {
        return Ok(only);
    }
    let mut hint = format!("choose one with `--command {}`", names[0]);
    if app.requirements.project.is_some() {
        hint += ", or bundle them all with `commands = [...]` in `[tool.packager.app]`";
    }
    let cause = format!("the project has several scripts: `{}`", names.join("`, `"));
    Err(hinted(cause, hint))
}

fn only_possible_start(directory: &Path) -> Result<Start> {
    let mut starts = possible_starts(directory)?;
    if starts.len() == 1 {
        return Ok(starts.remove(0));
    }
    let mut cause = format!(
        "the project does not say what to start: `{}`",
        directory.display()
    );
    if !starts.is_empty() {
        let names = Vec::from_iter(starts.iter().map(Start::default_name));
        cause += &format!("\nit could be any of `{}`", names.join("`, `"));
    }
    Err(hinted(
        cause,
        "add a script to the project, or set `script`, `module` or `entry` \
         in `[tool.packager.app]` of `pyproject.toml`",
    ))
}

impl App {
    /// Takes what was left open from the app's own distribution.
    pub fn complete(&mut self, installed: &Installed) -> Result<()> {
        self.distribution = Some(installed.dist_info.clone());
        let record = self.requirements.record.as_ref();
        if record.is_none_or(|record| record.has_version) {
            self.version.get_or_insert(installed.version.clone());
        }
        if record.is_some() {
            return Ok(());
        }
        let selection = &self.requirements.selection;
        selection.check_installed_extras(&installed.extras)?;

        let mut name = installed.name.clone();
        if self.open.start && !installed.scripts.is_empty() {
            let own_name = Some(self.name.as_str()).filter(|_| !self.open.name);
            let preferred = Vec::from_iter(own_name.into_iter().chain([name.as_str()]));
            let (script, start) = choose_script(&installed.scripts, &preferred, self)?;
            (name, self.start) = (script.clone(), start.clone());
        } else if self.open.start {
            self.start_without_installed_scripts(installed)?;
        }
        if self.open.name {
            self.name = name;
        }
        self.open = Open::default();
        Ok(())
    }

    fn guess_start(&mut self) -> Result<()> {
        self.start = only_possible_start(&self.base)?;
        let shown = match &self.start {
            Start::Script(script) => script.display().to_string(),
            module => format!("python -m {}", module.default_name()),
        };
        let note = format!("the project has no script, so the app starts with `{shown}`");
        self.requirements.notes.push(note);
        Ok(())
    }

    fn start_without_installed_scripts(&mut self, installed: &Installed) -> Result<()> {
        let packages = &installed.runnable_packages;
        let named = module_of_project(&installed.name);
        if packages.contains(&named) {
            self.start = Start::Module(named);
        } else if let [only] = &packages[..] {
            self.start = Start::Module(only.clone());
        } else if self.requirements.package.is_some() {
            self.guess_start()?;
            if self.sources.is_empty() {
                self.sources = sources_for(&self.start, &self.base);
            }
        } else {
            return Err(hinted(
                format!("`{}` has no program to start", installed.name),
                "name one of a dependency with `--command`, or write an `app.toml` with `entry`",
            ));
        }
        Ok(())
    }
}
