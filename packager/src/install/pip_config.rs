//! pip's settings for indexes and connections, from `pip.conf` and `PIP_*`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use configparser::ini::Ini;

use crate::config::Document;
use crate::report::hinted;
use crate::{env, host};

const OPTIONS: [&str; 8] = [
    "index-url",
    "extra-index-url",
    "find-links",
    "no-index",
    "trusted-host",
    "cert",
    "client-cert",
    "proxy",
];
/// The sections that `pip install` reads, the least important first.
const SECTIONS: [&str; 3] = ["DEFAULT", "global", "install"];
/// Stands for the lines above the first section.
const NO_SECTION: &str = "";

pub type PipOptions = BTreeMap<String, String>;

/// As in pip, the later wins: the system's files, the user's, `PIP_CONFIG_FILE`, then variables.
pub fn discover() -> Result<PipOptions> {
    // pip, too, passes over a file that it cannot open.
    let files: Vec<_> = paths()
        .iter()
        .filter_map(|path| Document::read(path).ok())
        .collect();
    let mut options = read(&files)?;
    for option in OPTIONS {
        if let Some(value) = env::pip_option(option) {
            options.insert(option.to_owned(), value);
        }
    }
    Ok(options)
}

fn paths() -> Vec<PathBuf> {
    let named = env::PIP_CONFIG_FILE.path();
    if named.as_deref() == Some(Path::new("/dev/null")) {
        return Vec::new();
    }
    let (mut paths, users) = host::pip_files();
    // A file that the variable names replaces the user's own.
    if !named.as_deref().is_some_and(Path::exists) {
        paths.extend(users);
    }
    paths.extend(named);
    paths
}

pub fn read(files: &[Document]) -> Result<PipOptions> {
    let mut options = PipOptions::new();
    for section in SECTIONS {
        for file in files {
            options.extend(read_section(file, section)?);
        }
    }
    Ok(options)
}

fn read_section(file: &Document, section: &str) -> Result<PipOptions> {
    let mut options = PipOptions::new();
    let Some(entries) = parse(file)?.remove_section(section) else {
        return Ok(options);
    };
    for (key, value) in entries {
        let Some(value) = value else {
            let cause = format!("a line of `[{section}]` has no `=`");
            return Err(error(file, &cause, "write each setting as `key = value`"));
        };
        let key = key
            .trim_start_matches("--")
            .to_lowercase()
            .replace('_', "-");
        if !OPTIONS.contains(&&*key) {
            continue;
        }
        if value.contains(char::REPLACEMENT_CHARACTER) {
            let cause = format!("the value of `{key}` is not valid UTF-8");
            return Err(error(file, &cause, "save the file as UTF-8"));
        }
        options.insert(key, value);
    }
    Ok(options)
}

/// Parses a file in the dialect of Python's `configparser`.
fn parse(file: &Document) -> Result<Ini> {
    file.check_has_no_nul()?;
    let mut ini = Ini::new_cs();
    ini.set_default_section(NO_SECTION);
    ini.set_inline_comment_symbols(Some(&[]));
    ini.set_multiline(true);
    if let Err(cause) = ini.read(file.text.clone()) {
        return Err(error(file, &cause, "correct that line"));
    }
    if let Some(entries) = ini.remove_section(NO_SECTION)
        && !entries.is_empty()
    {
        let cause = "there is text above the first section";
        return Err(error(file, cause, "start the file with `[global]`"));
    }
    Ok(ini)
}

/// It quotes no line, since the file may hold passwords.
fn error(file: &Document, cause: &str, hint: &str) -> anyhow::Error {
    hinted(format!("{cause} in `{}`", file.path.display()), hint)
}
