//! Follows what native code needs: adds the distribution's libraries, and notes what the host must provide.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::elf::{self, Elf};
use pyembed_format::raw_settings as settings;

use super::relocate::{Relocation, is_shared_prefix};
use super::tree::{self, File, Origin, Tree};
use super::{Inputs, glibc};
use crate::python::Unusable;
use crate::report::hinted;
use crate::{env, process};

/// What the manylinux policies let a wheel expect of its host, beyond glibc.
const MANYLINUX: &str = "libgcc_s.so.1 libstdc++.so.6 libatomic.so.1 libz.so.1 libexpat.so.1 libX11.so.6 libXext.so.6 \
    libXrender.so.1 libICE.so.6 libSM.so.6 libGL.so.1 libgobject-2.0.so.0 libgthread-2.0.so.0 libglib-2.0.so.0";
const SYSTEM_DIRECTORIES: [&str; 6] = [
    "/usr/local/lib",
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/usr/lib",
];
/// Libraries that talk to the display or read the host's fonts. A host that has either has these too.
const DISPLAY_LIBRARIES: [&[u8]; 3] = [b"libX", b"libxcb", b"libfontconfig"];
const MOST_WARNINGS: usize = 5;

/// What the bundle's native code needs.
pub struct Survey {
    /// The bundled libraries that each file needs.
    pub dependencies: HashMap<Vec<u8>, Vec<Vec<u8>>>,
    /// The oldest glibc that will do, and the file that needs it, unless any will.
    pub glibc: ((u32, u32), Option<String>),
}

struct Needs {
    libraries: Vec<Vec<u8>>,
    search_path: Vec<Vec<u8>>,
    glibc: Option<(u32, u32)>,
}

impl Needs {
    fn of(bytes: &[u8]) -> Result<Self, &'static str> {
        let elf = Elf::parse(bytes)?;
        Ok(Self {
            libraries: elf
                .needed()
                .filter(|name| !elf::is_part_of_glibc(name))
                .map(<[u8]>::to_vec)
                .collect(),
            search_path: elf.search_path().map(<[u8]>::to_vec).collect(),
            glibc: glibc::needed_by(&elf),
        })
    }
}

pub fn add_libraries(tree: &mut Tree, inputs: &Inputs, relocation: &Relocation) -> Result<Survey> {
    let prefix = &inputs.distribution.prefix;
    tree.read_new_files(relocation)?;
    let mut pending: VecDeque<_> = tree
        .files()
        .filter(|(_, file)| file.contents().is_elf)
        .map(|(path, _)| path.to_vec())
        .collect();
    let bundled_names: HashSet<_> = tree
        .items
        .keys()
        .map(|path| tree::name(path).to_vec())
        .filter(|name| memchr::memmem::find(name, b".so").is_some())
        .collect();
    let mut survey = Survey {
        dependencies: HashMap::new(),
        glibc: (glibc::OLDEST, None),
    };
    let mut missing = BTreeMap::new();
    let mut added = Vec::new();
    while let Some(path) = pending.pop_front() {
        let Some(file) = tree.file(&path) else {
            continue;
        };
        let is_interpreter = path == inputs.python();
        let needs = match file.contents().map(Needs::of)? {
            Ok(needs) => needs,
            Err(reason) if is_interpreter => {
                return Err(Unusable::error(
                    format!("cannot read the interpreter: {reason}"),
                    "choose another Python",
                ));
            }
            // It may be data. If it is named as a library, `foreign` reports it.
            Err(_) => continue,
        };
        let (origin, directory) = (
            file.origin,
            file.source
                .as_deref()
                .and_then(Path::parent)
                .unwrap_or(prefix)
                .to_owned(),
        );
        if needs.glibc > Some(survey.glibc.0) {
            survey.glibc = (
                needs.glibc.unwrap_or(glibc::OLDEST),
                Some(tree::as_path(&path).display().to_string()),
            );
        }
        let mut dependencies = Vec::new();
        for name in &needs.libraries {
            if let Some(found) = find_in_bundle(tree, &path, name, &needs.search_path) {
                dependencies.push(found);
                continue;
            }
            let on_disk = match origin {
                _ if name.starts_with(b"libpython3") && !is_interpreter => continue,
                Origin::Distribution => {
                    find_for_distribution(inputs, tree::name(name), &needs.search_path, &directory)
                }
                // A wheel may load one of its own libraries by path before another needs it by name.
                _ if bundled_names.contains(name) => continue,
                // Stock Python would find these before the system's.
                _ => Some(prefix.join("lib").join(tree::as_path(name)))
                    .filter(|found| !is_shared_prefix(prefix) && is_library(found)),
            };
            let is_the_hosts = |found: &PathBuf| {
                relocation.bundle_path(found).is_none()
                    && DISPLAY_LIBRARIES
                        .iter()
                        .any(|start| name.starts_with(start))
            };
            match on_disk.filter(|found| is_interpreter || !is_the_hosts(found)) {
                Some(found) => {
                    let library = tree::join(b"lib", tree::name(name));
                    tree.add_file(library.clone(), File::on_disk(found, Origin::Distribution));
                    added.push(library.clone());
                    dependencies.push(library);
                }
                None if is_interpreter => {
                    let cause = format!(
                        "cannot find a library that the interpreter needs: `{}`",
                        tree::as_path(name).display()
                    );
                    return Err(Unusable::error(
                        cause,
                        "put its directory in `LD_LIBRARY_PATH`",
                    ));
                }
                None => drop(
                    missing
                        .entry(name.clone())
                        .or_insert((path.clone(), origin)),
                ),
            }
        }
        survey.dependencies.insert(path, dependencies);
        if pending.is_empty() {
            tree.read_new_files(relocation)?;
            pending.extend(added.drain(..));
        }
    }
    preload_for_interpreter(tree, inputs, &survey);
    report_missing(inputs, &missing);
    check_glibc(inputs, &survey)?;
    Ok(survey)
}

