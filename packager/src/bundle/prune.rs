//! Finds the part of the standard library that the app can reach, for `stdlib = "used"` and `compression = "max"`.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use pyembed_format::raw_settings as settings;

use super::Inputs;
use super::collect::OWN_DIRECTORY;
use super::compile::bytecode_path;
use super::modules::{ANY, EAGER, Modules, ORDINARY, Reached};
use super::tree::{self, File, Origin, Tree};
use crate::config::Start;
use crate::report::hinted;

/// What the interpreter imports by itself: to start, to report an error or a warning, and inside built-in types.
const INTERPRETER_NEEDS: &str = "abc ast codecs copyreg genericpath io linecache os posixpath site stat traceback \
    unicodedata warnings _collections_abc _colorize _py_warnings _pylong _sitebuiltins _suggestions";
/// Imports that no source file shows, because C code makes them or their names are computed.
const HIDDEN_IMPORTS: [(&str, &str); 6] = [
    ("time", "_strptime"),
    ("datetime", "_strptime"),
    ("_decimal", "numbers"),
    ("_pickle", "_compat_pickle"),
    ("sysconfig", "_sysconfig"),
    ("multiprocessing", "runpy"),
];

pub struct Kept {
    modules: HashSet<String>,
    files: HashSet<Vec<u8>>,
}

impl Kept {
    pub fn has(&self, module: &str) -> bool {
        self.modules.contains(module)
    }
}

/// The name of the module at `path` below a directory on the search path.
fn module_name(path: &[u8]) -> String {
    let stem = tree::name(path)
        .split(|&byte| byte == b'.')
        .next()
        .unwrap_or_default();
    let path = if stem == b"__init__" {
        tree::parent(path).to_vec()
    } else {
        tree::join(tree::parent(path), stem)
    };
    String::from_utf8_lossy(&path).replace('/', ".")
}

/// Every module of the standard library, with its file.
fn standard_modules<'a>(tree: &'a Tree, stdlib: &[u8]) -> Vec<(String, &'a [u8])> {
    let is_module = |path: &&[u8]| {
        (path.ends_with(b".py") || path.ends_with(b".so"))
            && tree
                .file(path)
                .is_some_and(|file| file.origin == Origin::Distribution)
    };
    let named = |path: &'a [u8]| {
        let below = &path[stdlib.len() + 1..];
        (
            module_name(tree::relative(below, b"lib-dynload").unwrap_or(below)),
            path,
        )
    };
    tree.below(stdlib).filter(is_module).map(named).collect()
}

fn top_level(module: &str) -> &str {
    module.split('.').next().unwrap_or(module)
}

pub fn reach(modules: &Modules, inputs: &Inputs) -> Result<Kept> {
    let standard = standard_modules(modules.tree, &inputs.stdlib());
    let known: HashSet<_> = standard.iter().map(|(name, _)| name.as_bytes()).collect();
    if let Some(missing) = inputs
        .app
        .include
        .iter()
        .find(|module| modules.find(module).is_none())
    {
        return Err(hinted(
            format!("`include` names a module that does not exist: `{missing}`"),
            "correct or remove it",
        ));
    }
    let mut wanted = inputs.app.include.clone();
    match &inputs.app.start {
        Start::Module(module) => wanted.extend(["runpy".to_owned(), module.clone()]),
        Start::Interpreter => wanted.push("runpy".to_owned()),
        _ => {}
    }
    // Any module of the app or its packages may be loaded as a plug-in, so all of them count.
    for (path, file) in modules.tree.files().filter(|(path, file)| {
        file.origin != Origin::Distribution && !path.starts_with(OWN_DIRECTORY)
    }) {
        wanted.extend(modules.imports(path, "", ANY));
        if file.contents().is_elf || path.ends_with(b".pth") {
            wanted.extend(names_in(file, &known)?);
        }
    }

    let mut reached = Reached::default();
    while !wanted.is_empty() {
        let first_new = reached.files.len();
        modules.reach(&mut reached, std::mem::take(&mut wanted), ORDINARY);
        for file in reached.files[first_new..]
            .iter()
            .filter_map(|path| modules.tree.file(path))
            .filter(|file| file.contents().is_elf)
        {
            wanted.extend(names_in(file, &known)?);
        }
        // Packages choose among their own modules at run time, so each is kept whole.
        let is_needed = |name: &str| {
            reached.names.contains(top_level(name))
                || HIDDEN_IMPORTS
                    .iter()
                    .any(|(by, start)| name.starts_with(start) && reached.names.contains(*by))
        };
        wanted.extend(
            standard
                .iter()
                .map(|(name, _)| name)
                .filter(|name| is_needed(name) && !name.ends_with("__main__"))
                .cloned(),
        );
        wanted.retain(|name| !reached.names.contains(name));
    }
    let whole: HashSet<_> = reached.names.clone();

    // These are kept able to load, but not with all that their functions might import, which is nearly everything.
    let codecs = standard.iter().map(|(name, _)| name).filter(|name| {
        top_level(name) == "encodings" && !name.ends_with("_codec") || name.starts_with("_codecs_")
    });
    modules.reach(
        &mut reached,
        INTERPRETER_NEEDS
            .split_whitespace()
            .map(String::from)
            .chain(codecs.cloned()),
        EAGER,
    );
    modules.reach(&mut reached, modules.runtime_imports(), EAGER);

    let stdlib = inputs.stdlib();
    let is_in_whole_package = |path: &&[u8]| {
        whole.contains(&*String::from_utf8_lossy(
            path[stdlib.len() + 1..]
                .split(|&byte| byte == b'/')
                .next()
                .unwrap_or_default(),
        ))
    };
    let files = reached.files.into_iter().chain(
        modules
            .tree
            .below(&stdlib)
            .filter(is_in_whole_package)
            .map(<[u8]>::to_vec),
    );
    Ok(Kept {
        modules: reached.names,
        files: files.collect(),
    })
}

