//! Checks `environment`, and refuses the variables whose defaults could have no effect.

use std::collections::BTreeMap;

use anyhow::Result;

use super::options::Options;
use super::rule::{self, Rule};
use super::without_nul;
use crate::config::document::Document;
use crate::config::schema::Settings;

/// They would change where the app's code comes from.
const IGNORED_BY_APPS: [&str; 7] = [
    "PYTHONEXECUTABLE",
    "PYTHONHOME",
    "PYTHONINSPECT",
    "PYTHONPLATLIBDIR",
    "PYTHONPYCACHEPREFIX",
    "PYTHON_FROZEN_MODULES",
    "PYTHON_PRESITE",
];
const ALLOCATORS: &[&str] = &[
    "default",
    "debug",
    "malloc",
    "malloc_debug",
    "pymalloc",
    "pymalloc_debug",
    "mimalloc",
    "mimalloc_debug",
];
const RULES: [(&str, Rule); 8] = [
    ("PYTHONHASHSEED", Rule::Number(0, u32::MAX, &["random"])),
    ("PYTHONINTMAXSTRDIGITS", rule::DIGIT_LIMIT),
    ("PYTHONMALLOC", Rule::OneOf(ALLOCATORS)),
    ("PYTHONOPTIMIZE", Rule::OneOf(&["0", "1", "2"])),
    ("PYTHONTRACEMALLOC", rule::FRAME_COUNT),
    ("PYTHONUTF8", rule::SWITCH),
    ("PYTHON_CPU_COUNT", rule::CPU_COUNT),
    ("PYTHON_GIL", rule::SWITCH),
];

pub fn read(
    document: &Document,
    settings: &Settings,
    options: &Options,
) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    for (key, written) in &settings.app.environment {
        let name = key.get_ref();
        if let Some((cause, hint)) = refusal(name, settings.python.pythonpath, options) {
            return Err(document.error(key.span(), format!("{cause}: `{name}`"), hint));
        }
        let value = without_nul(document, written)?;
        // CPython takes an empty variable for one that is not set.
        if let Some((_, rule)) = RULES.iter().find(|(known, _)| known == name)
            && !value.is_empty()
            && !rule.allows(&value)
        {
            let cause = format!("not a value for `{name}`: `{value}`");
            return Err(document.error(written.span(), cause, rule.hint(name)));
        }
        variables.insert(name.clone(), value);
    }
    Ok(variables)
}

/// The cause and the hint.
fn refusal(
    name: &str,
    pythonpath: bool,
    options: &Options,
) -> Option<(&'static str, &'static str)> {
    let is_misplaced = |c: char| c == '=' || c == '$' || c.is_whitespace() || c.is_control();
    if name.is_empty() || name.contains(is_misplaced) {
        Some((
            "not a name for a variable",
            "write it as in `environment = { TZ = \"UTC\" }`",
        ))
    } else if is_read_by_loader(name) {
        Some((
            "glibc reads this variable before any code of the bundle runs",
            "set it where the app is started, such as in its service or container",
        ))
    } else if IGNORED_BY_APPS.contains(&name) {
        Some(("a bundled app ignores this variable", "remove it"))
    } else if name == "PYTHONPATH" && !pythonpath {
        Some((
            "the app would ignore this variable",
            "set `pythonpath = true` under `[python]`, or list the app's own code in `sources`",
        ))
    } else if name.starts_with("PYTHON") && options.ignores_variables {
        Some((
            "with `-E` or `-I` in `options`, Python ignores this variable",
            "remove that option, or say the same with another, such as `-X utf8`",
        ))
    } else {
        None
    }
}

/// `MALLOC_CONF` and the like belong to other allocators, which are loaded later.
fn is_read_by_loader(name: &str) -> bool {
    const LOADER: [&str; 5] = ["AUDIT", "BIND_NOW", "DEBUG", "LIBRARY_PATH", "PRELOAD"];
    match name.split_once('_') {
        Some(("LD", rest)) => LOADER.contains(&rest),
        Some(("MALLOC", rest)) => rest.starts_with("ARENA_") || rest.ends_with('_'),
        _ => name == "GLIBC_TUNABLES",
    }
}
