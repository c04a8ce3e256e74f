//! What to install and run to have Poetry, PDM or Pipenv print a project's dependencies.

use crate::config::{Requirements, Tool};

/// One run of `python/export.py`.
pub struct Request {
    /// A requirements file.
    pub packages: &'static str,
    /// The command line, as the user would type it.
    pub words: Vec<String>,
}

// Each file is what `uv pip compile --universal` makes of the requirements in its first line.
// All versions are pinned, since a new release of any dependency could break the tool.
const POETRY: &str = include_str!("../../python/tools/poetry.txt");
const POETRY_CORE: &str = include_str!("../../python/tools/poetry-core.txt");
const PDM: &str = include_str!("../../python/tools/pdm.txt");
const PIPENV: &str = include_str!("../../python/tools/pipenv.txt");

/// Prints what the lock file holds, with hashes.
pub fn locked(tool: Tool, requirements: &Requirements) -> Request {
    match tool {
        Tool::Poetry => request(POETRY, "poetry export", tool, requirements),
        Tool::Pdm => request(PDM, "pdm export", tool, requirements),
        Tool::Pipenv => request(PIPENV, "pipenv requirements --hash", tool, requirements),
    }
}

/// Prints the ranges that the project declares.
pub fn declared(tool: Tool, requirements: &Requirements) -> Request {
    match tool {
        Tool::Poetry => request(POETRY_CORE, "poetry-core", tool, requirements),
        Tool::Pdm => request(PDM, "pdm export --pyproject", tool, requirements),
        Tool::Pipenv => request(PIPENV, "pipenv requirements --no-lock", tool, requirements),
    }
}

fn request(
    packages: &'static str,
    command: &str,
    tool: Tool,
    requirements: &Requirements,
) -> Request {
    let mut words = Vec::from_iter(command.split(' ').map(str::to_owned));
    let (extras, groups) = (
        requirements.selection.extras(),
        requirements.selection.groups(),
    );
    match tool {
        Tool::Poetry => {
            words.extend(extras.iter().map(|extra| format!("--extras={extra}")));
            words.extend(groups.iter().map(|group| format!("--with={group}")));
        }
        Tool::Pdm => {
            // PDM takes every development group, unless it is told which or none.
            if groups.is_empty() {
                words.push("--prod".to_owned());
            }
            words.extend(
                extras
                    .iter()
                    .chain(&groups)
                    .map(|it| format!("--group={it}")),
            );
        }
        Tool::Pipenv if groups.is_empty() => {}
        Tool::Pipenv => {
            let mut categories = Vec::new();
            for group in groups {
                categories.push(if group == "dev" {
                    "dev-packages"
                } else {
                    group
                });
            }
            // The last category wins, as `packages` does in Pipenv's own installations.
            words.push(format!("--categories={},packages", categories.join(",")));
        }
    }
    Request { packages, words }
}

pub fn relock_hint(tool: Tool) -> &'static str {
    match tool {
        Tool::Poetry => "run `poetry lock`",
        Tool::Pdm => "run `pdm lock`, with `--group` for each extra and group that the app uses",
        Tool::Pipenv => "run `pipenv lock`",
    }
}
