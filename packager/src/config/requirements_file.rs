//! Requirements files, read just far enough to find the local files that they name.
//!
//! uv parses the rest. It would take paths as relative to the working directory, so it gets copies in which they are
//! absolute. A copy has the line numbers of its original.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::document::Document;
use super::requirements::Requirements;
use crate::env;

const ARCHIVE_SUFFIXES: [&str; 7] = [".whl", ".tar.gz", ".zip", ".tgz", ".tar.bz2", ".tar.xz", ".tar"];

#[derive(Debug)]
pub struct RequirementsFile {
    pub original: PathBuf,
    /// What the other copies call this one.
    pub copy_name: String,
    pub text: String,
}

impl RequirementsFile {
    /// The text as uv will understand it. It may hold secrets, so it is only ever hashed.
    pub fn expanded(&self) -> String {
        expand_variables(&self.text)
    }
}

/// A cause and a hint.
type Problem = (String, String);

impl Requirements {
    /// Adds a file and those that it includes, and returns the name of its copy.
    pub(super) fn add_file(&mut self, file: &Document, base: &Path, including: &mut Vec<PathBuf>) -> Result<String> {
        let index = self.files.len();
        let copy_name = format!("packager-requirements-{index}.txt");
        self.files.push(RequirementsFile {
            original: file.path.clone(),
            copy_name: copy_name.clone(),
            text: String::new(),
        });
        self.files_read.push(file.path.clone());
        including.push(fs_err::canonicalize(&file.path)?);
        // Files written for pip count on its working directory, which is usually the app's.
        let directories = [file.path.parent().unwrap_or(base), base];

        let (mut offset, mut start, mut joined, mut text) = (0, 0, String::new(), String::new());
        for physical in file.text.split_inclusive('\n').chain([""]) {
            offset += physical.len();
            let content = strip_comment(physical).trim_end();
            if let Some(continued) = content.strip_suffix('\\') {
                joined.extend([continued, " "]);
                continue;
            }
            joined.push_str(content);
            let written = &file.text[start..offset];
            let fail = |(cause, hint): Problem| file.error(start..start + written.trim_end().len(), cause, hint);
            let line = joined.trim();
            text += &match split_option(line) {
                Some((option @ ("-r" | "--requirement" | "-c" | "--constraint"), value)) if !value.contains("://") => {
                    let path = resolve(&value, &directories[..1], Path::is_file).map_err(fail)?;
                    if including.contains(&fs_err::canonicalize(&path)?) {
                        return Err(fail((format!("the file includes itself: `{value}`"), "remove this line".into())));
                    }
                    format!("{option} {}", self.add_file(&Document::read(&path)?, base, including)?)
                }
                Some(("-e" | "--editable", value)) => self.anchor(&value, &directories).map_err(fail)?,
                Some(("-f" | "--find-links", value)) if is_local(&value) => {
                    let path = resolve(&value, &directories, Path::exists).map_err(fail)?;
                    self.link_directories.push(path.clone());
                    format!("--find-links {}", file_url(&path))
                }
                Some((option, _)) => {
                    self.sets_index |= ["-i", "--index-url", "--no-index"].contains(&option);
                    line.to_owned()
                }
                None => self.anchor(line, &directories).map_err(fail)?,
            };
            text += &"\n".repeat(written.matches('\n').count());
            start = offset;
            joined.clear();
        }
        including.pop();
        self.files[index].text = text;
        Ok(copy_name)
    }

