//! Follows a requirements file line by line, and into the files that it includes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::lines::{self, expand_variables};
use super::location::Places;
use super::marker;
use super::options::{self, Given, Kind, Statement};
use super::problem::Problem;
use super::requirement::Requirement;
use super::settings::FileSettings;
use crate::config::document::Document;
use crate::config::locations::is_remote;
use crate::host;

const REMOVE_IT: &str = "remove it";
const MOVE_IT: &str = "give it a line of its own, or remove it";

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

/// What a file adds up to, with those that it includes.
#[derive(Default)]
pub struct Contents {
    /// The file, then those that it includes.
    pub files: Vec<RequirementsFile>,
    pub settings: FileSettings,
    /// The wheels, source archives and project directories that are named.
    pub local_paths: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

pub fn read(file: &Document, app_directory: &Path) -> Result<Contents> {
    let mut reader = Reader {
        contents: Contents::default(),
        app_directory,
        including: Vec::new(),
        seen: HashSet::new(),
        marked: Vec::new(),
    };
    reader.read_file(file, Role::Requirements)?;
    Ok(reader.contents)
}

struct Reader<'a> {
    contents: Contents,
    app_directory: &'a Path,
    /// The files whose `-r` or `-c` is being followed.
    including: Vec<PathBuf>,
    seen: HashSet<(PathBuf, Role)>,
    marked: Vec<MarkedLine>,
}

/// A line that requires a project under a marker.
struct MarkedLine {
    project: String,
    config_settings: Vec<String>,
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
        let identity = host::real_path(&file.path)?;
        if !self.seen.insert((identity.clone(), role)) {
            return Ok(());
        }
        self.including.push(identity);
        let position = self.contents.files.len();
        let text = self.copy_lines(file, role)?;
        self.including.pop();
        let copy = RequirementsFile {
            original: file.path.clone(),
            role,
            text,
        };
        self.contents.files.insert(position, copy);
        Ok(())
    }

    /// Reads each line, and returns the copy for uv.
    fn copy_lines(&mut self, file: &Document, role: Role) -> Result<String> {
        let places = Places {
            file: file.directory(),
            app: self.app_directory,
        };
        let mut text = String::new();
        let mut copied_to = 0;
        for line in lines::read(file)? {
            let origin = Origin {
                written: line.text.trim(),
                role,
                places,
            };
            match self.read_line(origin) {
                Err(problem) => return Err(problem.at(file, line.span)),
                Ok(Outcome::Done) => {}
                Ok(Outcome::Copy(copy)) => {
                    let line_ends = file.text[copied_to..line.span.start].matches('\n').count();
                    text += &"\n".repeat(line_ends);
                    // pip also ends a line at characters such as the form feed.
                    if line_ends == 0 && !text.is_empty() {
                        text.push('\n');
                    }
                    text += &copy;
                    copied_to = line.span.start;
                }
                Ok(Outcome::Include(path, role)) => {
                    if self.including.contains(&host::real_path(&path)?) {
                        let cause = format!("the file includes itself: `{}`", path.display());
                        return Err(file.error(line.span, cause, "remove this line"));
                    }
                    self.read_file(&Document::read(&path)?, role)?;
                }
            }
        }
        Ok(text + "\n")
    }

    fn read_line(&mut self, origin: Origin) -> Result<Outcome, Problem> {
        let Statement {
            requirement,
            mut options,
        } = options::parse(&expand_variables(origin.written))?;
        if let Some(option) = options.iter().find(|option| option.name.ends_with('=')) {
            self.contents.warnings.push(format!(
                "the `=` of `{}` is dropped here, though pip takes it for part of the value",
                option.name
            ));
        }
        for option in options.extract_if(.., |option| option.kind.counts_on_any_line()) {
            self.contents.settings.apply(option, origin.places)?;
        }
        if !requirement.is_empty() {
            let requirement = Requirement::parse(&requirement, origin.written, origin.places)?;
            return self.add_requirement(&requirement, &options, origin);
        }
        if let Some(option) = take_first(&mut options, Kind::Editable) {
            let editable =
                Requirement::parse_editable(&option.value, origin.written, origin.places)?;
            return self.add_requirement(&editable, &options, origin);
        }
        if let Some(option) = take_first(&mut options, Kind::Requirement) {
            return include(&option, &options, Role::Requirements, origin);
        }
        if let Some(option) = take_first(&mut options, Kind::Constraint) {
            return include(&option, &options, Role::Constraints, origin);
        }
        self.add_settings(options, origin.places)?;
        Ok(Outcome::Done)
    }

    /// For a line of options alone.
    fn add_settings(&mut self, mut options: Vec<Given>, places: Places) -> Result<(), Problem> {
        let mut find_links = options.iter().filter(|it| it.kind == Kind::FindLinks);
        if let Some(second) = find_links.nth(1) {
            return Err(ignored(second, "the second time on a line", MOVE_IT));
        }
        // `--index-url` discards the extra indexes of earlier lines, but not those of its own.
        options.sort_by_key(|option| option.kind != Kind::IndexUrl);
        for option in options {
            self.contents.settings.apply(option, places)?;
        }
        Ok(())
    }

    fn add_requirement(
        &mut self,
        requirement: &Requirement,
        options: &[Given],
        origin: Origin,
    ) -> Result<Outcome, Problem> {
        self.review_marker(requirement, origin);
        if requirement.names_a_prerelease() {
            let settings = &mut self.contents.settings;
            settings.named_prereleases.extend(requirement.name());
        }
        let mut copy = requirement.to_string();
        let mut config_settings = Vec::new();
        for option in options {
            match option.kind {
                Kind::Hash if requirement.is_editable => {
                    return Err(ignored(option, "after `-e`", REMOVE_IT));
                }
                Kind::Hash => copy += &hash_option(&option.value, requirement)?,
                Kind::ConfigSettings if origin.role == Role::Constraints => {
                    return Err(ignored(option, "in a constraint", REMOVE_IT));
                }
                Kind::ConfigSettings => config_settings.extend(config_setting(option)?),
                _ => return Err(ignored(option, "after a requirement", MOVE_IT)),
            }
        }
        if origin.role == Role::Requirements {
            self.add_config_settings(requirement, config_settings)?;
        }
        if let Some(path) = requirement.local_path() {
            self.contents.local_paths.push(path.to_owned());
        }
        Ok(Outcome::Copy(copy))
    }

    /// Warns where a marker may have another effect than it has in pip.
    fn review_marker(&mut self, requirement: &Requirement, origin: Origin) {
        let Some(marker) = &requirement.marker else {
            return;
        };
        let warnings = &mut self.contents.warnings;
        if requirement.is_editable {
            warnings.push(format!(
                "this marker applies here, though pip ignores one after `-e`: `{}`",
                origin.written
            ));
        }
        if marker::is_doubtful(marker) {
            warnings.push(format!(
                "uv may evaluate this marker otherwise than pip: `{marker}`"
            ));
        }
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
            self.marked.push(MarkedLine {
                project: name.clone(),
                config_settings: settings.clone(),
            });
        }
        let all = &mut self.contents.settings.config_settings;
        if !settings.is_empty() {
            all.entry(name.clone()).or_insert(settings.clone());
        }
        let Some(chosen) = all.get(&name) else {
            return Ok(());
        };
        let differs_by_marker = self
            .marked
            .iter()
            .any(|line| line.project == name && line.config_settings != *chosen);
        if differs_by_marker || (!settings.is_empty() && settings != *chosen) {
            let cause = format!("the lines for `{name}` differ in their `--config-settings`");
            return Err(Problem::new(
                cause,
                "keep only the line that applies to the bundle",
            ));
        }
        Ok(())
    }
}

