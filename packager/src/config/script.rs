//! A script's inline metadata (PEP 723).

use anyhow::Result;
use serde::Deserialize;

use super::document::Document;
use super::project::Tools;
use super::schema::{self, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Metadata {
    pub dependencies: Vec<Text>,
    pub requires_python: Option<Text>,
    pub tool: Tools,
}

impl Metadata {
    pub fn read(script: &Document) -> Result<Self> {
        let toml = embedded_toml(script)?;
        script.check_settings_decoded(&toml, &[])?;
        schema::check_keys(script, &toml, &["tool", "packager"])?;
        script.parse(&toml)
    }
}

pub fn is_script(document: &Document) -> bool {
    let first_line = document.text.lines().next().unwrap_or_default();
    document
        .path
        .extension()
        .is_some_and(|extension| extension == "py" || extension == "pyw")
        || (first_line.starts_with("#!")
            && (first_line.contains("python") || first_line.contains("uv run")))
}

/// The script with all but the metadata blanked out, so that offsets into the TOML are offsets into the script.
pub fn embedded_toml(script: &Document) -> Result<String> {
    let lines: Vec<_> = script.text.split('\n').collect();
    let span = |index: usize| {
        let start = lines[..index].iter().map(|line| line.len() + 1).sum();
        start..start + lines[index].len()
    };
    let opening_from =
        |from: usize| (from..lines.len()).find(|&index| lines[index].trim_end() == "# /// script");
    let closing = |opening: usize| {
        let comments = (opening + 1..lines.len())
            .take_while(|&it| lines[it] == "#" || lines[it].starts_with("# "));
        comments
            .filter(|&index| lines[index].trim_end() == "# ///")
            .last()
    };
    let Some(opening) = opening_from(0) else {
        return Ok(String::new());
    };
    let Some(end) = closing(opening) else {
        let hint = "start each of its lines with `# ` and end it with `# ///`";
        return Err(script.error(span(opening), "the metadata block is not closed", hint));
    };
    if let Some(second) = opening_from(opening + 1).filter(|&second| closing(second).is_some()) {
        return Err(script.error(
            span(second),
            "the script has two metadata blocks",
            "merge them into one",
        ));
    }
    let mut toml = " ".repeat(span(opening).end);
    for line in &lines[opening + 1..end] {
        toml.extend(["\n ", &line[1..]]);
    }
    Ok(toml)
}
