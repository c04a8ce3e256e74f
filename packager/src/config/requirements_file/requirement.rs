//! One requirement: tells a name from a path or URL as pip does, and spells it so that uv cannot
//! read it otherwise.

use std::fmt;
use std::path::{Path, PathBuf};

use pep440_rs::{Operator, VersionSpecifiers};

use super::lines;
use super::location::Places;
use super::problem::Problem;
use crate::config::locations::{file_url, is_remote, local_path};
use crate::config::names::{is_project_character, is_project_name, normalize_project_name};
use crate::config::project::project_name;

const ARCHIVE_SUFFIXES: [&str; 12] = [
    ".whl",
    ".zip",
    ".tar",
    ".tar.gz",
    ".tgz",
    ".tar.bz2",
    ".tbz",
    ".tar.xz",
    ".txz",
    ".tlz",
    ".tar.lz",
    ".tar.lzma",
];

pub fn is_archive_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ARCHIVE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// The project that a wheel's or a source archive's file name is of.
pub fn project_of_archive(path: &Path) -> Option<String> {
    let file_name = path
        .file_name()?
        .to_str()
        .filter(|name| is_archive_name(name))?;
    let (name, _) = if file_name.ends_with(".whl") {
        file_name.split_once('-')?
    } else {
        file_name.rsplit_once('-')?
    };
    is_project_name(name).then(|| normalize_project_name(name))
}

#[derive(Debug)]
pub struct Requirement {
    form: Form,
    pub marker: Option<String>,
    /// Whether it came after `-e`. It is installed as a copy all the same.
    pub is_editable: bool,
}

#[derive(Debug)]
enum Form {
    /// A name, with any extras and versions.
    Index(String),
    Link(Link),
}

#[derive(Debug, Default)]
struct Link {
    name: Option<String>,
    /// With the brackets, or empty.
    extras: String,
    url: String,
    /// The parts after `#`, such as `subdirectory=lib`.
    fragment: Vec<String>,
    local: Option<PathBuf>,
}

impl Requirement {
    /// `text` has its variables replaced, and `written` is the line that it came from.
    pub fn parse(text: &str, written: &str, places: Places) -> Result<Self, Problem> {
        let (text, marker) = split_marker(text);
        let form = if looks_like_link(text) || split_name(text, places).is_some() {
            Form::Link(Link::parse(text, marker.is_some(), written, places)?)
        } else if let Some(name) = lines::variables(text).first() {
            let cause = format!("the variable `{name}` is not set");
            return Err(Problem::new(cause, "set it"));
        } else {
            Form::Index(text.to_owned())
        };
        Ok(Self {
            form,
            marker,
            is_editable: false,
        })
    }

    /// As `parse`, for what follows `-e`. That is never a name on the index.
    pub fn parse_editable(text: &str, written: &str, places: Places) -> Result<Self, Problem> {
        let (text, marker) = split_marker(text);
        Ok(Self {
            form: Form::Link(Link::parse(text, marker.is_some(), written, places)?),
            marker,
            is_editable: true,
        })
    }

    /// The project's name, if it is known without building it.
    pub fn name(&self) -> Option<String> {
        match &self.form {
            Form::Index(text) => {
                let name = text.split(|c| !is_project_character(c)).next()?;
                Some(normalize_project_name(name))
            }
            Form::Link(link) => link.project(),
        }
    }

    pub fn add_extras(&mut self, extras: &[&str]) {
        if extras.is_empty() {
            return;
        }
        let (text, at) = match &mut self.form {
            Form::Index(text) => {
                let end_of_name = text.find(|c| !is_project_character(c));
                let at = end_of_name.unwrap_or(text.len());
                (text, at)
            }
            Form::Link(link) => (&mut link.extras, 0),
        };
        let list = extras.join(",");
        match text.find('[') {
            Some(bracket) => text.insert_str(bracket + 1, &format!("{list},")),
            None => text.insert_str(at, &format!("[{list}]")),
        }
    }

    pub fn local_path(&self) -> Option<&Path> {
        match &self.form {
            Form::Index(_) => None,
            Form::Link(link) => link.local.as_deref(),
        }
    }

    /// Gives nothing for a link, or for versions that uv will report as malformed.
    fn versions(&self) -> Option<VersionSpecifiers> {
        let Form::Index(text) = &self.form else {
            return None;
        };
        let start = text.find(['<', '>', '=', '!', '~']).unwrap_or(text.len());
        text[start..].trim_end_matches(')').parse().ok()
    }

    /// Whether it allows one release only. uv ignores the hashes of any other requirement.
    pub fn is_pinned(&self) -> bool {
        match self.versions().as_deref() {
            Some([only]) => matches!(only.operator(), Operator::Equal | Operator::ExactEqual),
            Some(_) => false,
            None => true,
        }
    }

    pub fn names_a_prerelease(&self) -> bool {
        let Some(versions) = self.versions().filter(|_| !self.is_pinned()) else {
            return false;
        };
        versions
            .iter()
            .any(|bound| *bound.operator() != Operator::NotEqual && bound.any_prerelease())
    }
}

