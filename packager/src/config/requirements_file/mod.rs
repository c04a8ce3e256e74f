//! Requirements files, read as pip reads them.
//!
//! uv's own reading differs in many small ways, most of them silent. So it gets copies that hold only requirements,
//! in a form with one meaning and with absolute paths, and it gets the options as settings. What pip would ignore is
//! refused, since its author meant it to count.

mod lines;
mod location;
mod marker;
mod options;
mod requirement;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::lines::expand_variables;
pub use self::location::Places;
use self::options::{Given, Kind, Statement};
pub use self::requirement::{Requirement, is_archive_name, project_of_archive};
pub use self::settings::{ALL, FileSettings};
use super::document::Document;
use super::file_url::{file_url, is_remote};
use super::requirements::Requirements;
use crate::env;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Requirements,
    Constraints,
}

#[derive(Debug)]
pub struct RequirementsFile {
    pub original: PathBuf,
    pub role: Role,
    /// The copy for uv, which has the line numbers of the original.
    pub text: String,
}

/// An error that is yet to be given its place in a file.
#[derive(Debug)]
pub struct Problem {
    cause: String,
    hint: String,
}

impl Problem {
    fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    pub(super) fn at(self, document: &Document, span: Range<usize>) -> anyhow::Error {
        document.error(span, self.cause, self.hint)
    }
}

/// Adds a file, and those that it includes, to the requirements of the app in the directory `app`.
pub(super) fn read(file: &Document, app: &Path, requirements: &mut Requirements) -> Result<()> {
    let mut reader = Reader {
        requirements,
        app,
        including: Vec::new(),
        seen: HashSet::new(),
        marked: Vec::new(),
    };
    reader.read_file(file, Role::Requirements)
}

struct Reader<'a> {
    requirements: &'a mut Requirements,
    app: &'a Path,
    /// The files whose `-r` or `-c` is being followed.
    including: Vec<PathBuf>,
    seen: HashSet<(PathBuf, Role)>,
    /// The projects that are required under a marker, each with the `--config-settings` of that line.
    marked: Vec<(String, Vec<String>)>,
}

/// What is left to do about a line.
enum Outcome {
    Done,
    Copy(String),
    Include(PathBuf, Role),
}

/// Where a line stands.
#[derive(Clone, Copy)]
struct Origin<'a> {
    written: &'a str,
    role: Role,
    places: Places<'a>,
}

