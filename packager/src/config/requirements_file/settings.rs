//! What the options of requirements files add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::location::Places;
use super::options::{Given, Kind};
use super::problem::Problem;
use crate::config::locations::{expand_home, file_url, is_remote};
use crate::config::names::{is_project_name, normalize_project_name};

/// Stands for every project.
pub const ALL: &str = ":all:";
const NONE: &str = ":none:";

/// Locations are URLs, with their variables replaced, so they may hold passwords.
#[derive(Debug, Default)]
pub struct FileSettings {
    pub index: Option<String>,
    pub extra_indexes: Vec<String>,
    pub no_index: bool,
    pub find_links: Vec<String>,
    /// Those of the indexes and find-links locations that are on this machine.
    pub local_sources: Vec<PathBuf>,
    pub trusted_hosts: Vec<String>,
    /// `--only-binary` and `--no-binary`.
    pub wheels: Choices,
    pub prefer_wheels: bool,
    /// `--pre` or `--all-releases`, and `--only-final`.
    pub prereleases: Choices,
    /// The projects with a pre-release in their range of versions, for which pip then takes any.
    pub named_prereleases: BTreeSet<String>,
    pub require_hashes: bool,
    /// Each project's `KEY=VALUE` pairs for its build backend.
    pub config_settings: BTreeMap<String, Vec<String>>,
}

impl FileSettings {
    /// Applies an option that belongs to no one requirement.
    pub(super) fn apply(&mut self, option: Given, places: Places) -> Result<(), Problem> {
        match option.kind {
            Kind::IndexUrl => {
                self.index = Some(self.add_source(&option, places)?);
                self.extra_indexes.clear();
            }
            Kind::ExtraIndexUrl => {
                let url = self.add_source(&option, places)?;
                self.extra_indexes.push(url);
            }
            Kind::FindLinks => {
                let url = self.add_source(&option, places)?;
                self.find_links.push(url);
            }
            Kind::NoIndex => self.no_index = true,
            Kind::TrustedHost => self.trusted_hosts.push(option.value),
            Kind::OnlyBinary => self.wheels.say_yes(&option.value)?,
            Kind::NoBinary => self.wheels.say_no(&option.value)?,
            Kind::PreferBinary => self.prefer_wheels = true,
            Kind::Pre => self.prereleases.say_yes(ALL)?,
            Kind::AllReleases => self.prereleases.say_yes(&option.value)?,
            Kind::OnlyFinal => self.prereleases.say_no(&option.value)?,
            Kind::RequireHashes => self.require_hashes = true,
            // This is what uv does anyway.
            Kind::NoRequireHashes => {}
            // This picks pip's methods, which leave the result the same.
            Kind::UseFeature => {}
            _ => {
                return Err(Problem::new(
                    format!("`{}` has no requirement on its line", option.name),
                    "end the requirement's line with ` \\`, to continue it here",
                ));
            }
        }
        Ok(())
    }

    /// The URL of an index or a find-links location. One on this machine is recorded.
    fn add_source(&mut self, option: &Given, places: Places) -> Result<String, Problem> {
        let location = &option.value;
        if is_remote(location) {
            return Ok(location.clone());
        }
        let found = if option.kind != Kind::FindLinks {
            places.either(location, Path::is_dir)?
        } else if let Some(in_home) = expand_home(location) {
            in_home.exists().then_some(in_home)
        } else {
            places.beside_file_first(location, Path::exists)
        };
        let path = found.ok_or_else(|| places.missing(location))?;
        let url = file_url(&path);
        self.local_sources.push(path);
        Ok(url)
    }
}

/// The projects named by two opposite options, of which the later wins.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub yes: BTreeSet<String>,
    pub no: BTreeSet<String>,
}

impl Choices {
    fn say_yes(&mut self, list: &str) -> Result<(), Problem> {
        Self::choose(list, &mut self.yes, &mut self.no)
    }

    fn say_no(&mut self, list: &str) -> Result<(), Problem> {
        Self::choose(list, &mut self.no, &mut self.yes)
    }

    /// `list` has names, `:all:` or `:none:`, between commas.
    fn choose(
        list: &str,
        chosen: &mut BTreeSet<String>,
        opposite: &mut BTreeSet<String>,
    ) -> Result<(), Problem> {
        let mut items: Vec<_> = list.split(',').filter(|item| !item.is_empty()).collect();
        if let Some(at) = items.iter().rposition(|item| *item == ALL) {
            opposite.clear();
            *chosen = BTreeSet::from([ALL.to_owned()]);
            items.drain(..=at);
        }
        for item in items {
            if item == NONE {
                chosen.clear();
            } else if is_project_name(item) {
                let name = normalize_project_name(item);
                opposite.remove(&name);
                chosen.insert(name);
            } else {
                let hint = format!("list names, `{ALL}` or `{NONE}`, with commas between");
                return Err(Problem::new(
                    format!("not a project's name: `{item}`"),
                    hint,
                ));
            }
        }
        Ok(())
    }
}