fn find_in_bundle(
    tree: &Tree,
    asker: &[u8],
    name: &[u8],
    search_path: &[Vec<u8>],
) -> Option<Vec<u8>> {
    let from_origin =
        |path: &[u8]| tree::normalize(&[tree::parent(asker), elf::strip_origin(path)?].concat());
    let directories = search_path
        .iter()
        .filter_map(|directory| from_origin(directory))
        .chain([b"lib".to_vec()]);
    let mut candidates = from_origin(name)
        .into_iter()
        .chain(directories.map(|directory| tree::join(&directory, tree::name(name))));
    candidates.find_map(|path| {
        tree.file(&path)
            .and(tree.canonical(&path))
            .map(<[u8]>::to_vec)
    })
}

fn is_library(path: &Path) -> bool {
    crate::sniff::head(path).is_ok_and(|head| Elf::file_header(&head).is_ok())
}

/// Looks where `ld.so` would on this machine, for a file in `directory`.
fn find_for_distribution(
    inputs: &Inputs,
    name: &[u8],
    search_path: &[Vec<u8>],
    directory: &Path,
) -> Option<PathBuf> {
    let expand = |path: &Vec<u8>| {
        elf::strip_origin(path).map_or_else(
            || path.clone(),
            |rest| [tree::bytes(directory), rest].concat(),
        )
    };
    let own = search_path
        .iter()
        .map(|path| tree::as_path(&expand(path)).to_owned())
        .chain([inputs.distribution.prefix.join("lib")]);
    let from_environment = env::LD_LIBRARY_PATH.get().unwrap_or_default();
    let directories = own
        .chain(std::env::split_paths(&from_environment))
        .chain(SYSTEM_DIRECTORIES.map(PathBuf::from));
    directories
        .map(|directory| directory.join(tree::as_path(name)))
        .find(|path| is_library(path))
        .or_else(|| {
            let cache = process::run(process::command(Path::new("/sbin/ldconfig")).arg("-p"))
                .ok()?
                .stdout;
            let paths = cache
                .lines()
                .filter_map(|line| line.split_once(" => "))
                .map(|(_, path)| PathBuf::from(path));
            paths
                .into_iter()
                .find(|path| path.ends_with(tree::as_path(name)) && is_library(path))
        })
}

/// The launcher must supply what the interpreter's executable needs, since the runtime is not yet there to.
fn preload_for_interpreter(tree: &mut Tree, inputs: &Inputs, survey: &Survey) {
    let mut closure = vec![inputs.python()];
    let mut next = 0;
    while let Some(path) = closure.get(next).cloned() {
        for library in survey.dependencies.get(&path).into_iter().flatten() {
            if !closure.contains(library) {
                closure.push(library.clone());
                tree.set(settings::PRELOAD, library);
            }
        }
        next += 1;
    }
}

fn report_missing(inputs: &Inputs, missing: &BTreeMap<Vec<u8>, (Vec<u8>, Origin)>) {
    let report = &inputs.context.report;
    let unexpected = missing.iter().filter(|(name, _)| {
        !MANYLINUX
            .split_whitespace()
            .any(|allowed| allowed.as_bytes() == **name)
    });
    let (standard, of_packages): (Vec<_>, Vec<_>) =
        unexpected.partition(|(_, (_, origin))| *origin == Origin::Distribution);
    let describe = |(name, (asker, _)): &(&Vec<u8>, &(Vec<u8>, Origin))| {
        format!(
            "`{}` needs a library that is not bundled, and that hosts may lack: `{}`",
            tree::as_path(asker).display(),
            tree::as_path(name).display()
        )
    };
    standard
        .iter()
        .for_each(|missing| report.detail(describe(missing)));
    of_packages
        .iter()
        .take(MOST_WARNINGS)
        .for_each(|missing| report.warn(describe(missing)));
    if let Some(rest) = of_packages
        .get(MOST_WARNINGS..)
        .filter(|rest| !rest.is_empty())
    {
        let names: Vec<_> = rest
            .iter()
            .map(|(name, _)| format!("`{}`", tree::as_path(name).display()))
            .collect();
        report.warn(format_args!(
            "other files need these, which are not bundled either: {}",
            names.join(", ")
        ));
    }
}

fn check_glibc(inputs: &Inputs, survey: &Survey) -> Result<()> {
    match (
        inputs.app.glibc.map(|it| (it.major, it.minor)),
        &survey.glibc,
    ) {
        (Some(limit), ((major, minor), Some(file))) if (*major, *minor) > limit => Err(hinted(
            format!(
                "`glibc` is set to {}.{}, but `{file}` needs {major}.{minor}",
                limit.0, limit.1
            ),
            "raise `glibc`, or use a build of that file for an older one; conda-forge's and the default CPython need only 2.17",
        )),
        _ => Ok(()),
    }
}