fn take_first(options: &mut Vec<Given>, kind: Kind) -> Option<Given> {
    let at = options.iter().position(|option| option.kind == kind)?;
    Some(options.remove(at))
}

fn ignored(option: &Given, place: &str, hint: &str) -> Problem {
    Problem::new(format!("pip ignores `{}` {place}", option.name), hint)
}

/// The `KEY=VALUE` of `--config-settings`, unless it has no bearing on a bundle.
fn config_setting(option: &Given) -> Result<Option<String>, Problem> {
    match option.value.split_once('=') {
        // It says how setuptools links to the project's directory, and a bundle gets a copy.
        Some(("editable_mode" | "editable-mode", _)) => Ok(None),
        Some(_) => Ok(Some(option.value.clone())),
        None => {
            let cause = format!("`{}` has no `=`", option.name);
            Err(Problem::new(cause, "write `KEY=VALUE`"))
        }
    }
}

/// For `-r` or `-c`, with the `others` of its line.
fn include(
    option: &Given,
    others: &[Given],
    role: Role,
    origin: Origin,
) -> Result<Outcome, Problem> {
    if let Some(other) = others.first() {
        return Err(ignored(other, &format!("after `{}`", option.name), MOVE_IT));
    }
    let location = &option.value;
    if !is_remote(location) {
        return match origin.places.beside_file_first(location, Path::is_file) {
            Some(path) => Ok(Outcome::Include(path, role)),
            None => Err(origin.places.missing(location)),
        };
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
    let url = lines::conceal_variables(location, origin.written);
    Ok(Outcome::Copy(format!("{option_name} {url}")))
}

fn is_hash(text: &str) -> bool {
    match text.split_once(':') {
        Some(("sha256" | "sha384" | "sha512", digest)) => {
            digest.chars().all(|c| c.is_ascii_hexdigit())
        }
        _ => false,
    }
}

fn hash_option(hash: &str, requirement: &Requirement) -> Result<String, Problem> {
    if !is_hash(hash) {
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
