//! The carried libraries: glibc's, and those that wheels may expect of any host.

use std::path::Path;

use anyhow::Result;
use pyembed_format::glibc::{ON_DEMAND, minor_version};
use pyembed_format::{BundlePath, BundlePathBuf, Flags};

use super::credits::Credits;
use super::{Additions, CARRIED_DIRECTORY, Carried};
use crate::bundle::blob::Blob;
use crate::bundle::file::{File, Kind, Origin};
use crate::bundle::job::Job;
use crate::bundle::link::{GlibcNeed, Linked, binaries};
use crate::bundle::tree::Body;
use crate::glibc::{Part, Root};
use crate::report::hinted;
use crate::target::GlibcVersion;

/// From this release on, libc itself reads `/etc/hosts` and `/etc/passwd`, and speaks DNS.
const OLDEST: GlibcVersion = GlibcVersion::new(2, 34);
/// `ld.so` would take these from the host if one of the host's libraries asked for them.
const PRELOADED: [&str; 7] = [
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libresolv.so.2",
];
/// Older systems name it in `nsswitch.conf`, and their own copy would not fit.
const NSS_COMPAT: &str = "libnss_compat.so.2";
/// It is large, and few libraries use it.
const VECTOR_MATHS: &str = "libmvec.so.1";
/// glibc loads it by itself, to cancel a thread.
const UNWINDER: &str = "libgcc_s.so.1";
/// What manylinux promises to wheels, but for the libraries of a desktop.
const EXPECTED: [(&str, Credits); 4] = [
    (
        "libstdc++.so.6",
        Credits::gcc("libstdc++", Part::CppLibrary),
    ),
    ("libatomic.so.1", Credits::gcc("libatomic", Part::Atomics)),
    ("libz.so.1", Credits::new("zlib", "Zlib", Part::Zlib)),
    ("libexpat.so.1", Credits::new("expat", "MIT", Part::Expat)),
];

pub fn add_glibc(added: &mut Additions, linked: &Linked) -> Result<Carried> {
    let job = added.job;
    let root = added.source.get(Part::Glibc)?.root;
    let loader_name = binaries::loader_name(job, &linked.tree)?;
    let loader_file = required(&root, &loader_name)?;
    let version = check_loader(job, &fs_err::read(&loader_file)?)?;
    check_is_new_enough(version, &linked.glibc)?;

    let loader = add(added, &loader_name, &loader_file, Kind::Native)?;
    let mut preloads = Vec::new();
    for name in PRELOADED {
        preloads.push(add(added, name, &required(&root, name)?, Kind::Native)?);
    }
    if let Some(file) = root.library(NSS_COMPAT) {
        preloads.push(add(added, NSS_COMPAT, &file, Kind::Native)?);
    }
    let mut all = [std::slice::from_ref(&loader), &preloads].concat();
    for name in ON_DEMAND {
        let is_wanted = name != VECTOR_MATHS || binaries::any_needs(job, &linked.tree, name)?;
        // Not every system has them all.
        if is_wanted && let Some(file) = root.library(name) {
            all.push(add(added, name, &file, Kind::SpareLibrary)?);
        }
    }
    added.credit(Credits::glibc(version), &all)?;
    Ok(Carried {
        version,
        loader,
        preloads,
        fallbacks: Vec::new(),
    })
}

/// Returns what to preload. The distribution's own goes first, as its other libraries may need it.
pub fn add_unwinder(added: &mut Additions, linked: &Linked) -> Result<Option<BundlePathBuf>> {
    if let Some(own) = linked
        .tree
        .find_file(&added.job.layout.libraries.join(UNWINDER))
    {
        return Ok((!linked.preloads.contains(&own)).then_some(own));
    }
    let credits = Credits::gcc("libgcc", Part::Unwinder);
    let path = add_if_there(added, UNWINDER, credits, Kind::Native)?;
    if path.is_none() {
        added.warn_of_missing(UNWINDER, "C++ and Rust libraries will not load");
    }
    Ok(path)
}

