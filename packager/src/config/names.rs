//! The rules for the names of programs, modules and projects.

use std::path::Path;

/// In bytes: a program's name is a file name.
pub const LONGEST_NAME: usize = 255;

pub fn is_reserved_in_name(c: char) -> bool {
    c == '/' || c == ':' || c.is_control()
}

pub fn is_program_name(name: &str) -> bool {
    !["", ".", ".."].contains(&name.trim())
        && name.len() <= LONGEST_NAME
        && !name.contains(is_reserved_in_name)
}

pub fn is_module_name(name: &str) -> bool {
    name.split('.').all(is_identifier)
}

fn is_identifier(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c == '_' || c.is_alphanumeric())
}

pub fn is_project_name(name: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(is_end) && name.ends_with(is_end) && name.chars().all(is_project_character)
}

pub fn is_project_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// A project's name as PEP 503 spells it.
pub fn normalize_project_name(name: &str) -> String {
    let name = name.to_lowercase();
    let mut parts: Vec<_> = name.split(['-', '_', '.']).collect();
    parts.retain(|part| !part.is_empty());
    parts.join("-")
}

/// What a project's top package is usually called.
pub fn module_of_project(name: &str) -> String {
    normalize_project_name(name).replace('-', "_")
}

/// What to call an app that has nothing but its directory to be named after.
pub fn name_of_directory(directory: &Path) -> String {
    match directory.file_name().and_then(|name| name.to_str()) {
        Some(name) if is_program_name(name) => name.to_owned(),
        _ => "app".to_owned(),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let mut near = Vec::new();
    for candidate in candidates {
        let distance = strsim::damerau_levenshtein(&word, &candidate.to_lowercase());
        if distance <= candidate.len().div_ceil(3) {
            near.push((distance, candidate));
        }
    }
    let (_, nearest) = near.into_iter().min()?;
    Some(nearest)
}