    /// Spells a local requirement as an absolute URL, and remembers its path. Others are returned as they are.
    pub(super) fn anchor(&mut self, requirement: &str, directories: &[&Path]) -> Result<String, Problem> {
        let end =
            [";", " --", "\t--"].iter().filter_map(|mark| requirement.find(mark)).min().unwrap_or(requirement.len());
        let (target, tail) = requirement.split_at(end);
        let (name, location) = match target.split_once('@') {
            Some((name, location)) if !name.contains(['/', ':']) => (format!("{} @ ", name.trim()), location.trim()),
            _ => (String::new(), target.trim()),
        };
        let (location, extras) =
            location.split_at(location.rfind('[').filter(|_| location.ends_with(']')).unwrap_or(location.len()));
        let (location, fragment) = location.split_at(location.find('#').unwrap_or(location.len()));
        let is_path = !name.is_empty()
            || location.starts_with('.')
            || location.starts_with("file:")
            || location.contains('/')
            || ARCHIVE_SUFFIXES.iter().any(|suffix| location.ends_with(suffix));
        if !is_path || !is_local(location) {
            return Ok(requirement.to_owned());
        }
        let is_installable =
            |path: &Path| path.is_file() || ["pyproject.toml", "setup.py"].iter().any(|it| path.join(it).is_file());
        let path =
            resolve(location, directories, is_installable).or_else(|_| resolve(location, directories, Path::exists))?;
        let anchored = format!("{name}{}{fragment}{extras} {tail}", file_url(&path));
        self.local_paths.push(path);
        Ok(anchored.trim_end().to_owned())
    }
}

fn strip_comment(line: &str) -> &str {
    let starts_comment = |&(at, _): &(usize, &str)| at == 0 || line[..at].ends_with(char::is_whitespace);
    line.match_indices('#').find(starts_comment).map_or(line, |(at, _)| &line[..at])
}

/// Splits `-r file`, `-rfile` and `--requirement=file` alike.
fn split_option(line: &str) -> Option<(&str, String)> {
    let length = match line.as_bytes() {
        [b'-', b'-', ..] => line.find([' ', '\t', '=']).unwrap_or(line.len()),
        [b'-', ..] => 2,
        _ => return None,
    };
    let (option, value) = line.split_at_checked(length)?;
    let value = value.trim_start_matches([' ', '\t', '=']);
    let unquoted = shlex::split(value).filter(|_| value.starts_with(['"', '\''])).map(|words| words.join(" "));
    Some((option, unquoted.unwrap_or_else(|| value.to_owned())))
}

fn is_local(location: &str) -> bool {
    let location = expand_variables(location);
    location.starts_with("file:")
        || !(location.contains("://") || location.starts_with("${") && !location.starts_with("${PROJECT_ROOT}"))
}

fn resolve(location: &str, directories: &[&Path], fits: impl Fn(&Path) -> bool) -> Result<PathBuf, Problem> {
    let candidate = |directory: &&Path| {
        let root = directory.to_string_lossy();
        let location = expand_variables(location).replace("${PROJECT_ROOT}", &root);
        directory.join(path_of_url(&location).unwrap_or_else(|| location.into()))
    };
    let found = directories.iter().map(candidate).find(|path| fits(path));
    let found = found.and_then(|path| match (path.parent(), path.file_name()) {
        // A wheel's name carries meaning, so a link to one keeps its own.
        (Some(directory), Some(name)) if path.is_file() => Some(directory.canonicalize().ok()?.join(name)),
        _ => path.canonicalize().ok(),
    });
    found.ok_or_else(|| {
        let hint = format!("paths are relative to `{}`", directories[0].display());
        (format!("there is no such file or directory: `{location}`"), hint)
    })
}

/// Replaces each `${NAME}` that is set.
fn expand_variables(text: &str) -> String {
    let mut parts = text.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(name, rest)| Some((env::named_by_user(name)?, rest))) {
            Some((value, rest)) => expanded.extend([&*value, rest]),
            None => expanded.extend(["${", part]),
        }
    }
    expanded
}

pub fn file_url(path: &Path) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    format!("file://{}", percent_encode(path.as_os_str().as_bytes(), RESERVED))
}

pub fn path_of_url(url: &str) -> Option<PathBuf> {
    let path = ["file://localhost", "file://", "file:"].iter().find_map(|scheme| url.strip_prefix(scheme))?;
    Some(OsStr::from_bytes(&percent_decode_str(path).collect::<Vec<_>>()).into())
}