/// The standard modules whose names appear as words in a file. That finds what native code imports.
fn names_in(file: &File, known: &HashSet<&[u8]>) -> Result<BTreeSet<String>> {
    let is_elf = file.contents().is_elf;
    file.contents().map(|bytes| {
        let ends_name = |byte: &u8| {
            if is_elf {
                *byte == 0
            } else {
                !byte.is_ascii_alphanumeric() && !b"_.".contains(byte)
            }
        };
        bytes
            .split(ends_name)
            .filter(|word| word.len() < 64 && known.contains(word))
            .map(|word| String::from_utf8_lossy(word).into_owned())
            .collect()
    })
}

/// Leaves the standard modules that seem out of reach as source alone. If one is imported, it is compiled then.
pub fn remove_other_bytecode(tree: &mut Tree, inputs: &Inputs, kept: &Kept) {
    let others = standard_modules(tree, &inputs.stdlib())
        .into_iter()
        .filter(|(_, path)| !kept.files.contains(*path));
    let bytecode: HashSet<_> = others
        .map(|(_, path)| bytecode_path(path, &inputs.build_python.release.cache_tag))
        .collect();
    tree.remove_where(|path| bytecode.contains(path));
}

pub fn remove_the_rest(tree: &mut Tree, inputs: &Inputs, kept: &Kept) {
    let (stdlib, tag) = (inputs.stdlib(), &inputs.build_python.release.cache_tag);
    let left_out: Vec<_> = standard_modules(tree, &stdlib)
        .into_iter()
        .filter(|(_, path)| !kept.files.contains(*path))
        .map(|(name, _)| name)
        .collect();
    let mut needed: HashSet<_> = kept
        .files
        .iter()
        .flat_map(|path| [path.clone(), bytecode_path(path, tag)])
        .collect();
    needed.extend([
        tree::join(&stdlib, b"lib-dynload"),
        tree::join(&stdlib, b"LICENSE.txt"),
    ]);
    needed.retain(|path| tree.items.contains_key(path));
    for path in needed.clone() {
        needed.extend(
            tree::as_path(&path)
                .ancestors()
                .map(|directory| tree::bytes(directory).to_vec()),
        );
    }
    let packages = inputs.distribution.facts.packages.as_bytes();
    tree.remove_where(|path| {
        tree::relative(path, &stdlib).is_some()
            && tree::relative(path, packages).is_none()
            && !needed.contains(path)
    });

    let list = tree::join(OWN_DIRECTORY, b"pruned.txt");
    tree.set(settings::PRUNED, &list);
    tree.add_file(list, File::made(left_out.join("\n"), Origin::Packager));
}
