//! The logical lines of a requirements file: continuations, comments and variables.

use std::ops::Range;

use anyhow::Result;

use crate::config::document::Document;
use crate::env;

/// Where Python's `str.splitlines` ends a line. A document has no `\r`.
const LINE_ENDS: [char; 9] = [
    '\n', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}',
];

pub struct Line {
    /// Its variables are still to be replaced.
    pub text: String,
    pub span: Range<usize>,
}

/// The lines that hold more than a comment.
pub fn read(file: &Document) -> Result<Vec<Line>> {
    file.check_has_no_nul()?;
    let mut lines = Vec::new();
    let mut unfinished: Option<Line> = None;
    let mut continued_comment = None;
    let mut offset = 0;
    for physical in file.text.split_inclusive(LINE_ENDS) {
        let start = offset;
        offset += physical.len();
        let physical = physical.trim_end_matches(LINE_ENDS);
        let content = without_comment(physical).trim_end();
        let span = start..start + content.len();
        file.check_decoded(span.clone())?;

        if let Some(comment) = continued_comment.take()
            && !content.is_empty()
        {
            let cause = "this comment ends in `\\`, so pip takes the next line for part of it";
            return Err(file.error(comment, cause, "remove the `\\` or the comment"));
        }
        if physical.ends_with('\\') && !content.is_empty() && content.len() < physical.len() {
            continued_comment = Some(span.end..start + physical.len());
        }

        let mut line = unfinished.take().unwrap_or(Line {
            text: String::new(),
            span: span.clone(),
        });
        line.span.end = span.end;
        if content.ends_with('\\') {
            line.text += content.trim_matches('\\');
            unfinished = Some(line);
        } else {
            line.text += content;
            lines.push(line);
        }
    }
    lines.extend(unfinished);
    lines.retain(|line| !line.text.trim().is_empty());
    Ok(lines)
}

/// A `#` starts a comment only at the start of a word.
fn without_comment(line: &str) -> &str {
    for (at, _) in line.match_indices('#') {
        if at == 0 || line[..at].ends_with(char::is_whitespace) {
            return &line[..at];
        }
    }
    line
}

/// The `NAME` of each `${NAME}`. As in pip, a name has no small letters.
pub fn variables(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in text.split("${").skip(1) {
        if let Some((name, _)) = rest.split_once('}')
            && !name.is_empty()
            && name
                .chars()
                .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
        {
            names.push(name);
        }
    }
    names
}

/// Replaces each `${NAME}` that is set.
pub fn expand_variables(text: &str) -> String {
    let mut expanded = text.to_owned();
    for name in variables(text) {
        if let Some(value) = env::named_by_user(name) {
            expanded = expanded.replace(&format!("${{{name}}}"), &value);
        }
    }
    expanded
}

/// Puts the variables of the line `written` back into a URL that came from it. They tend to hold
/// passwords, which then stay out of files, messages and the process list. uv replaces them again,
/// but only in URLs.
pub fn conceal_variables(url: &str, written: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let mut rest = rest.to_owned();
    for name in variables(written) {
        let Some(value) = env::named_by_user(name) else {
            continue;
        };
        let concealed = rest.replace(&value, &format!("${{{name}}}"));
        // A short value can also occur in the name of a variable that is already back.
        if expand_variables(&concealed) == expand_variables(&rest) {
            rest = concealed;
        }
    }
    format!("{scheme}://{rest}")
}
