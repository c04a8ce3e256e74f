//! Splits a line into a requirement and options, by the rules of pip and Python's `optparse`.

use super::problem::Problem;
use crate::config::names::closest;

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

    pub fn counts_on_any_line(self) -> bool {
        matches!(self, Self::OnlyBinary | Self::NoBinary)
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
    let options = match read_editable_with_marker(rest)? {
        Some(options) => options,
        None => read_options(rest)?,
    };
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

/// Reads `-e PATH ; MARKER OPTIONS`, whose marker would lose its quotes if it were split into
/// words. `None` for any other text.
fn read_editable_with_marker(text: &str) -> Result<Option<Vec<Given>>, Problem> {
    let Some(semicolon) = text.find(';') else {
        return Ok(None);
    };
    let (editable, rest) = text.split_at(semicolon);
    // A failure means that the `;` is in quotes, or else it recurs when the whole line is read.
    let Ok(mut options) = read_options(editable) else {
        return Ok(None);
    };
    if options.len() != 1 || options[0].kind != Kind::Editable {
        return Ok(None);
    }
    let (marker, rest) = rest.split_at(first_option(rest));
    options[0].value += marker;
    options.extend(read_options(rest)?);
    Ok(Some(options))
}

fn read_options(text: &str) -> Result<Vec<Given>, Problem> {
    let Some(words) = shlex::split(text) else {
        return Err(Problem::new(
            "a quote is not closed",
            "close it, or remove it",
        ));
    };
    let mut options = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        if word.starts_with('-') {
            options.push(read_option(&word, &mut words)?);
        } else {
            continue_path(options.last_mut(), &word)?;
        }
    }
    Ok(options)
}

/// Takes a word for part of a path that has spaces and no quotes.
/// If it is a stray word instead, the path will not be found.
fn continue_path(option: Option<&mut Given>, word: &str) -> Result<(), Problem> {
    if let Some(option) = option
        && option.kind.takes_path()
        && !option.value.contains("://")
    {
        option.value += &format!(" {word}");
        return Ok(());
    }
    Err(Problem::new(
        format!("this word belongs to no option: `{word}`"),
        "give each requirement a line of its own, and put a value with spaces in quotes",
    ))
}

/// Reads the option that `word` starts. Its value is in that word, or is the next of `rest`.
fn read_option(word: &str, rest: &mut impl Iterator<Item = String>) -> Result<Given, Problem> {
    let (name, attached) = split_value(word);
    let kind = identify(name)?;
    let value = if kind.takes_value() {
        match attached.map(str::to_owned).or_else(|| rest.next()) {
            Some(value) if !value.is_empty() && !value.starts_with("--") => value,
            _ => {
                let cause = format!("`{name}` needs a value");
                return Err(Problem::new(cause, "write one after it"));
            }
        }
    } else if attached.is_some() {
        let cause = format!("`{name}` takes no value");
        return Err(Problem::new(cause, "remove the value"));
    } else {
        String::new()
    };
    Ok(Given {
        kind,
        name: name.to_owned(),
        value,
    })
}

/// The option's name, and any value in the same word: `-rfile` or `--requirement=file`.
fn split_value(word: &str) -> (&str, Option<&str>) {
    for (short, _) in SHORT {
        match word.strip_prefix(short) {
            None => {}
            Some("") => return (short, None),
            Some(rest) if rest.starts_with('=') => {
                return (&word[..=short.len()], Some(&rest[1..]));
            }
            Some(value) => return (short, Some(value)),
        }
    }
    match word.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (word, None),
    }
}

/// A long option may be cut short, as long as only one starts that way.
fn identify(name: &str) -> Result<Kind, Problem> {
    for (known, kind) in SHORT.into_iter().chain(LONG) {
        if known == name.trim_end_matches('=') {
            return Ok(kind);
        }
    }
    let mut completions = LONG.to_vec();
    completions.retain(|(long, _)| name.len() > 2 && long.starts_with(name));
    match completions[..] {
        [(_, kind)] => Ok(kind),
        [] => {
            let hint = match closest(name, LONG.map(|(long, _)| long)) {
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
