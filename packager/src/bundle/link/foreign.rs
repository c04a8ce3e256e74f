//! Warns about native modules and libraries that the bundled interpreter will not be able to load.
//!
//! These are no errors, since a package may carry files for several platforms and choose one.

use anyhow::Result;
use pyembed_format::BundlePath;

use crate::bundle::file::{File, Origin};
use crate::bundle::job::Job;
use crate::bundle::layout::directory_of;
use crate::bundle::tree::Tree;
use crate::platform::Claim;

const MOST_WARNINGS: usize = 5;

pub fn report(job: &Job, tree: &Tree) -> Result<()> {
    let mut own = Vec::new();
    let mut of_packages = Vec::new();
    let mut of_python = Vec::new();
    for (path, file) in tree.files() {
        let messages = match file.origin {
            Origin::App => &mut own,
            Origin::Package => &mut of_packages,
            Origin::Distribution if file.is_native() => &mut of_python,
            Origin::Distribution | Origin::Packager => continue,
        };
        if let Some(reason) = why_unloadable(job, tree, path, file)? {
            messages.push(format!("`{path}` cannot be loaded: {reason}"));
        }
    }
    let messages = [own, of_packages, of_python].concat();
    let (first, rest) = messages.split_at(messages.len().min(MOST_WARNINGS));
    for message in first {
        job.report.warn(format_args!(
            "{message}; rebuild it for this Python on {}, or `exclude` it",
            job.distribution.target.description()
        ));
    }
    for message in rest {
        job.report.detail(message);
    }
    if !rest.is_empty() {
        job.report.warn(format_args!(
            "{} more files cannot be loaded; `--verbose` names them",
            rest.len()
        ));
    }
    Ok(())
}

fn why_unloadable(
    job: &Job,
    tree: &Tree,
    path: &BundlePath,
    file: &File,
) -> Result<Option<&'static str>> {
    let name = String::from_utf8_lossy(path.name());
    let Some(dot) = name.find('.') else {
        return Ok(None);
    };
    let (module, suffix) = name.split_at(dot);
    let importable = &job.distribution.facts.extension_suffixes;
    match job.platform.claim_of(suffix, importable) {
        Claim::Nothing => Ok(None),
        Claim::Library => {
            let is_from_wheel = file.origin == Origin::Package;
            file.contents
                .inspect(|bytes| job.platform.fault_in_library(bytes, is_from_wheel))
        }
        Claim::ForeignModule => {
            for suffix in importable.iter().map(String::as_str).chain([".py"]) {
                let other_form = directory_of(path).join(format!("{module}{suffix}"));
                if tree.file(&other_form).is_some() {
                    return Ok(None);
                }
            }
            Ok(Some(
                "its name says that it is for another Python or platform",
            ))
        }
    }
}
