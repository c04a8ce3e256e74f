//! A script's inline metadata (PEP 723).

use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;

use super::document::Document;
use super::keys;
use super::schema::{Text, Tools};

const OPENING: &str = "# /// script";
const CLOSING: &str = "# ///";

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
        keys::check(script, &toml, &["tool", "packager"])?;
        script.parse(&toml)
    }
}

pub fn is_script(document: &Document) -> bool {
    if let Some(extension) = document.path.extension()
        && (extension.eq_ignore_ascii_case("py") || extension.eq_ignore_ascii_case("pyw"))
    {
        return true;
    }
    let Some(line) = document.text.lines().next() else {
        return false;
    };
    line.starts_with("#!") && (line.contains("python") || line.contains("uv run"))
}

/// The script with all but its metadata blanked out, so that an offset into the TOML is an offset
/// into the script.
pub fn embedded_toml(script: &Document) -> Result<String> {
    let lines: Vec<_> = script.text.split('\n').collect();
    let Some(opening) = find_opening(&lines, 0) else {
        return Ok(String::new());
    };
    let Some(closing) = find_closing(&lines, opening) else {
        return Err(script.error(
            span_of(&lines, opening),
            "the metadata block is not closed",
            "start each of its lines with `# ` and end it with `# ///`",
        ));
    };
    if let Some(second) = find_opening(&lines, opening + 1)
        && find_closing(&lines, second).is_some()
    {
        return Err(script.error(
            span_of(&lines, second),
            "the script has two metadata blocks",
            "merge them into one",
        ));
    }
    let mut toml = " ".repeat(span_of(&lines, opening).end);
    for line in &lines[opening + 1..closing] {
        toml.push('\n');
        toml += &line.replacen('#', " ", 1);
    }
    Ok(toml)
}

fn find_opening(lines: &[&str], from: usize) -> Option<usize> {
    (from..lines.len()).find(|&index| lines[index].trim_end() == OPENING)
}

/// The last closing line among the comments that follow `opening`.
fn find_closing(lines: &[&str], opening: usize) -> Option<usize> {
    let mut closing = None;
    for (index, line) in lines.iter().enumerate().skip(opening + 1) {
        if *line != "#" && !line.starts_with("# ") {
            break;
        }
        if line.trim_end() == CLOSING {
            closing = Some(index);
        }
    }
    closing
}

fn span_of(lines: &[&str], index: usize) -> Range<usize> {
    let start = lines[..index].iter().map(|line| line.len() + 1).sum();
    start..start + lines[index].len()
}
