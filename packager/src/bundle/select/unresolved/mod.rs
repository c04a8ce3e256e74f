//! Warns of imports in the app's own code that are sure to fail.
//!
//! Only code that the app reaches without a guard counts. That passes over tests and documentation
//! among the sources, and the modules that are for other platforms or for optional packages.

mod hooks;

use std::collections::{BTreeMap, HashSet, VecDeque};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use self::hooks::Hooks;
use super::modules::{Module, Modules};
use crate::bundle::collect::{Collected, EntryPoint};
use crate::bundle::compile::{Compiled, Occasion, Timing};
use crate::bundle::file::Origin;
use crate::bundle::job::Job;
use crate::bundle::literals::{module_in, quoted};
use crate::bundle::record::path_in;
use crate::host;

const MOST_WARNINGS: usize = 10;
/// The interpreter has these without a file, and does not list them as built in.
const ALWAYS_PRESENT: [&str; 3] = [
    "__main__",
    "_frozen_importlib",
    "_frozen_importlib_external",
];
/// A module that imports one of these is for another system, however the app chooses it.
const OF_OTHER_SYSTEMS: [&str; 6] = ["_scproxy", "_winapi", "msvcrt", "nt", "winreg", "winsound"];

/// A file and a line.
type Place = (BundlePathBuf, u32);

pub fn report(job: &Job, collected: &Collected, compiled: &Compiled) -> Result<()> {
    let modules = Modules::new(job, collected, compiled)?;
    let mut walk = Walk::from_start(job, collected, &modules)?;
    while let Some(code) = walk.pending.pop_front() {
        walk.visit(&code)?;
    }
    if walk.missing.is_empty() {
        return Ok(());
    }

    let hooks = Hooks::find(job, &modules, walk.imported)?.with(&walk.files)?;
    let mut warnings = Vec::new();
    for (name, places) in &walk.missing {
        if !hooks.may_supply(name)? {
            warnings.push(warning(job, &modules, name, places));
        }
    }
    if !job.report.is_verbose() && warnings.len() > MOST_WARNINGS {
        let rest = warnings.split_off(MOST_WARNINGS).len();
        warnings.push(format!(
            "{rest} more modules are missing; `--verbose` names them"
        ));
    }
    if let Some(last) = warnings.last_mut() {
        *last +=
            "\nhint: add the package to the requirements, or the module's directory to `sources`";
    }
    for warning in warnings {
        job.report.warn(warning);
    }
    Ok(())
}

fn warning(job: &Job, modules: &Modules, name: &str, places: &[Place]) -> String {
    let (file, line) = &places[0];
    let others = match places.len() - 1 {
        0 => String::new(),
        1 => ", as does 1 other line".to_owned(),
        count => format!(", as do {count} other lines"),
    };
    let file = shown(job, modules, file);
    format!("`{file}:{line}` imports a module that is not in the bundle{others}: `{name}`")
}

/// The path by which the user knows a file.
fn shown(job: &Job, modules: &Modules, path: &BundlePath) -> String {
    let base = &job.app.base;
    if let Some(installed) = path.strip_prefix(&job.layout.packages) {
        let in_src = base.join("src").join(host::path_of(installed));
        let folder = if in_src.is_file() { "src/" } else { "" };
        return format!("{folder}{installed}");
    }
    match modules.tree.file(path).and_then(|it| it.source.as_deref()) {
        Some(file) => file
            .strip_prefix(base)
            .unwrap_or(file)
            .display()
            .to_string(),
        None => path.to_string(),
    }
}

/// How the app comes to a module.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Run,
    /// A program imports its `main`.
    Called,
    Imported,
    /// A string has its name, as in a framework's settings.
    Named,
}

/// A source file that the app reaches.
struct Code {
    file: BundlePathBuf,
    package: String,
    way: Way,
}

struct Walk<'a> {
    modules: &'a Modules<'a>,
    /// The files of the app's own distribution, which may have come from a wheel or an index.
    installed: HashSet<BundlePathBuf>,
    pending: VecDeque<Code>,
    /// Those that are or were pending.
    files: HashSet<BundlePathBuf>,
    /// All that they import, guarded or not.
    imported: Vec<String>,
    missing: BTreeMap<String, Vec<Place>>,
}

impl<'a> Walk<'a> {
    fn from_start(job: &Job, collected: &Collected, modules: &'a Modules) -> Result<Self> {
        let mut walk = Self {
            modules,
            installed: installed_files(job, modules)?,
            pending: VecDeque::new(),
            files: HashSet::new(),
            imported: Vec::new(),
            missing: BTreeMap::new(),
        };
        if let EntryPoint::Module(name) = &collected.entry_point {
            walk.reach(&format!("{name}.__main__"), Way::Run);
        }
        for script in collected.scripts() {
            walk.add(script, "", Way::Run);
        }
        // That is how a server or a framework is told of the app.
        let invocation = &job.app.invocation;
        let strings = invocation
            .arguments
            .iter()
            .chain(invocation.environment.values());
        for name in strings.filter_map(|it| module_in(it)) {
            walk.reach(name, Way::Named);
        }
        Ok(walk)
    }