impl Link {
    fn parse(text: &str, has_marker: bool, written: &str, places: Places) -> Result<Self, Problem> {
        let mut link = Self::default();
        let mut location = text;
        if let Some((name_and_extras, rest)) = split_name(text, places) {
            let (name, extras) = split_extras(name_and_extras);
            link.name = Some(name.to_owned());
            link.extras = extras.to_owned();
            location = rest;
        }
        let (location, extras) = split_extras(location);
        if !extras.is_empty() {
            link.extras = extras.to_owned();
        }
        if is_remote(location) {
            link.url = lines::conceal_variables(link.take_fragment(location), written);
        } else {
            link.locate(location, has_marker, places)?;
        }
        Ok(link)
    }

    fn project(&self) -> Option<String> {
        if let Some(name) = &self.name {
            return Some(normalize_project_name(name));
        }
        match &self.local {
            Some(path) if path.is_dir() => project_name(path),
            _ => project_of_archive(Path::new(&self.url)),
        }
    }

    /// Finds a location that is on this machine, and gives it an absolute URL.
    fn locate(&mut self, location: &str, has_marker: bool, places: Places) -> Result<(), Problem> {
        let mut location = location.to_owned();
        // In a plain path, a `#` may be part of a name.
        if location.starts_with("file:")
            || places.beside_file_first(&location, Path::exists).is_none()
        {
            location = self.take_fragment(&location).to_owned();
        }
        // uv reads `subdirectory` only for archives and repositories.
        if !is_archive_name(&location)
            && let Some(at) = self
                .fragment
                .iter()
                .position(|part| part.starts_with("subdirectory="))
        {
            location += &self.fragment.remove(at).replacen("subdirectory=", "/", 1);
        }
        self.local = places.either(&location, is_installable)?;
        let path = match &self.local {
            Some(path) => path.clone(),
            None if places.beside_file_first(&location, Path::is_dir).is_some() => {
                let cause = format!("the directory is not a Python project: `{location}`");
                return Err(Problem::new(
                    cause,
                    "name one that has a `pyproject.toml` or a `setup.py`",
                ));
            }
            // An archive for another system need not be here. If the marker holds, uv reports it.
            None if has_marker && is_archive_name(&location) => local_path(&location, places.app),
            None => return Err(places.missing(&location)),
        };
        // uv needs a name in a constraint, and to read a fragment.
        if self.name.is_none() && (location.ends_with(".whl") || !self.fragment.is_empty()) {
            self.name = project_of_archive(&path);
        }
        self.url = file_url(&path);
        Ok(())
    }

    /// Returns what stands before the `#`. pip's `egg=` gives the name.
    fn take_fragment<'a>(&mut self, location: &'a str) -> &'a str {
        let Some((location, fragment)) = location.split_once('#') else {
            return location;
        };
        for part in fragment.split('&') {
            let Some(egg) = part.strip_prefix("egg=") else {
                self.fragment.push(part.to_owned());
                continue;
            };
            let (name, extras) = split_extras(egg);
            if !extras.is_empty() {
                self.extras = extras.to_owned();
            }
            // Old files write `egg=name-1.0` or `egg=name==1.0`, and uv finds the name itself.
            let has_version = name
                .rsplit_once('-')
                .is_some_and(|(_, end)| end.starts_with(char::is_numeric));
            if self.name.is_none() && is_project_name(name) && !has_version {
                self.name = Some(name.to_owned());
            }
        }
        location
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.form {
            Form::Index(text) => write!(out, "{text}")?,
            Form::Link(link) => write!(out, "{link}")?,
        }
        match &self.marker {
            Some(marker) => write!(out, " ; {marker}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut url = self.url.clone();
        if !self.fragment.is_empty() {
            url += &format!("#{}", self.fragment.join("&"));
        }
        match &self.name {
            Some(name) => write!(out, "{name}{} @ {url}", self.extras),
            None => write!(out, "{url}{}", self.extras),
        }
    }
}

fn split_marker(text: &str) -> (&str, Option<String>) {
    // A URL may hold a `;` itself, so after one a marker needs a space.
    let parts = if is_remote(text) {
        text.split_once(" ;").or(text.split_once("; "))
    } else {
        text.split_once(';')
    };
    let (requirement, marker) = parts.unwrap_or((text, ""));
    let marker = marker.trim();
    let marker = (!marker.is_empty()).then(|| marker.to_owned());
    (requirement.trim(), marker)
}

/// The two sides of `name[extras] @ location`, unless the whole text is a path that exists.
fn split_name<'a>(text: &'a str, places: Places) -> Option<(&'a str, &'a str)> {
    let (before, location) = text.split_once('@')?;
    let (name, _) = split_extras(before.trim());
    if !is_project_name(name) || places.app.join(text).exists() {
        return None;
    }
    Some((before.trim(), location.trim()))
}

fn split_extras(text: &str) -> (&str, &str) {
    match text.rfind('[') {
        Some(at) if text.ends_with(']') => (text[..at].trim_end(), &text[at..]),
        _ => (text, ""),
    }
}

/// Any other word names a project on the index, even if a directory is called the same.
fn looks_like_link(text: &str) -> bool {
    let (text, _) = split_extras(text);
    text.starts_with('.')
        || text.starts_with("file:")
        || text.starts_with("${PROJECT_ROOT}")
        || text.contains('/')
        || is_archive_name(text)
}

fn is_installable(path: &Path) -> bool {
    path.is_file() || path.join("pyproject.toml").is_file() || path.join("setup.py").is_file()
}
