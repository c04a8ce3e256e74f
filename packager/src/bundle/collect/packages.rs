//! The requirements as uv installed them, freed of every mention of where that was.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf};
use serde::Deserialize;

use crate::bundle::file::Origin;
use crate::bundle::intake::{Listed, Listing, Skip, Source, Walk};
use crate::bundle::job::Job;
use crate::bundle::layout::{directory_of, normalize};
use crate::config::path_of_url;
use crate::install::Packages;
use crate::{path_bytes, sniff};

/// How uv starts a script whose interpreter's path is long or has spaces. It takes three lines.
const SHELL_TRAMPOLINE: &[u8] = b"#!/bin/sh\n'''exec' ";

/// `installer` is the interpreter that the scripts name.
pub fn list(job: &Job, packages: &Packages, installer: &Path) -> Result<Listing> {
    let mut listing = list_as_installed(job, packages)?;

    let scripts = listing.below(&job.layout.scripts);
    let scripts: Vec<_> = scripts.map(BundlePath::to_owned).collect();
    let mut rewritten = Vec::new();
    for path in scripts {
        if let Some(script) = listing.file_mut(&path)
            && let Some(source) = script.disk_path()
            && let Some(code) = code_after_shebang(source, installer)?
        {
            script.source = Source::Made([job.layout.shebang(), code].concat());
            rewritten.push(path);
        }
    }

    let metadata_directories: Vec<_> = listing
        .children(&job.layout.packages)
        .filter(|path| path.has_suffix(".dist-info"))
        .map(BundlePath::to_owned)
        .collect();
    for directory in metadata_directories {
        tidy_metadata(job, &mut listing, &directory, &rewritten)?;
    }
    Ok(listing)
}

fn list_as_installed(job: &Job, packages: &Packages) -> Result<Listing> {
    let list = |directory: &Path, destination: &BundlePath, is_skipped: Skip| {
        if !directory.is_dir() {
            return Ok(Listing::default());
        }
        let walk = Walk {
            origin: Origin::Package,
            is_skipped,
            report: job.report,
        };
        walk.list(directory, destination)
    };
    let Packages {
        prefix,
        site_packages,
        scripts,
    } = packages;

    let lock = site_packages.join(".lock");
    let is_uvs_own = |path: &Path, _| path == lock || is_uv_record(path);
    let mut listing = list(site_packages, &job.layout.packages, &is_uvs_own)?;
    listing.merge(list(scripts, &job.layout.scripts, &|_, _| false)?);

    // Wheels can put data anywhere under the prefix.
    let lock = prefix.join(".lock");
    let is_not_data = |path: &Path, _| path == site_packages || path == scripts || path == lock;
    let data_directory = directory_of(&job.layout.scripts);
    listing.merge(list(prefix, data_directory, &is_not_data)?);
    Ok(listing)
}

fn is_uv_record(path: &Path) -> bool {
    let is_in_metadata = path.parent().and_then(Path::extension) == Some("dist-info".as_ref());
    is_in_metadata && (path.ends_with("uv_cache.json") || path.ends_with("uv_build.json"))
}

/// The rest of a script whose first lines start `installer`. `None` for any other file.
fn code_after_shebang(script: &Path, installer: &Path) -> Result<Option<Vec<u8>>> {
    let head = sniff::head(script)?;
    let lines = head.split_inclusive(|&byte| byte == b'\n');
    let length = if head.starts_with(SHELL_TRAMPOLINE) {
        lines.take(3).map(<[u8]>::len).sum()
    } else {
        let length = lines.take(1).map(<[u8]>::len).sum();
        // Any of the interpreter's names will do: `python`, `python3`, `python3.13`.
        let any_python = installer.with_file_name("python");
        let mention = memchr::memmem::find(&head[..length], path_bytes::of(&any_python));
        if !head.starts_with(b"#!") || mention.is_none() {
            return Ok(None);
        }
        length
    };
    Ok(Some(fs_err::read(script)?.split_off(length)))
}

/// Drops the note of a local origin, keeps `RECORD` true, and marks the user's project as the app.
fn tidy_metadata(
    job: &Job,
    listing: &mut Listing,
    directory: &BundlePath,
    rewritten: &[BundlePathBuf],
) -> Result<()> {
    let mut is_the_app = false;
    let origin_path = directory.join("direct_url.json");
    if let Some(json) = read_text(listing, &origin_path)?
        && let Some(project) = local_origin(&json)
    {
        listing.remove(&origin_path);
        // A wheel or project that is no longer there is not the app, which is.
        is_the_app = same_file::is_same_file(project, &job.app.base).unwrap_or(false);
    }

    let record_path = directory.join("RECORD");
    let Some(record) = read_text(listing, &record_path)? else {
        return Ok(());
    };
    let mut true_record = String::new();
    for line in record.lines() {
        // A line is `path,hash,size`, and only the path can hold a comma.
        let field = line.rsplitn(3, ',').last().unwrap_or(line);
        let path = match normalize(&job.layout.packages.join(field.trim_matches('"'))) {
            Some(path) if listing.contains(&path) => path,
            _ => continue,
        };
        if is_the_app && let Some(file) = listing.file_mut(&path) {
            file.origin = Origin::App;
        }
        if rewritten.contains(&path) {
            true_record.extend([field, ",,\n"]);
        } else {
            true_record.extend([line, "\n"]);
        }
    }
    if let Some(file) = listing.file_mut(&record_path) {
        file.origin = Origin::Package;
        file.source = Source::Made(true_record.into_bytes());
    }
    Ok(())
}

/// The path that a `direct_url.json` names, if the package came from this machine.
fn local_origin(json: &str) -> Option<PathBuf> {
    #[derive(Deserialize)]
    struct DirectUrl {
        url: String,
    }
    // The installer writes a well-formed one, so any other is a wheel's own file and stays.
    let DirectUrl { url } = serde_json::from_str(json).ok()?;
    if url.starts_with("file:") {
        path_of_url(&url)
    } else {
        None
    }
}

fn read_text(listing: &Listing, path: &BundlePath) -> Result<Option<String>> {
    let Some(source) = listing.file(path).and_then(Listed::disk_path) else {
        return Ok(None);
    };
    let bytes = fs_err::read(source)?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}