/// Adds what the bundle leaves to its host, and warns of what cannot be added.
pub fn add_expected(added: &mut Additions, linked: &Linked) -> Result<()> {
    let mut of_desktops = Vec::new();
    for (library, asker) in &linked.missing {
        let spelling = library.spelling();
        let expected = EXPECTED
            .iter()
            .find(|(name, _)| name.as_bytes() == spelling);
        if let Some(&(name, credits)) = expected {
            if add_if_there(added, name, credits, Kind::SpareLibrary)?.is_none() {
                added.warn_of_missing(name, &format!("`{}` will not load", asker.path));
            }
        } else if asker.origin != Origin::Distribution
            && spelling != UNWINDER.as_bytes()
            && added.job.distribution.target.wheels_may_expect(spelling)
        {
            of_desktops.push(format!("`{library}`"));
        }
    }
    if !of_desktops.is_empty() {
        added.job.report.warn(format_args!(
            "some packages need libraries that are not carried, and that only a host with glibc \
             can supply: {}",
            of_desktops.join(", ")
        ));
    }
    Ok(())
}

fn add_if_there(
    added: &mut Additions,
    name: &str,
    credits: Credits,
    kind: Kind,
) -> Result<Option<BundlePathBuf>> {
    let Some(file) = added.source.get(credits.part)?.root.library(name) else {
        return Ok(None);
    };
    let path = add(added, name, &file, kind)?;
    added.credit(credits, std::slice::from_ref(&path))?;
    Ok(Some(path))
}

fn add(added: &mut Additions, name: &str, source: &Path, kind: Kind) -> Result<BundlePathBuf> {
    let contents = Blob::of_file(source.into())?;
    if let Err(reason) = contents.inspect(|bytes| added.job.platform.needs(bytes))? {
        let target = added.job.distribution.target.description();
        return Err(hinted(
            format!("cannot carry `{}`: {reason}", source.display()),
            format!("set `glibc-directory` to the root of a system for {target}"),
        ));
    }
    let file = File {
        origin: Origin::Packager,
        kind,
        source: None,
        contents,
    };
    let path = BundlePath::new(CARRIED_DIRECTORY).join(name);
    added
        .tree
        .insert(path.clone(), Body::File(file), Flags::EXECUTABLE);
    Ok(path)
}

fn required(root: &Root, name: &str) -> Result<std::path::PathBuf> {
    root.library(name).ok_or_else(|| {
        hinted(
            format!(
                "`glibc-directory` has no `{name}`: `{}`",
                root.directory.display()
            ),
            format!(
                "name the root of a system for {} with glibc {OLDEST} or later, which has `lib`, \
                 `lib64` or `usr` in it",
                root.target.description()
            ),
        )
    })
}

/// Returns its version.
fn check_loader(job: &Job, loader: &[u8]) -> Result<GlibcVersion> {
    let version = minor_version(loader, b"").map(|minor| GlibcVersion::new(2, minor));
    let Some(version) = version.filter(|version| *version >= OLDEST) else {
        return Err(hinted(
            format!("`glibc-directory` does not hold glibc {OLDEST} or later"),
            "an older one could find no hosts or users by itself; name a newer one, or remove the \
             key to get Debian's",
        ));
    };
    // glibc has this text only if it was compiled for more than the baseline.
    if memchr::memmem::find(loader, b"Fatal glibc error: CPU does not support").is_some() {
        job.report.warn(
            "the glibc in `glibc-directory` does not run on older CPUs; Debian's and Ubuntu's do",
        );
    }
    Ok(version)
}

fn check_is_new_enough(carried: GlibcVersion, need: &GlibcNeed) -> Result<()> {
    let GlibcNeed { version, set_by } = need;
    if *version > carried {
        return Err(hinted(
            format!("the glibc to carry is {carried}, but `{set_by}` needs {version}"),
            format!(
                "name a newer one with `glibc-directory`, or use a build of that file for an older \
                 one; `glibc = \"{carried}\"` chooses such wheels"
            ),
        ));
    }
    Ok(())
}
