//! Splits a line of a requirements file into a requirement and options, by the rules of pip and Python's `optparse`.

use super::Problem;
use crate::config::schema::closest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    AllReleases,
    ConfigSettings,
    Constraint,
    Editable,
    ExtraIndexUrl,
    FindLinks,
    Hash,
    IndexUrl,
    NoBinary,
    NoIndex,
    NoRequireHashes,
    OnlyBinary,
    OnlyFinal,
    Pre,
    PreferBinary,
    RequireHashes,
    Requirement,
    TrustedHost,
    UseFeature,
}

const LONG: [(&str, Kind); 20] = [
    ("--all-releases", Kind::AllReleases),
    ("--config-settings", Kind::ConfigSettings),
    ("--constraint", Kind::Constraint),
    ("--editable", Kind::Editable),
    ("--extra-index-url", Kind::ExtraIndexUrl),
    ("--find-links", Kind::FindLinks),
    ("--hash", Kind::Hash),
    ("--index-url", Kind::IndexUrl),
    ("--no-binary", Kind::NoBinary),
    ("--no-index", Kind::NoIndex),
    ("--no-require-hashes", Kind::NoRequireHashes),
    ("--only-binary", Kind::OnlyBinary),
    ("--only-final", Kind::OnlyFinal),
    ("--pre", Kind::Pre),
    ("--prefer-binary", Kind::PreferBinary),
    ("--pypi-url", Kind::IndexUrl),
    ("--require-hashes", Kind::RequireHashes),
    ("--requirement", Kind::Requirement),
    ("--trusted-host", Kind::TrustedHost),
    ("--use-feature", Kind::UseFeature),
];

const SHORT: [(&str, Kind); 6] = [
    ("-C", Kind::ConfigSettings),
    ("-c", Kind::Constraint),
    ("-e", Kind::Editable),
    ("-f", Kind::FindLinks),
    ("-i", Kind::IndexUrl),
    ("-r", Kind::Requirement),
];

impl Kind {
    fn takes_value(self) -> bool {
        !matches!(
            self,
            Self::NoIndex
                | Self::NoRequireHashes
                | Self::Pre
                | Self::PreferBinary
                | Self::RequireHashes
        )
    }

    fn takes_path(self) -> bool {
        matches!(
            self,
            Self::Constraint | Self::Editable | Self::FindLinks | Self::Requirement
        )
    }
}

#[derive(Debug)]
pub struct Given {
    pub kind: Kind,
    /// As it was spelled, with any `=` after a short option.
    pub name: String,
    /// Empty for a switch.
    pub value: String,
}

#[derive(Debug)]
pub struct Statement {
    /// What stands before the first option. It may be empty.
    pub requirement: String,
    pub options: Vec<Given>,
}

pub fn parse(line: &str) -> Result<Statement, Problem> {
    let (requirement, rest) = line.split_at(first_option(line));
    let mut options = Vec::new();
    if let Some((editable, marker, rest)) = split_editable_with_marker(rest) {
        read_options(editable, &mut options)?;
        options[0].value += marker;
        read_options(rest, &mut options)?;
    } else {
        read_options(rest, &mut options)?;
    }
    Ok(Statement {
        requirement: requirement.trim().to_owned(),
        options,
    })
}

/// The offset of the first word that starts with `-`, or else the length.
fn first_option(text: &str) -> usize {
    let mut dashes = text.match_indices('-').map(|(at, _)| at);
    dashes
        .find(|&at| at == 0 || text[..at].ends_with(char::is_whitespace))
        .unwrap_or(text.len())
}

/// Cuts the marker out of `-e PATH ; MARKER OPTIONS`, because splitting it into words would lose its quotes.
fn split_editable_with_marker(text: &str) -> Option<(&str, &str, &str)> {
    let (editable, rest) = text.split_at(text.find(';')?);
    let mut options = Vec::new();
    // A failure means that the `;` is in quotes, or else it recurs when the whole line is read.
    read_options(editable, &mut options).ok()?;
    let [
        Given {
            kind: Kind::Editable,
            ..
        },
    ] = options[..]
    else {
        return None;
    };
    let (marker, rest) = rest.split_at(first_option(rest));
    Some((editable, marker, rest))
}

fn read_options(text: &str, options: &mut Vec<Given>) -> Result<(), Problem> {
    let words = shlex::split(text)
        .ok_or_else(|| Problem::new("a quote is not closed", "close it, or remove it"))?;
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            match options.last_mut() {
                // A path with spaces and no quotes. If this is a stray word instead, the path will not be found.
                Some(last) if last.kind.takes_path() && !last.value.contains("://") => {
                    last.value.extend([" ", &word])
                }
                _ => {
                    let hint = "give each requirement a line of its own, and put a value with spaces in quotes";
                    return Err(Problem::new(
                        format!("this word belongs to no option: `{word}`"),
                        hint,
                    ));
                }
            }
            continue;
        }
        let (name, kind, attached) = identify(&word)?;
        let value = match (kind.takes_value(), attached) {
            (true, Some(value)) => value.to_owned(),
            (true, None) => words.next().unwrap_or_default(),
            (false, None) => String::new(),
            (false, Some(_)) => {
                return Err(Problem::new(
                    format!("`{name}` takes no value"),
                    "remove the value",
                ));
            }
        };
        if kind.takes_value() && (value.is_empty() || value.starts_with("--")) {
            return Err(Problem::new(
                format!("`{name}` needs a value"),
                "write one after it",
            ));
        }
        options.push(Given {
            kind,
            name: name.to_owned(),
            value,
        });
    }
    Ok(())
}

/// The option's name and kind, and the value in the same word: `-rfile` or `--requirement=file`.
fn identify(word: &str) -> Result<(&str, Kind, Option<&str>), Problem> {
    for (name, kind) in SHORT {
        if let Some(value) = word.strip_prefix(name) {
            return Ok(match value.strip_prefix('=') {
                Some(value) => (&word[..=name.len()], kind, Some(value)),
                None => (name, kind, Some(value).filter(|value| !value.is_empty())),
            });
        }
    }
    let (name, value) = match word.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (word, None),
    };
    if let Some((_, kind)) = LONG.iter().find(|(long, _)| *long == name) {
        return Ok((name, *kind, value));
    }
    let completions: Vec<_> = LONG
        .iter()
        .filter(|(long, _)| name.len() > 2 && long.starts_with(name))
        .collect();
    match completions[..] {
        [(_, kind)] => Ok((name, *kind, value)),
        [] => {
            let hint = match closest(name, LONG.iter().map(|(long, _)| *long)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "remove it".to_owned(),
            };
            Err(Problem::new(format!("unknown option `{name}`"), hint))
        }
        _ => {
            let names: Vec<_> = completions.iter().map(|(long, _)| *long).collect();
            Err(Problem::new(
                format!("`{name}` is ambiguous"),
                format!("write one of `{}`", names.join("`, `")),
            ))
        }
    }
}
