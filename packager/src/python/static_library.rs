//! A distribution's static libpython, and the libraries that must be linked with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::Deserialize;

use super::TargetPython;
use crate::report::hinted;

const PARTS_OF_GLIBC: [&str; 6] = ["c", "dl", "m", "pthread", "rt", "util"];
const SYSTEM_DIRECTORIES: [&str; 4] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];
const MISSING_HINT: &str = "set `PACKAGER_PYTHON` to a conda-forge environment with `libpython-static`, to Debian's \
    Python with `libpython3-dev` installed, or to a `full` archive of python-build-standalone";

#[derive(Debug)]
pub struct StaticLibrary {
    pub archive: PathBuf,
    /// The object files that `PYTHON.json` lists. Most are in `archive` too, but not all: HACL's hashes are not.
    pub objects: Vec<PathBuf>,
    pub dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dependency {
    /// Named as after `-l`.
    Glibc(String),
    Static(PathBuf),
    /// Named as after `-l`. This machine has no static form of it.
    Shared(String),
}

/// The parts of `PYTHON.json` that are about linking. Its paths are relative to itself.
#[derive(Deserialize)]
struct Description {
    build_info: BuildInfo,
}

#[derive(Deserialize)]
struct BuildInfo {
    core: Component,
    /// The variants of each module. The first is the one in libpython.
    #[serde(default)]
    extensions: BTreeMap<String, Vec<Component>>,
}

#[derive(Deserialize)]
struct Component {
    static_lib: Option<PathBuf>,
    #[serde(default)]
    objs: Vec<PathBuf>,
    #[serde(default)]
    links: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    name: String,
    path_static: Option<PathBuf>,
}

impl StaticLibrary {
    pub fn of(distribution: &TargetPython) -> Result<Self> {
        let found = match &distribution.python_json {
            Some(path) => Self::described_by(path, distribution).with_context(|| {
                format!("cannot read how to link Python from `{}`", path.display())
            })?,
            None => Self::configured_in(distribution),
        };
        found.ok_or_else(|| {
            hinted(
                format!("{distribution} has no static libpython to embed"),
                MISSING_HINT,
            )
        })
    }

    fn described_by(path: &Path, distribution: &TargetPython) -> Result<Option<Self>> {
        let Description {
            build_info: BuildInfo { core, extensions },
        } = serde_json::from_slice(&fs_err::read(path)?)?;
        let resolve = |relative: &PathBuf| path.with_file_name(relative);
        let built_in = distribution
            .facts
            .builtin_modules
            .iter()
            .filter_map(|name| extensions.get(name)?.first());
        let components: Vec<_> = built_in.chain([&core]).collect();
        // Several modules may list the same object.
        let objects: BTreeSet<_> = components
            .iter()
            .flat_map(|component| &component.objs)
            .map(resolve)
            .collect();
        let dependencies = components
            .iter()
            .flat_map(|component| &component.links)
            .map(|link| {
                let own = link.path_static.as_ref().map(resolve);
                own.map_or_else(|| Dependency::named(&link.name, &[]), Dependency::Static)
            });
        let archive = core
            .static_lib
            .as_ref()
            .map(resolve)
            .filter(|archive| archive.is_file());
        Ok(archive.map(|archive| Self {
            objects: Vec::from_iter(objects),
            ..Self::new(archive, dependencies)
        }))
    }

    fn configured_in(distribution: &TargetPython) -> Option<Self> {
        let (facts, minor) = (&distribution.facts, distribution.version.minor);
        let own = distribution.prefix.join("lib");
        // Debian's plain archive is for fixed addresses, and Rust programs are position-independent.
        let names = [
            format!("libpython3.{minor}-pic.a"),
            format!("libpython3.{minor}.a"),
        ];
        let directories = [facts.stdlib.join(&facts.config_directory), own.clone()];
        let mut candidates = names
            .iter()
            .flat_map(|name| directories.iter().map(move |it| it.join(name)));
        let archive = candidates.find(|archive| archive.is_file())?;

        let options = |flag| {
            facts
                .link_options
                .split_whitespace()
                .filter_map(move |it| it.strip_prefix(flag))
        };
        let searched: Vec<_> = options("-L").map(PathBuf::from).chain([own]).collect();
        Some(Self::new(
            archive,
            options("-l").map(|name| Dependency::named(name, &searched)),
        ))
    }

