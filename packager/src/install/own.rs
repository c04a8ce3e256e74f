//! Finds the app's own distribution among the installed ones, and reads what it says of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use mailparse::MailHeaderMap as _;

use super::local::read_origin;
use super::packages::Packages;
use crate::config::{Document, Installed, Own, Requirements, Start, normalize_project_name};
use crate::host::{children, file_name};
use crate::target::Target;

/// The groups of entry points that become programs.
pub const SCRIPT_GROUPS: [&str; 2] = ["console_scripts", "gui_scripts"];

pub fn find(
    packages: &Packages,
    requirements: &Requirements,
    target: Target,
) -> Result<Option<Installed>> {
    let Some(own) = &requirements.own else {
        return Ok(None);
    };
    let mut directories = children(&packages.site_packages)?;
    directories.retain(|path| path.extension() == Some("dist-info".as_ref()));
    let found = match own {
        Own::Local(path) => directories.iter().find(|it| is_from(it, path)),
        Own::Named(name) => directories.iter().find(|it| project_of(it) == *name),
        Own::Remote => unrequired(&directories)?,
    };
    found
        .map(|directory| read(directory, packages, target))
        .transpose()
}

fn is_from(directory: &Path, origin: &Path) -> bool {
    // An origin that is no longer there is not the app's, which is.
    let is_origin = |path: PathBuf| same_file::is_same_file(path, origin).unwrap_or(false);
    read_origin(directory).is_some_and(|package| is_origin(package.path))
}

fn project_of(directory: &Path) -> String {
    let release = file_name(directory);
    normalize_project_name(release.split('-').next().unwrap_or(&release))
}

/// The distribution from a URL that no other one requires.
fn unrequired(directories: &[PathBuf]) -> Result<Option<&PathBuf>> {
    let mut from_urls = Vec::from_iter(directories);
    from_urls.retain(|directory| directory.join("direct_url.json").is_file());
    let mut required = BTreeSet::new();
    for directory in &from_urls {
        for requirement in Fields::read(directory)?.requirements {
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            let name = requirement.split(|c| !is_in_name(c)).next();
            required.extend(
                name.map(normalize_project_name)
                    .filter(|it| *it != project_of(directory)),
            );
        }
    }
    let is_unrequired = |directory: &&PathBuf| !required.contains(&project_of(directory));
    Ok(from_urls.into_iter().find(is_unrequired))
}

/// What is needed of `METADATA`.
struct Fields {
    name: String,
    version: String,
    extras: Vec<String>,
    requirements: Vec<String>,
}

impl Fields {
    fn read(directory: &Path) -> Result<Self> {
        let path = directory.join("METADATA");
        let malformed = || format!("the metadata is malformed: `{}`", path.display());
        let bytes = fs_err::read(&path)?;
        let (headers, _) = mailparse::parse_headers(&bytes).with_context(malformed)?;
        Ok(Self {
            name: headers.get_first_value("Name").with_context(malformed)?,
            version: headers.get_first_value("Version").with_context(malformed)?,
            extras: headers.get_all_values("Provides-Extra"),
            requirements: headers.get_all_values("Requires-Dist"),
        })
    }
}

fn read(directory: &Path, packages: &Packages, target: Target) -> Result<Installed> {
    let in_record = packages.scripts_in_record();
    let fields = Fields::read(directory)?;
    let mut scripts = BTreeMap::new();
    let mut runnable_packages = Vec::new();
    for line in Document::read(&directory.join("RECORD"))?.text.lines() {
        // A line is `path,hash,size`, and only the path can hold a comma.
        let path = line
            .rsplitn(3, ',')
            .last()
            .unwrap_or(line)
            .trim_matches('"');
        if let Some(name) = path.strip_prefix(&in_record)
            && !name.contains('/')
        {
            let name = name.strip_suffix(target.program_suffix()).unwrap_or(name);
            scripts.insert(name.to_owned(), Start::Command(name.to_owned()));
        } else if let Some((package, "__main__.py")) = path.split_once('/') {
            runnable_packages.push(package.to_owned());
        }
    }
    // The build can prove that an entry point exists, which it cannot for a program.
    scripts.extend(entry_points(directory)?);
    Ok(Installed {
        dist_info: file_name(directory),
        name: fields.name,
        version: fields.version,
        extras: fields.extras,
        has_dependencies: fields
            .requirements
            .iter()
            .any(|it| !it.contains("extra ==")),
        scripts,
        runnable_packages,
    })
}

pub fn entry_points(directory: &Path) -> Result<BTreeMap<String, Start>> {
    let mut starts = BTreeMap::new();
    let path = directory.join("entry_points.txt");
    if !path.is_file() {
        return Ok(starts);
    }
    let mut is_in_scripts = false;
    for line in Document::read(&path)?.text.lines().map(str::trim) {
        if let Some(group) = line.strip_prefix('[') {
            is_in_scripts = SCRIPT_GROUPS.contains(&group.trim_end_matches(']').trim());
        } else if is_in_scripts
            && !line.starts_with(['#', ';'])
            && let Some((name, reference)) = line.split_once('=')
            && let Some(start) = Start::of_entry_point(reference)
        {
            starts.insert(name.trim().to_owned(), start);
        }
    }
    Ok(starts)
}
