//! A distribution's static libpython, and the libraries that must be linked with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::Deserialize;

use crate::interpreter::TargetPython;
use crate::report::hinted;
use crate::target::Target;

const PARTS_OF_GLIBC: [&str; 6] = ["c", "dl", "m", "pthread", "rt", "util"];
const MISSING_HINT: &str = "set `PACKAGER_PYTHON` to a conda-forge environment with \
    `libpython-static`, to Debian's Python with `libpython3-dev` installed, or to a `full` \
    archive of python-build-standalone";

#[derive(Debug)]
pub struct StaticLibrary {
    pub archive: PathBuf,
    /// The object files that `PYTHON.json` lists. `archive` has most, but not HACL's hashes.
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

    fn described_by(python_json: &Path, distribution: &TargetPython) -> Result<Option<Self>> {
        let description: Description = serde_json::from_slice(&fs_err::read(python_json)?)?;
        let BuildInfo { core, extensions } = description.build_info;
        let resolve = |relative: &PathBuf| python_json.with_file_name(relative);
        let archive = core.static_lib.as_ref().map(resolve);
        let Some(archive) = archive.filter(|archive| archive.is_file()) else {
            return Ok(None);
        };

        let mut components = Vec::new();
        for module in &distribution.facts.builtin_modules {
            if let Some(variants) = extensions.get(module) {
                components.extend(variants.first());
            }
        }
        components.push(&core);

        let mut library = Self::new(archive);
        for component in components {
            library.objects.extend(component.objs.iter().map(resolve));
            for link in &component.links {
                library.add_dependency(match &link.path_static {
                    Some(path) => Dependency::Static(resolve(path)),
                    None => Dependency::named(&link.name, &[], distribution.target),
                });
            }
        }
        // Several modules may list the same object.
        library.objects.sort();
        library.objects.dedup();
        Ok(Some(library))
    }

    fn configured_in(distribution: &TargetPython) -> Option<Self> {
        let mut library = Self::new(find_archive(distribution)?);
        let options = distribution.facts.link_options.split_whitespace();
        let mut searched: Vec<_> = options
            .clone()
            .filter_map(|option| option.strip_prefix("-L"))
            .map(PathBuf::from)
            .collect();
        searched.push(distribution.prefix.join("lib"));
        let multiarch = distribution.target.multiarch_directory();
        searched.push(distribution.prefix.join(multiarch));
        for name in options.filter_map(|option| option.strip_prefix("-l")) {
            library.add_dependency(Dependency::named(name, &searched, distribution.target));
        }
        Some(library)
    }

    fn new(archive: PathBuf) -> Self {
        Self {
            archive,
            objects: Vec::new(),
            dependencies: Vec::new(),
        }
    }

    fn add_dependency(&mut self, dependency: Dependency) {
        if !self.dependencies.contains(&dependency) {
            self.dependencies.push(dependency);
        }
    }
}

fn find_archive(distribution: &TargetPython) -> Option<PathBuf> {
    let facts = &distribution.facts;
    let directories = [
        facts.stdlib.join(&facts.config_directory),
        distribution.prefix.join("lib"),
    ];
    // Debian's plain archive is for fixed addresses, and Rust programs are position-independent.
    for variant in ["-pic", ""] {
        let name = format!("libpython3.{}{variant}.a", distribution.version.minor);
        if let Some(archive) = find_file(&name, &directories) {
            return Some(archive);
        }
    }
    None
}

fn find_file(name: &str, directories: &[PathBuf]) -> Option<PathBuf> {
    let mut candidates = directories.iter().map(|directory| directory.join(name));
    candidates.find(|path| path.is_file())
}

impl Dependency {
    /// What the linker's option `-l` with this name stands for.
    fn named(name: &str, searched: &[PathBuf], target: Target) -> Self {
        if PARTS_OF_GLIBC.contains(&name) {
            return Self::Glibc(name.to_owned());
        }
        let file = match name.strip_prefix(':') {
            Some(exact) => exact.to_owned(),
            None => format!("lib{name}.a"),
        };
        let directories = [searched, &target.system_library_directories()].concat();
        match find_file(&file, &directories) {
            Some(path) => Self::Static(path),
            None => Self::Shared(name.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::python::PythonVersion;
    use crate::testing::{Tree, assert_fails};

    /// The machine's Python, as if its prefix were `install` in `tree`.
    fn moved_to(tree: &Tree) -> TargetPython {
        let (mut python, _) = crate::python::for_tests(&tree.context());
        python.prefix = tree.path("install");
        python.version = PythonVersion::new(3, 13, 0);
        python.facts.stdlib = tree.path("install/lib/python3");
        python.facts.config_directory = "config".into();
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
            "core": {
                "static_lib": "install/lib/libpython3.13.a",
                "links": [{"name": "dl", "system": true}]},
            "extensions": {
                "posix": [{
                    "objs": ["build/posix.o"],
                    "links": [{"name": "z", "path_static": "build/lib/libz.a"}]}],
                "_shared": [{
                    "objs": ["build/shared.o"],
                    "links": [{"name": "db", "path_static": "build/lib/libdb.a"}]}]}}}"#;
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