impl Reader<'_> {
    fn read_file(&mut self, file: &Document, role: Role) -> Result<()> {
        let identity = fs_err::canonicalize(&file.path)?;
        if !self.seen.insert((identity.clone(), role)) {
            return Ok(());
        }
        self.including.push(identity);
        self.requirements.files_read.push(file.path.clone());
        let position = self.requirements.files.len();
        let places = Places {
            file: file.path.parent().unwrap_or(self.app),
            app: self.app,
        };

        let (mut text, mut copied_to) = (String::new(), 0);
        for line in lines::read(file)? {
            let origin = Origin {
                written: line.text.trim(),
                role,
                places,
            };
            match self
                .read_line(origin)
                .map_err(|problem| problem.at(file, line.span.clone()))?
            {
                Outcome::Done => {}
                Outcome::Copy(copy) => {
                    let line_ends = file.text[copied_to..line.span.start].matches('\n').count();
                    text += &"\n".repeat(line_ends.max(usize::from(!text.is_empty())));
                    text += &copy;
                    copied_to = line.span.start;
                }
                Outcome::Include(path, role) => {
                    if self.including.contains(&fs_err::canonicalize(&path)?) {
                        let cause = format!("the file includes itself: `{}`", path.display());
                        return Err(file.error(line.span, cause, "remove this line"));
                    }
                    self.read_file(&Document::read(&path)?, role)?;
                }
            }
        }
        self.including.pop();
        let copy = RequirementsFile {
            original: file.path.clone(),
            role,
            text: text + "\n",
        };
        self.requirements.files.insert(position, copy);
        Ok(())
    }

    fn read_line(&mut self, origin: Origin) -> Result<Outcome, Problem> {
        let Statement {
            requirement,
            mut options,
        } = options::parse(&expand_variables(origin.written))?;
        if let Some(option) = options.iter().find(|option| option.name.ends_with('=')) {
            let warning = format!(
                "the `=` of `{}` is dropped here, though pip takes it for part of the value",
                option.name
            );
            self.requirements.warnings.push(warning);
        }
        // These two count on a line of any kind.
        for option in options.extract_if(.., |option| {
            matches!(option.kind, Kind::OnlyBinary | Kind::NoBinary)
        }) {
            self.requirements
                .file_settings
                .wheels
                .choose(&option.value, option.kind == Kind::OnlyBinary)?;
        }
        if !requirement.is_empty() {
            return self.add_requirement(&requirement, false, &options, origin);
        }
        if let Some(editable) = take_first(&mut options, Kind::Editable) {
            return self.add_requirement(&editable.value, true, &options, origin);
        }
        for (kind, role) in [
            (Kind::Requirement, Role::Requirements),
            (Kind::Constraint, Role::Constraints),
        ] {
            if let Some(included) = take_first(&mut options, kind) {
                if let Some(other) = options.first() {
                    return Err(ignored(other, &format!("after `{}`", included.name)));
                }
                return include(&included, role, origin);
            }
        }
        if let Some(second) = options
            .iter()
            .filter(|option| option.kind == Kind::FindLinks)
            .nth(1)
        {
            return Err(ignored(second, "the second time on a line"));
        }
        // `--index-url` discards the extra indexes of earlier lines, but not those of its own.
        options.sort_by_key(|option| option.kind != Kind::IndexUrl);
        for option in options {
            self.add_setting(option, origin.places)?;
        }
        Ok(Outcome::Done)
    }

    fn add_requirement(
        &mut self,
        text: &str,
        is_editable: bool,
        options: &[Given],
        origin: Origin,
    ) -> Result<Outcome, Problem> {
        let requirement = Requirement::parse(text, is_editable, origin.written, origin.places)?;
        if is_editable && requirement.marker.is_some() {
            let warning = format!(
                "this marker applies here, though pip ignores one after `-e`: `{}`",
                origin.written
            );
            self.requirements.warnings.push(warning);
        }
        if let Some(marker) = requirement
            .marker
            .as_ref()
            .filter(|marker| marker::is_doubtful(marker))
        {
            self.requirements.warnings.push(format!(
                "uv may evaluate this marker otherwise than pip: `{marker}`"
            ));
        }
        if requirement.names_a_prerelease() {
            self.requirements
                .file_settings
                .named_prereleases
                .extend(requirement.name());
        }
        let mut copy = requirement.to_string();
        let mut config_settings = Vec::new();
        for option in options {
            match option.kind {
                Kind::Hash if is_editable => return Err(ignored_here(option, "after `-e`")),
                Kind::Hash => copy += &hash_option(&option.value, &requirement)?,
                Kind::ConfigSettings if origin.role == Role::Constraints => {
                    return Err(ignored_here(option, "in a constraint"));
                }
                Kind::ConfigSettings => match option.value.split_once('=') {
                    // It says how setuptools links to the project's directory, and a bundle gets a copy.
                    Some(("editable_mode" | "editable-mode", _)) => {}
                    Some(_) => config_settings.push(option.value.clone()),
                    None => {
                        return Err(Problem::new(
                            format!("`{}` has no `=`", option.name),
                            "write `KEY=VALUE`",
                        ));
                    }
                },
                _ => return Err(ignored(option, "after a requirement")),
            }
        }
        if origin.role == Role::Requirements {
            self.add_config_settings(&requirement, config_settings)?;
        }
        self.requirements
            .local_paths
            .extend(requirement.local_path().map(Path::to_owned));
        Ok(Outcome::Copy(copy))
    }

    /// uv takes these for a project by its name, where pip takes them for one line.
    fn add_config_settings(
        &mut self,
        requirement: &Requirement,
        settings: Vec<String>,
    ) -> Result<(), Problem> {
        let Some(name) = requirement.name() else {
            if settings.is_empty() {
                return Ok(());
            }
            return Err(Problem::new(
                "`--config-settings` needs the project's name",
                "write `NAME @ LOCATION`",
            ));
        };
        if requirement.marker.is_some() {
            self.marked.push((name.clone(), settings.clone()));
        }
        let all = &mut self.requirements.file_settings.config_settings;
        if !settings.is_empty() {
            all.entry(name.clone()).or_insert(settings.clone());
        }
        let Some(chosen) = all.get(&name) else {
            return Ok(());
        };
        let differs_by_marker = self
            .marked
            .iter()
            .any(|(other, theirs)| *other == name && theirs != chosen);
        if differs_by_marker || (!settings.is_empty() && settings != *chosen) {
            let cause = format!("the lines for `{name}` differ in their `--config-settings`");
            return Err(Problem::new(
                cause,
                "keep only the line that applies to the bundle",
            ));
        }
        Ok(())
    }

    fn add_setting(&mut self, option: Given, places: Places) -> Result<(), Problem> {
        let Requirements {
            file_settings: settings,
            link_directories,
            ..
        } = self.requirements;
        let mut url_of = |location: &str| -> Result<String, Problem> {
            if is_remote(location) {
                return Ok(location.to_owned());
            }
            let path = match (
                option.kind,
                location.strip_prefix("~/").zip(env::HOME.path()),
            ) {
                (Kind::FindLinks, Some((rest, home))) => {
                    Some(home.join(rest)).filter(|path| path.exists())
                }
                (Kind::FindLinks, None) => places.beside_file_first(location, Path::exists),
                _ => places.either(location, Path::is_dir)?,
            };
            let path = path.ok_or_else(|| places.missing(location))?;
            let url = file_url(&path);
            link_directories.push(path);
            Ok(url)
        };
        match option.kind {
            Kind::IndexUrl => {
                settings.index = Some(url_of(&option.value)?);
                settings.extra_indexes.clear();
            }
            Kind::ExtraIndexUrl => settings.extra_indexes.push(url_of(&option.value)?),
            Kind::FindLinks => settings.find_links.push(url_of(&option.value)?),
            Kind::NoIndex => settings.no_index = true,
            Kind::TrustedHost => settings.trusted_hosts.push(option.value),
            Kind::PreferBinary => settings.prefer_wheels = true,
            Kind::Pre => settings.prereleases.choose(ALL, true)?,
            Kind::AllReleases => settings.prereleases.choose(&option.value, true)?,
            Kind::OnlyFinal => settings.prereleases.choose(&option.value, false)?,
            Kind::RequireHashes => settings.require_hashes = true,
            // The first is what uv does anyway. The second picks pip's methods, which leave the result the same.
            Kind::NoRequireHashes | Kind::UseFeature => {}
            _ => {
                let cause = format!("`{}` has no requirement on its line", option.name);
                return Err(Problem::new(
                    cause,
                    "end the requirement's line with ` \\`, to continue it here",
                ));
            }
        }
        Ok(())
    }
}

