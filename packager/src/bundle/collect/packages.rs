//! The requirements as uv installed them, freed of every mention of where that was.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pyembed_format::{BundlePath, BundlePathBuf, Flags};
use serde::Deserialize;

use crate::bundle::file::Origin;
use crate::bundle::intake::{Listed, Listing, Skip, Source, Walk};
use crate::bundle::job::Job;
use crate::bundle::layout::{directory_of, normalize, relative};
use crate::bundle::tree::Body;
use crate::config::path_of_url;
use crate::install::Packages;
use crate::sniff;

/// How uv starts a script whose interpreter's path is long or has spaces. It takes three lines.
const SHELL_TRAMPOLINE: &[u8] = b"#!/bin/sh\n'''exec' ";

/// `installer` is the interpreter that the scripts name.
pub fn list(job: &Job, packages: &Packages, installer: &Path) -> Result<Listing> {
    let mut listing = list_as_installed(job, packages)?;

    let rewritten = rewrite_scripts(job, &mut listing, installer)?;
    let metadata_directories: Vec<_> = listing
        .children(&job.layout.packages)
        .filter(|path| path.has_suffix(".dist-info"))
        .map(BundlePath::to_owned)
        .collect();
    for directory in metadata_directories {
        tidy_metadata(job, packages, &mut listing, &directory, &rewritten)?;
    }
    Ok(listing)
}

/// The files that have taken the place of each script.
type Rewritten = HashMap<BundlePathBuf, Vec<BundlePathBuf>>;

/// Makes the scripts for `installer` into scripts for the bundled interpreter.
fn rewrite_scripts(job: &Job, listing: &mut Listing, installer: &Path) -> Result<Rewritten> {
    let scripts = Vec::from_iter(listing.below(&job.layout.scripts).map(BundlePath::to_owned));
    let mut rewritten = Rewritten::new();
    for path in scripts {
        let Some(source) = listing.file(&path).and_then(Listed::disk_path) else {
            continue;
        };
        let Some(code) = code_after_shebang(source, installer)? else {
            continue;
        };
        let names = job.platform.script(path.name());
        let mut files = vec![(names.code, [job.layout.shebang(), code].concat())];
        if let Some(name) = names.launcher {
            files.push((name, job.platform.script_launcher()?));
        }
        listing.remove(&path);
        for (name, contents) in files {
            let new_path = directory_of(&path).join(name);
            let file = Listed {
                origin: Origin::Package,
                source: Source::Made(contents),
            };
            listing.insert(new_path.clone(), Body::File(file), Flags::EXECUTABLE);
            rewritten.entry(path.clone()).or_default().push(new_path);
        }
    }
    Ok(rewritten)
}

fn list_as_installed(job: &Job, packages: &Packages) -> Result<Listing> {
    let list = |directory: &Path, destination: &BundlePath, is_skipped: Skip| {
        if !directory.is_dir() {
            return Ok(Listing::default());
        }
        let walk = Walk {
            origin: Origin::Package,
            is_skipped,
            job,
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
    let mut data = list(prefix, data_directory(job), &is_not_data)?;
    // The directories above this machine's `site-packages` are no data, unless they hold some.
    for directory in
        in_bundle(job, packages, BundlePath::new(&packages.site_in_prefix())).ancestors()
    {
        if data.below(directory).next().is_none() {
            data.remove(directory);
        }
    }
    listing.merge(data);
    Ok(listing)
}

fn data_directory<'a>(job: &'a Job) -> &'a BundlePath {
    directory_of(&job.layout.scripts)
}

/// Where a path goes that lies in the installation's prefix, but outside its `site-packages`.
fn in_bundle(job: &Job, packages: &Packages, path: &BundlePath) -> BundlePathBuf {
    match path.strip_prefix(BundlePath::new(&packages.scripts_in_prefix())) {
        Some(script) => job.layout.scripts.join(script),
        None => data_directory(job).join(path),
    }
}

/// Where the file is that a `RECORD` names.
fn recorded(job: &Job, packages: &Packages, path: &str) -> Option<BundlePathBuf> {
    if !path.starts_with("../") {
        return normalize(&job.layout.packages.join(path));
    }
    let in_prefix = normalize(&BundlePath::new(&packages.site_in_prefix()).join(path))?;
    Some(in_bundle(job, packages, &in_prefix))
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
        let mention =
            memchr::memmem::find(&head[..length], any_python.as_os_str().as_encoded_bytes());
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
    packages: &Packages,
    listing: &mut Listing,
    directory: &BundlePath,
    rewritten: &Rewritten,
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
        let Some(installed) = recorded(job, packages, field.trim_matches('"')) else {
            continue;
        };
        let (paths, hash_and_size) = match rewritten.get(&installed) {
            Some(paths) => (&paths[..], ",,"),
            None => (std::slice::from_ref(&installed), &line[field.len()..]),
        };
        for path in paths {
            if is_the_app && let Some(file) = listing.file_mut(path) {
                file.origin = Origin::App;
            }
            if listing.contains(path) {
                let quote = if field.starts_with('"') { "\"" } else { "" };
                let path = relative(&job.layout.packages, path);
                true_record += &format!("{quote}{path}{quote}{hash_and_size}\n");
            }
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
