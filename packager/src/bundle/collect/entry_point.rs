//! Turns every way to start an app into a script or a module, and each command into a script.

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use crate::bundle::job::Job;
use crate::bundle::tree::Tree;
use crate::config::Start;
use crate::report::hinted;

/// The name of a script that the build writes. That of a command ends in its number.
const GENERATED: &str = "app-entry";

#[derive(Debug, PartialEq, Eq)]
pub enum EntryPoint {
    Interpreter,
    Script(BundlePathBuf),
    Module(String),
}

impl EntryPoint {
    pub fn script(&self) -> Option<&BundlePath> {
        match self {
            Self::Script(path) => Some(path),
            _ => None,
        }
    }
}

pub struct Command {
    pub name: String,
    pub script: BundlePathBuf,
}

pub struct Plan {
    pub entry_point: EntryPoint,
    pub commands: Vec<Command>,
    /// The paths and contents of the scripts that have yet to be added.
    pub generated: Vec<(BundlePathBuf, Vec<u8>)>,
}

/// `own_script` is where the app's script was put, if it has one.
pub fn plan(job: &Job, tree: &Tree, own_script: Option<BundlePathBuf>) -> Result<Plan> {
    let invocation = &job.app.invocation;
    invocation.check_version(job.distribution.version)?;
    let mut planner = Planner {
        job,
        tree,
        generated: Vec::new(),
    };
    let entry_point = planner.entry_point(own_script)?;
    let mut commands = Vec::new();
    for (number, name) in invocation.commands.iter().enumerate() {
        commands.push(Command {
            name: name.clone(),
            script: planner.command(name, &format!("{GENERATED}-{number}"))?,
        });
    }
    Ok(Plan {
        entry_point,
        commands,
        generated: planner.generated,
    })
}

struct Planner<'a> {
    job: &'a Job<'a>,
    tree: &'a Tree<'a>,
    generated: Vec<(BundlePathBuf, Vec<u8>)>,
}

impl Planner<'_> {
    fn entry_point(&mut self, own_script: Option<BundlePathBuf>) -> Result<EntryPoint> {
        let script = match &self.job.app.start {
            Start::Interpreter => return Ok(EntryPoint::Interpreter),
            Start::Module(module) => return Ok(EntryPoint::Module(module.clone())),
            Start::Script(source) => match own_script {
                Some(path) if self.tree.file(&path).is_some() => path,
                _ => {
                    let cause = format!("the script is excluded: `{}`", source.display());
                    return Err(hinted(cause, "change `exclude` under `[bundle]`"));
                }
            },
            Start::Entry { module, attribute } => {
                self.generate(GENERATED, &call(module, attribute))
            }
            Start::Command(command) => self.command(command, GENERATED)?,
        };
        Ok(EntryPoint::Script(script))
    }

    /// The script that runs a command. If one has to be written, it gets the `spare_name`.
    fn command(&mut self, command: &str, spare_name: &str) -> Result<BundlePathBuf> {
        let Job {
            layout, platform, ..
        } = self.job;
        let suffix = self.job.distribution.target.program_suffix();
        let code = layout
            .scripts
            .join(platform.script(command.as_bytes()).code);
        // The build has rewritten each script for our Python. Any other is a program of its own.
        if self.tree.file(&code).is_some_and(|it| it.source.is_none()) {
            return Ok(code);
        }
        let program = layout.scripts.join(format!("{command}{suffix}"));
        if self.tree.file(&program).is_none() {
            let invocation = &self.job.app.invocation;
            return Err(invocation.no_such_command(command, &self.installed_commands()));
        }
        Ok(self.generate(spare_name, &platform.hand_over(&program)))
    }

    fn installed_commands(&self) -> Vec<String> {
        let suffix = self.job.distribution.target.program_suffix().as_bytes();
        let paths = self.tree.children(&self.job.layout.scripts);
        let names = paths.filter_map(|path| path.name().strip_suffix(suffix));
        names
            .map(|name| String::from_utf8_lossy(name).into_owned())
            .collect()
    }

    fn generate(&mut self, name: &str, code: &str) -> BundlePathBuf {
        let layout = &self.job.layout;
        let path = layout.scripts.join(name);
        let contents = [&layout.shebang(), code.as_bytes()].concat();
        self.generated.push((path.clone(), contents));
        path
    }
}

fn call(module: &str, attribute: &str) -> String {
    let imported = attribute.split('.').next().unwrap_or(attribute);
    format!(
        "\
import sys
from {module} import {imported}
if __name__ == \"__main__\":
    sys.exit({attribute}())
"
    )
}
