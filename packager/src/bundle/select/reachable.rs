//! Finds the part of the standard library that the app can reach.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};

use super::modules::{Closure, Modules};
use crate::bundle::compile::Timing;
use crate::bundle::file::{File, Origin};
use crate::bundle::job::Job;
use crate::bundle::layout::{directory_of, own_directory};
use crate::bundle::tree::Tree;
use crate::config::Start;
use crate::report::hinted;

/// What the interpreter imports by itself: to start, to report an error or a warning, and inside
/// built-in types.
const INTERPRETER_NEEDS: [&str; 21] = [
    "abc",
    "ast",
    "codecs",
    "copyreg",
    "genericpath",
    "io",
    "linecache",
    "ntpath",
    "os",
    "posixpath",
    "site",
    "stat",
    "traceback",
    "unicodedata",
    "warnings",
    "_collections_abc",
    "_colorize",
    "_py_warnings",
    "_pylong",
    "_sitebuiltins",
    "_suggestions",
];
/// Imports that no source file shows, because C code makes them or their names are computed: the
/// importer, and how the names of the imported modules start.
const HIDDEN_IMPORTS: [(&str, &str); 6] = [
    ("time", "_strptime"),
    ("datetime", "_strptime"),
    ("_decimal", "numbers"),
    ("_pickle", "_compat_pickle"),
    ("sysconfig", "_sysconfig"),
    ("multiprocessing", "runpy"),
];
/// No standard module has a name of this length, so longer words need no look-up.
const TOO_LONG_FOR_A_NAME: usize = 64;

pub struct Reachable {
    pub modules: HashSet<String>,
    /// The modules' files, and all else in their standard packages.
    pub files: HashSet<BundlePathBuf>,
}

pub struct StandardModule<'a> {
    pub name: String,
    pub file: &'a BundlePath,
}

impl Reachable {
    pub fn find(job: &Job, modules: &Modules) -> Result<Self> {
        let standard = standard_modules(job, modules.tree);
        let names: Vec<_> = standard.iter().map(|it| it.name.as_str()).collect();
        let mut closure = reach_from_app(job, modules, &names)?;

        let mut files = HashSet::new();
        for path in modules.tree.below(&job.layout.stdlib) {
            if let Some(inside) = path.strip_prefix(&job.layout.stdlib)
                && let Some(package) = inside.names().next()
                && closure.names.contains(&*String::from_utf8_lossy(package))
            {
                files.insert(path.to_owned());
            }
        }

        // These are kept able to load, but without all that their functions might import, which is
        // nearly everything.
        let codecs = names.iter().copied().filter(|name| is_text_codec(name));
        let always = INTERPRETER_NEEDS.into_iter().chain(codecs);
        closure.add(always.map(String::from).collect(), Timing::Eager);
        closure.add(modules.runtime_imports(), Timing::Eager);

        files.extend(closure.files);
        Ok(Self {
            modules: closure.names,
            files,
        })
    }
}

fn reach_from_app<'a>(job: &Job, modules: &'a Modules, standard: &[&str]) -> Result<Closure<'a>> {
    let known: HashSet<_> = standard.iter().map(|name| name.as_bytes()).collect();
    let mut wanted = configured_roots(job, modules)?;
    // Any module of the app or its packages may be loaded as a plug-in, so all of them count.
    for (path, file) in modules.tree.files() {
        if file.origin == Origin::Distribution || path.starts_with(own_directory()) {
            continue;
        }
        wanted.extend(modules.imports(path, "", Timing::Unusual));
        if file.is_native() || path.has_suffix(".pth") {
            wanted.extend(names_in(file, &known)?);
        }
    }

    let mut closure = Closure::new(modules);
    while !wanted.is_empty() {
        let first_new = closure.files.len();
        closure.add(std::mem::take(&mut wanted), Timing::Later);
        for path in &closure.files[first_new..] {
            if let Some(file) = modules.tree.file(path)
                && file.is_native()
            {
                wanted.extend(names_in(file, &known)?);
            }
        }
        for name in standard {
            if is_implied(name, &closure.names) {
                wanted.push(name.to_string());
            }
        }
        wanted.retain(|name| !closure.names.contains(name));
    }
    Ok(closure)
}

/// The modules that the configuration names.
fn configured_roots(job: &Job, modules: &Modules) -> Result<Vec<String>> {
    for name in &job.app.include {
        if modules.find(name).is_none() {
            let cause = format!("`include` names a module that does not exist: `{name}`");
            return Err(hinted(cause, "correct or remove it"));
        }
    }
    let mut roots = job.app.include.clone();
    match &job.app.start {
        Start::Module(module) => roots.extend(["runpy".to_owned(), module.clone()]),
        Start::Interpreter => roots.push("runpy".to_owned()),
        Start::Script(_) | Start::Entry { .. } | Start::Command(_) => {}
    }
    Ok(roots)
}

/// Whether a standard module may be loaded though no `import` statement names it.
fn is_implied(name: &str, reached: &HashSet<String>) -> bool {
    if name.ends_with("__main__") {
        return false;
    }
    // Packages choose among their own modules at run time, so each is kept whole.
    reached.contains(top_level(name))
        || HIDDEN_IMPORTS
            .iter()
            .any(|(importer, start)| name.starts_with(start) && reached.contains(*importer))
}

/// The likes of `bz2_codec` turn bytes into bytes, and would bring their libraries along.
fn is_text_codec(name: &str) -> bool {
    (top_level(name) == "encodings" && !name.ends_with("_codec")) || name.starts_with("_codecs_")
}

fn top_level(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The `known` names that appear as words in a file. That finds what native code imports.
fn names_in(file: &File, known: &HashSet<&[u8]>) -> Result<BTreeSet<String>> {
    let is_native = file.is_native();
    let ends_word = |byte: &u8| {
        if is_native {
            *byte == 0
        } else {
            !byte.is_ascii_alphanumeric() && !b"_.".contains(byte)
        }
    };
    file.contents.inspect(|bytes| {
        let mut names = BTreeSet::new();
        for word in bytes.split(ends_word) {
            if word.len() < TOO_LONG_FOR_A_NAME && known.contains(word) {
                names.insert(String::from_utf8_lossy(word).into_owned());
            }
        }
        names
    })
}

pub fn standard_modules<'a>(job: &Job, tree: &'a Tree) -> Vec<StandardModule<'a>> {
    let native_suffixes = &job.distribution.facts.extension_suffixes;
    let mut modules = Vec::new();
    let layout = &job.layout;
    let is_apart = !layout.native_modules.starts_with(&layout.stdlib);
    let apart = tree.below(&layout.native_modules).filter(|_| is_apart);
    for file in tree.below(&layout.stdlib).chain(apart) {
        let is_module =
            file.has_suffix(".py") || native_suffixes.iter().any(|it| file.has_suffix(it));
        if !is_module || tree.file(file).map(|it| it.origin) != Some(Origin::Distribution) {
            continue;
        }
        let in_native_modules = file.strip_prefix(&job.layout.native_modules);
        if let Some(relative) = in_native_modules.or(file.strip_prefix(&job.layout.stdlib)) {
            let name = module_name(relative);
            modules.push(StandardModule { name, file });
        }
    }
    modules
}

/// The name of the module at `path` below a directory on the search path.
fn module_name(path: &BundlePath) -> String {
    let name = path.name();
    let stem = &name[..memchr::memchr(b'.', name).unwrap_or(name.len())];
    let without_suffix = match stem {
        b"__init__" => directory_of(path).to_owned(),
        _ => directory_of(path).join(stem),
    };
    without_suffix.to_string().replace('/', ".")
}
