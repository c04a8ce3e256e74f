//! The fourth phase: adds the interpreter, and the libraries that native code needs.

mod binaries;
mod carry;
mod foreign;
mod inventory;
mod libraries;
mod missing;

use anyhow::Result;
use pyembed_format::elf::library::FUNCTIONS_PATH;
use pyembed_format::{BundlePathBuf, Flags};

#[cfg(feature = "cli")]
pub use self::carry::{CARRIED_DIRECTORY, CARRIED_INVENTORY_PATH};
pub use self::carry::{Carried, carry_glibc};
#[cfg(feature = "cli")]
pub use self::inventory::Wanted;
pub use self::inventory::{INVENTORY_PATH, RECORD_PATH, RUNTIME_INVENTORY_PATH, Record};
pub use self::inventory::{Project, purl};
use self::libraries::Resolved;
pub use self::libraries::{Dependencies, GlibcNeed};
use self::missing::Missing;
use super::file::{File, Origin};
use super::intake::{self, Listed, Listing, Source};
use super::job::Job;
use super::layout::own_directory;
use super::objects::Objects;
use super::tree::{Body, Tree};
use crate::config::CarryGlibc;
use crate::install::Packages;
use crate::report::hinted;
use crate::target::GlibcVersion;

/// What starts the interpreter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    /// The launcher, which loads the bundled interpreter and the runtime.
    Standalone,
    /// A Rust program that has both linked in.
    Embedded,
    /// The runtime as a host's library, which loads the bundled libpython.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Library,
}

pub struct Linked<'a> {
    /// Every entry of the bundle.
    pub tree: Tree<'a>,
    pub dependencies: Dependencies,
    /// What the launcher loads: the runtime, and the libraries that the interpreter needs before
    /// the runtime is there to supply them.
    pub preloads: Vec<BundlePathBuf>,
    /// The libraries that are left to the host.
    pub missing: Missing,
    /// What all of the bundle needs.
    pub glibc: GlibcNeed,
    /// What the interpreter and the preloads need.
    pub glibc_to_start: GlibcVersion,
    /// Set by [`carry_glibc`].
    pub carried: Option<Carried>,
}

impl Linked<'_> {
    /// A line that says which hosts the bundle runs on.
    pub fn describe_hosts(&self, job: &Job) -> String {
        if let Some(system) = job.distribution.target.oldest_system() {
            return format!("Needs {system} or later");
        }
        let GlibcNeed { version, set_by } = &self.glibc;
        match &self.carried {
            None => format!("Needs glibc {version} or later, set by `{set_by}`"),
            Some(carried) if job.app.carry_glibc == CarryGlibc::Always => {
                format!("Carries glibc {}", carried.version)
            }
            Some(carried) => format!(
                "Carries glibc {}, for hosts without {version} or later, set by `{set_by}`",
                carried.version
            ),
        }
    }
}

pub fn link<'a>(
    job: &Job,
    selected: &'a Tree,
    packages: Option<&Packages>,
    launch: Launch,
    objects: &Objects,
) -> Result<Linked<'a>> {
    let runtime = own_directory().join(job.platform.runtime().file_name);
    let tree = with_interpreter(job, selected, launch, &runtime)?;
    let Resolved {
        mut tree,
        dependencies,
        missing,
        glibc,
    } = libraries::resolve(job, tree)?;
    missing::report(job, &missing);
    check_glibc(job, glibc.as_ref())?;
    foreign::report(job, &tree)?;
    let inventory = inventory::file(job, &tree, &dependencies, objects)?;
    tree.add_file(INVENTORY_PATH.into(), inventory);
    let record = serde_json::to_vec(&Record::of(job.app, packages))?;
    tree.add_file(RECORD_PATH.into(), File::generated(record));

    let mut preloads = Vec::new();
    if launch != Launch::Embedded {
        let crates = File::generated(job.platform.runtime().crates);
        tree.add_file(RUNTIME_INVENTORY_PATH.into(), crates);
    }
    if launch == Launch::Standalone {
        preloads.push(runtime);
        preloads.extend(dependencies.closure_of(&job.layout.interpreter));
    }
    let glibc = glibc.unwrap_or(GlibcNeed {
        version: job.distribution.target.oldest_glibc(),
        set_by: preloads.first().unwrap_or(&job.layout.interpreter).clone(),
    });
    Ok(Linked {
        glibc_to_start: binaries::needed_to_start(job, &tree, &preloads)?,
        tree,
        dependencies,
        preloads,
        missing,
        glibc,
        carried: None,
    })
}

fn with_interpreter<'a>(
    job: &Job,
    selected: &'a Tree,
    launch: Launch,
    runtime_path: &BundlePathBuf,
) -> Result<Tree<'a>> {
    let made = |contents: &[u8]| Listed {
        origin: Origin::Packager,
        source: Source::Made(contents.to_vec()),
    };
    let mut listing = Listing::default();
    listing.insert(own_directory().to_owned(), Body::Directory, Flags::UNLISTED);
    let interpreter = match launch {
        Launch::Standalone => {
            listing.add_file(runtime_path.clone(), made(job.platform.runtime().contents));
            Listed::on_disk(&job.distribution.executable, Origin::Distribution)
        }
        Launch::Library => {
            let functions = job.platform.library_functions()?;
            listing.add_file(FUNCTIONS_PATH.into(), made(&functions));
            Listed::on_disk(&job.distribution.shared_library()?, Origin::Distribution)
        }
        // It is only a name for `sys.executable`.
        Launch::Embedded => made(b""),
    };
    let path = &job.layout.interpreter;
    listing.insert(path.clone(), Body::File(interpreter), Flags::EXECUTABLE);
    for alias in &job.layout.interpreter_aliases {
        if selected.resolve(alias).is_none() {
            listing.insert(alias.clone(), Body::Link(path.clone()), Flags::NONE);
        }
    }
    let mut tree = Tree::over(selected);
    tree.merge(intake::read(job, listing)?);
    if let Some(file) = tree.file(path) {
        file.contents
            .inspect(|bytes| job.platform.check_interpreter(bytes))??;
    }
    Ok(tree)
}

fn check_glibc(job: &Job, need: Option<&GlibcNeed>) -> Result<()> {
    if let Some(limit) = job.app.glibc
        && let Some(GlibcNeed { version, set_by }) = need
        && *version > limit
    {
        return Err(hinted(
            format!("`glibc` is set to {limit}, but `{set_by}` needs {version}"),
            "raise `glibc`, or use a build of that file for an older one; conda-forge's and the \
             default CPython need only 2.17",
        ));
    }
    Ok(())
}
