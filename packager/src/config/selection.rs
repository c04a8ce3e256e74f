//! The extras and dependency groups that the user has chosen.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::document::Document;
use super::names::{closest, is_project_name, normalize_project_name};
use super::schema::{AppTable, Text};
use crate::report::hinted;

/// What the command line adds to the settings.
#[derive(Default)]
pub struct Overrides {
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    pub command: Option<String>,
}

/// The extras and groups that a `pylock.toml` can tell apart.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub extras: Vec<String>,
    #[serde(rename = "dependency-groups")]
    pub groups: Vec<String>,
}

impl Offer {
    pub fn of_standard_lock(path: &Path) -> Result<Self> {
        let lock = Document::read(path)?;
        lock.parse(&lock.text)
    }
}

#[derive(Debug, Default)]
pub struct Selection {
    choices: Vec<Choice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Extra,
    Group,
}

#[derive(Debug)]
struct Choice {
    kind: Kind,
    /// As the project spells it, once that is known.
    name: String,
    /// `None` for one from the command line.
    place: Option<(Document, Range<usize>)>,
}

impl Selection {
    pub(super) fn read(document: &Document, app: &AppTable, overrides: &Overrides) -> Result<Self> {
        let mut choices = Vec::new();
        for (kind, in_file, in_options) in [
            (Kind::Extra, &app.extras, &overrides.extras),
            (Kind::Group, &app.groups, &overrides.groups),
        ] {
            let placed = |it: &Text| (it.get_ref().clone(), Some((document.clone(), it.span())));
            let unplaced = |name: &String| (name.clone(), None);
            let given = in_file.iter().map(placed);
            for (name, place) in given.chain(in_options.iter().map(unplaced)) {
                let choice = Choice { kind, name, place };
                if !is_project_name(&choice.name) {
                    let cause = format!("not a valid name for {}", kind.with_article());
                    return Err(choice.error(&cause, "give each name by itself"));
                }
                choices.push(choice);
            }
        }
        Ok(Self { choices })
    }

    pub fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    pub fn extras(&self) -> Vec<&str> {
        self.names(Kind::Extra)
    }

    pub fn groups(&self) -> Vec<&str> {
        self.names(Kind::Group)
    }

    /// Sorted, and each once.
    fn names(&self, kind: Kind) -> Vec<&str> {
        let chosen = self.choices.iter().filter(|choice| choice.kind == kind);
        let names = BTreeSet::from_iter(chosen.map(|choice| choice.name.as_str()));
        names.into_iter().collect()
    }

    /// What follows a requirement's name or URL: `[one,two]`, or nothing.
    pub fn extras_suffix(&self) -> String {
        match &self.extras()[..] {
            [] => String::new(),
            extras => format!("[{}]", extras.join(",")),
        }
    }

    /// Refuses a name that the project lacks. `extras` is `None` if only its wheel can tell.
    pub(super) fn check(&mut self, extras: Option<&[String]>, groups: &[String]) -> Result<()> {
        for choice in &mut self.choices {
            choice.name = match (choice.kind, extras) {
                (Kind::Extra, None) => continue,
                (Kind::Extra, Some(extras)) => choice.find_among(extras, groups)?,
                (Kind::Group, _) => choice.find_among(groups, extras.unwrap_or(&[]))?,
            };
        }
        Ok(())
    }

    pub(super) fn check_installed_extras(&self, extras: &[String]) -> Result<()> {
        for choice in &self.choices {
            if choice.kind == Kind::Extra {
                choice.find_among(extras, &[])?;
            }
        }
        Ok(())
    }

    /// For an app with no project to choose from.
    pub(super) fn check_is_empty(&self) -> Result<()> {
        let Some(choice) = self.choices.first() else {
            return Ok(());
        };
        let mut hint = "build a project, or name its file with `requirements-file`".to_owned();
        if choice.kind == Kind::Extra {
            hint += &format!("; a requirement's extra is written `NAME[{}]`", choice.name);
        }
        let cause = format!(
            "there is no project that could have the {}",
            choice.kind.noun()
        );
        Err(choice.error(&cause, &hint))
    }
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Extra => "extra",
            Self::Group => "group",
        }
    }

    fn with_article(self) -> &'static str {
        match self {
            Self::Extra => "an extra",
            Self::Group => "a group",
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Extra => Self::Group,
            Self::Group => Self::Extra,
        }
    }
}

impl Choice {
    /// The project's spelling of the name. `others` are its names of the other kind.
    fn find_among(&self, known: &[String], others: &[String]) -> Result<String> {
        let wanted = normalize_project_name(&self.name);
        let is_wanted = |name: &&String| normalize_project_name(name) == wanted;
        if let Some(name) = known.iter().find(is_wanted) {
            return Ok(name.clone());
        }
        let (noun, other) = (self.kind.noun(), self.kind.other());
        let known = BTreeSet::from_iter(known.iter().map(String::as_str));
        let hint = if others.iter().any(|name| is_wanted(&name)) {
            let setting = match self.place {
                Some(_) => format!("{}s", other.noun()),
                None => format!("--{}", other.noun()),
            };
            format!("that is {}, so use `{setting}`", other.with_article())
        } else if let Some(meant) = closest(&self.name, known.iter().copied()) {
            format!("did you mean `{meant}`?")
        } else if known.is_empty() {
            format!("it has no {noun}s at all")
        } else {
            format!("its {noun}s are `{}`", Vec::from_iter(known).join("`, `"))
        };
        Err(self.error(&format!("the project has no such {noun}"), &hint))
    }

    fn error(&self, cause: &str, hint: &str) -> anyhow::Error {
        let name = &self.name;
        match &self.place {
            Some((document, span)) => {
                document.error(span.clone(), format!("{cause}: `{name}`"), hint)
            }
            None => hinted(format!("{cause}: `--{} {name}`", self.kind.noun()), hint),
        }
    }
}
