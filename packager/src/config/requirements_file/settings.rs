//! What the options of requirements files add up to.

use std::collections::{BTreeMap, BTreeSet};

use super::Problem;
use super::requirement::is_project_name;
use crate::config::project::normalize_project_name;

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

/// The projects named by two opposite options, of which the later wins.
#[derive(Debug, Default)]
pub struct Choices {
    pub yes: BTreeSet<String>,
    pub no: BTreeSet<String>,
}

impl Choices {
    /// `list` has names, `:all:` or `:none:`, between commas.
    pub(super) fn choose(&mut self, list: &str, answer: bool) -> Result<(), Problem> {
        let (chosen, opposite) = if answer {
            (&mut self.yes, &mut self.no)
        } else {
            (&mut self.no, &mut self.yes)
        };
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