    fn new(archive: PathBuf, with_repeats: impl Iterator<Item = Dependency>) -> Self {
        let mut dependencies = Vec::new();
        for dependency in with_repeats {
            if !dependencies.contains(&dependency) {
                dependencies.push(dependency);
            }
        }
        Self {
            archive,
            objects: Vec::new(),
            dependencies,
        }
    }
}

impl Dependency {
    fn named(name: &str, searched: &[PathBuf]) -> Self {
        if PARTS_OF_GLIBC.contains(&name) {
            return Self::Glibc(name.to_owned());
        }
        let file = name
            .strip_prefix(':')
            .map_or_else(|| format!("lib{name}.a"), str::to_owned);
        let directories = searched
            .iter()
            .map(PathBuf::as_path)
            .chain(SYSTEM_DIRECTORIES.map(Path::new));
        let found = directories
            .map(|directory| directory.join(&file))
            .find(|path| path.is_file());
        found.map_or_else(|| Self::Shared(name.to_owned()), Self::Static)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Tree, assert_fails};

    /// The machine's Python, as if its prefix were `install` in `tree`.
    fn moved_to(tree: &Tree) -> TargetPython {
        let mut python = super::super::obtain(
            &Default::default(),
            Some("python3".as_ref()),
            &tree.context(),
        )
        .unwrap();
        (python.prefix, python.facts.stdlib) =
            (tree.path("install"), tree.path("install/lib/python3"));
        (python.version, python.facts.config_directory) = (
            crate::config::python::PythonVersion::new(3, 13, 0),
            "config".into(),
        );
        python
    }

    #[test]
    fn the_position_independent_archive_and_static_dependencies_are_preferred() {
        let tree = Tree::new(&[
            ("install/lib/libpython3.13.a", ""),
            ("install/lib/libz.a", ""),
        ]);
        let pic = tree.write("install/lib/python3/config/libpython3.13-pic.a", "");
        let mut python = moved_to(&tree);
        python.facts.link_options = "-lm -lz -pthread -lm -lonly-shared".into();
        let library = StaticLibrary::of(&python).unwrap();
        assert_eq!(library.archive, pic);
        let z = Dependency::Static(tree.path("install/lib/libz.a"));
        assert_eq!(
            library.dependencies,
            [
                Dependency::Glibc("m".into()),
                z,
                Dependency::Shared("only-shared".into())
            ]
        );
    }

    #[test]
    fn a_description_gives_the_libraries_of_built_in_modules() {
        let description = r#"{"build_info": {
            "core": {"static_lib": "install/lib/libpython3.13.a", "links": [{"name": "dl", "system": true}]},
            "extensions": {
                "posix": [{"objs": ["build/posix.o"], "links": [{"name": "z", "path_static": "build/lib/libz.a"}]}],
                "_shared": [{"objs": ["build/shared.o"], "links": [{"name": "db", "path_static": "build/lib/libdb.a"}]}]}}}"#;
        let tree = Tree::new(&[
            ("PYTHON.json", description),
            ("install/lib/libpython3.13.a", ""),
        ]);
        let python = TargetPython {
            python_json: Some(tree.path("PYTHON.json")),
            ..moved_to(&tree)
        };
        let expected = [
            Dependency::Static(tree.path("build/lib/libz.a")),
            Dependency::Glibc("dl".into()),
        ];
        assert_eq!(StaticLibrary::of(&python).unwrap().dependencies, expected);
        assert_eq!(
            StaticLibrary::of(&python).unwrap().objects,
            [tree.path("build/posix.o")]
        );
        tree.write("PYTHON.json", "{}");
        assert_fails(StaticLibrary::of(&python), "cannot read how to link Python");
    }

    #[test]
    fn a_distribution_without_one_is_told_what_to_use() {
        assert_fails(
            StaticLibrary::of(&moved_to(&Tree::new(&[]))),
            "with `libpython-static`",
        );
    }
}