    fn add(&mut self, file: &BundlePath, package: &str, way: Way) {
        if self.files.insert(file.to_owned()) {
            self.pending.push_back(Code {
                file: file.to_owned(),
                package: package.to_owned(),
                way,
            });
        }
    }

    /// Adds the app's own among the modules that a dotted name leads through.
    fn reach(&mut self, name: &str, way: Way) {
        let mut parent = "";
        for prefix in prefixes(name) {
            let Some(module) = self.modules.find(prefix) else {
                return;
            };
            match &module {
                Module::Package { init, .. } if self.is_own(init) => {
                    let way = if way == Way::Named {
                        way
                    } else {
                        Way::Imported
                    };
                    self.add(init, prefix, way);
                }
                Module::File(file) if self.is_own(file) => self.add(file, parent, way),
                Module::Namespace(_) => {}
                _ => return,
            }
            parent = prefix;
        }
    }

    fn is_own(&self, path: &BundlePath) -> bool {
        self.modules.tree.file(path).map(|file| file.origin) == Some(Origin::App)
            || self.installed.contains(path)
    }

    fn visit(&mut self, code: &Code) -> Result<()> {
        let modules = self.modules;
        let Some(summary) = modules.summary(&code.file) else {
            return Ok(());
        };
        let mut guarded = HashSet::new();
        let mut unguarded = Vec::new();
        for import in &summary.imports {
            let Some(name) = import.absolute(&code.package) else {
                continue;
            };
            self.imported.push(name.clone());
            match import.unguarded {
                Some(statement) => unguarded.push((name, import.timing, statement)),
                None => guarded.extend(prefixes(&name).map(str::to_owned)),
            }
        }
        let is_foreign = |(name, _, _): &(String, _, _)| {
            prefixes(name).any(|prefix| OF_OTHER_SYSTEMS.contains(&prefix))
        };
        if code.way == Way::Named && unguarded.iter().any(is_foreign) {
            return Ok(());
        }

        for (name, timing, statement) in unguarded {
            let is_main = code.way == Way::Run && name.ends_with(".main");
            self.reach(
                &name,
                if is_main && statement.may_be_attribute {
                    Way::Called
                } else {
                    Way::Imported
                },
            );
            let is_sure = match statement.occasion {
                Occasion::Import => true,
                // What is under `if __name__ == "__main__"` is unusual, and `main` is not.
                Occasion::Run if timing == Timing::Unusual => code.way == Way::Run,
                Occasion::Run => matches!(code.way, Way::Run | Way::Called),
                Occasion::Call => false,
            };
            if is_sure
                && self.is_own(&code.file)
                && let Some(missing) = self.missing_part(&name, statement.may_be_attribute)
            {
                let places = self.missing.entry(missing.to_owned()).or_default();
                let place = (code.file.clone(), statement.line);
                if !places.contains(&place) {
                    places.push(place);
                }
            }
        }
        for string in quoted(&modules.text(&code.file)?) {
            if let Some(name) = module_in(string)
                && !guarded.contains(name)
            {
                self.reach(name, Way::Named);
            }
        }
        Ok(())
    }

    /// The first module on the way to `name` that surely does not exist.
    fn missing_part<'n>(&self, name: &'n str, may_be_attribute: bool) -> Option<&'n str> {
        let mut parent = None;
        for prefix in prefixes(name) {
            if let Some(module) = self.modules.find(prefix) {
                parent = Some(module);
                continue;
            }
            let last = prefix.rsplit('.').next().unwrap_or(prefix);
            let is_missing = match &parent {
                None => !prefix.is_empty() && !ALWAYS_PRESENT.contains(&prefix),
                _ if last == "*" || (may_be_attribute && last.starts_with("__")) => false,
                // Only its own code can give such a module submodules, as `os` makes `os.path`.
                Some(Module::Builtin | Module::File(_)) => false,
                Some(Module::Namespace(_)) => true,
                Some(Module::Package { init, .. }) => match self.modules.summary(init) {
                    None => false,
                    Some(_) if !may_be_attribute || prefix != name => true,
                    Some(summary) => self.is_own(init) && !summary.globals.may_include(last),
                },
            };
            return is_missing.then_some(prefix);
        }
        None
    }
}

fn installed_files(job: &Job, modules: &Modules) -> Result<HashSet<BundlePathBuf>> {
    let Some(directory) = &job.app.distribution else {
        return Ok(HashSet::new());
    };
    let record = modules.text(&job.layout.packages.join(directory).join("RECORD"))?;
    Ok(record
        .lines()
        .filter_map(|line| path_in(line, &job.layout))
        .collect())
}

/// `a`, `a.b` and `a.b.c` for `a.b.c`.
fn prefixes(name: &str) -> impl Iterator<Item = &str> {
    let ends = name.match_indices('.').map(|(dot, _)| dot);
    ends.chain([name.len()]).map(|end| &name[..end])
}