fn take_first(options: &mut Vec<Given>, kind: Kind) -> Option<Given> {
    let at = options.iter().position(|option| option.kind == kind)?;
    Some(options.remove(at))
}

fn ignored(option: &Given, place: &str) -> Problem {
    Problem::new(
        format!("pip ignores `{}` {place}", option.name),
        "give it a line of its own, or remove it",
    )
}

fn ignored_here(option: &Given, place: &str) -> Problem {
    Problem {
        hint: "remove it".to_owned(),
        ..ignored(option, place)
    }
}

fn include(option: &Given, role: Role, origin: Origin) -> Result<Outcome, Problem> {
    if !is_remote(&option.value) {
        let path = origin
            .places
            .beside_file_first(&option.value, Path::is_file);
        return Ok(Outcome::Include(
            path.ok_or_else(|| origin.places.missing(&option.value))?,
            role,
        ));
    }
    // uv fetches it, and would take all that a file of constraints includes for constraints.
    let option_name = match (role, origin.role) {
        (Role::Constraints, _) => "-c",
        (Role::Requirements, Role::Requirements) => "-r",
        (Role::Requirements, Role::Constraints) => {
            let cause = "a file of constraints cannot include requirements from a URL";
            return Err(Problem::new(
                cause,
                "move this line to the requirements file",
            ));
        }
    };
    Ok(Outcome::Copy(format!(
        "{option_name} {}",
        lines::conceal_variables(&option.value, origin.written)
    )))
}

fn hash_option(hash: &str, requirement: &Requirement) -> Result<String, Problem> {
    let is_hash = hash.split_once(':').is_some_and(|(algorithm, digest)| {
        ["sha256", "sha384", "sha512"].contains(&algorithm)
            && digest.chars().all(|c| c.is_ascii_hexdigit())
    });
    if !is_hash {
        return Err(Problem::new(
            format!("not a hash: `{hash}`"),
            "write `sha256:` and the digits that follow",
        ));
    }
    if !requirement.is_pinned() {
        return Err(Problem::new(
            "a requirement with a hash must name one version",
            "write it as `NAME==VERSION`",
        ));
    }
    Ok(format!(" --hash={}", hash.to_ascii_lowercase()))
}
