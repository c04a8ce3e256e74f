//! The patterns of `writable`. The runtime matches them, so they are brought to a simpler form.

use anyhow::Result;
use pyembed_format::ROOT;

use super::document::Document;
use super::patterns;
use super::schema::Text;

const HINT: &str = "name files and directories of the app, as in `logs` or `db.sqlite3*`";

#[derive(Debug, Default)]
pub struct Writable {
    pub patterns: Vec<Pattern>,
}

/// A pattern with no braces, no `.` and no `**` at its end.
#[derive(Debug, PartialEq)]
pub struct Pattern {
    pub start: Start,
    /// What stands between its slashes.
    pub names: Vec<String>,
}

/// Where the path that a pattern spells begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// In the app's directory, a source directory, `site-packages` or the bundle's root.
    AnyBase,
    AppDirectory,
    Root,
}

impl Writable {
    pub(super) fn read(document: &Document, values: &[Text]) -> Result<Self> {
        let mut patterns = Vec::new();
        for value in values {
            let read = parse(value.get_ref());
            patterns.extend(read.map_err(|cause| document.error(value.span(), cause, HINT))?);
        }
        Ok(Self { patterns })
    }
}

fn parse(written: &str) -> Result<Vec<Pattern>, String> {
    let trimmed = written.trim_end_matches('/');
    if trimmed.starts_with("~/") {
        return Err("`writable` is for paths in the bundle; all others can be written".into());
    }
    if written.contains(char::is_control) {
        return Err("a pattern cannot hold a control character".into());
    }
    if let Err(error) = patterns::globs(trimmed) {
        return Err(format!("bad pattern ({})", error.kind()));
    }
    let mut patterns = Vec::new();
    for text in alternatives(trimmed) {
        let climbs = text.split('/').any(|name| name == "..");
        if text.is_empty() || text.starts_with('!') || climbs {
            return Err("a pattern cannot be empty, start with `!` or contain `..`".into());
        }
        patterns.push(Pattern::new(&text, !trimmed.contains('/')));
    }
    Ok(patterns)
}

impl Pattern {
    fn new(text: &str, is_at_any_depth: bool) -> Self {
        // An error message spells the path from the root, and people paste that.
        let (mut start, text) = match text.strip_prefix(ROOT) {
            Some(rest) if rest.starts_with('/') => (Start::Root, rest),
            _ => (Start::AnyBase, text),
        };
        let mut names: Vec<_> = text.split('/').map(str::to_owned).collect();
        names.retain(|name| !name.is_empty() && name != ".");
        // What matches a directory covers all in it, so one level is as good as any number.
        match names.last_mut() {
            Some(last) if last == "**" => *last = "*".to_owned(),
            Some(_) if is_at_any_depth => names.insert(0, "**".to_owned()),
            Some(_) => {}
            None => {
                start = Start::AppDirectory;
                names.push("*".to_owned());
            }
        }
        Self { start, names }
    }
}

/// Multiplies out the braces of a well-formed pattern.
fn alternatives(pattern: &str) -> Vec<String> {
    let mut cuts = Vec::new();
    let mut depth = 0;
    for (position, mark) in unquoted(pattern) {
        match (mark, depth) {
            ('{', 0) | (',' | '}', 1) => cuts.push(position),
            _ => {}
        }
        match (mark, depth) {
            ('{', _) => depth += 1,
            ('}', 2..) => depth -= 1,
            ('}', 1) => break,
            _ => {}
        }
    }
    let [open, .., close] = cuts[..] else {
        return vec![pattern.to_owned()];
    };
    let (before, after) = (&pattern[..open], &pattern[close + 1..]);
    let mut all = Vec::new();
    for pair in cuts.windows(2) {
        let choice = &pattern[pair[0] + 1..pair[1]];
        all.extend(alternatives(&format!("{before}{choice}{after}")));
    }
    all
}

/// The characters that are neither escaped nor in a set, with their positions.
fn unquoted(pattern: &str) -> Vec<(usize, char)> {
    let mut found = Vec::new();
    let mut characters = pattern.char_indices().peekable();
    while let Some((position, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '[' => {
                characters.next_if(|(_, next)| matches!(next, '!' | '^'));
                // A set's first member may be `]`.
                characters.next();
                characters.find(|(_, next)| *next == ']');
            }
            _ => found.push((position, character)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use pyembed_format::{BundlePath, pattern};

    use super::*;

    /// As the runtime decides: by the path, or any directory above it.
    fn covers(patterns: &[Pattern], path: &str) -> bool {
        BundlePath::new(path).ancestors().any(|path| {
            let names: Vec<_> = path.names().rev().collect();
            let Some((name, above)) = names.split_first() else {
                return false;
            };
            patterns.iter().any(|it| {
                let text = it.names.join("/");
                pattern::matches(BundlePath::new(&text), name, above.iter().copied())
            })
        })
    }

    #[test]
    fn the_runtime_matches_what_the_patterns_of_other_keys_do() {
        let written = "logs logs/ ./logs /a/logs *.db* a/*.db a/**/b.db **/logs logs/** ** * \
            ?.db [a-c].db [!a].db []x]* [a-]* *.{db,log} {a,logs/x}/b.db {a,{b,c}}.db \\[x] \
            [{,]* a*b*b \u{e4}*";
        let paths = "logs logs/x/b.db a/logs a/logs/1 mylogs a.db a.db.old b.db a/b.db a/x/y/b.db \
            d.db x.log ] - [x] , abab abba \u{e4}.txt";
        for written in written.split_whitespace() {
            let ours = parse(written).unwrap();
            let theirs = patterns::globs(written).unwrap();
            let theirs = theirs.map(|glob| glob.compile_matcher());
            for path in paths.split_whitespace() {
                let expected = theirs.iter().any(|glob| glob.is_match(path));
                assert_eq!(covers(&ours, path), expected, "`{written}` and `{path}`");
            }
        }
    }

    #[test]
    fn a_databases_journals_go_with_it() {
        let patterns = parse("a.db").unwrap();
        assert!(covers(&patterns, "a.db-wal") && covers(&patterns, "x/a.db-journal"));
        assert!(!covers(&patterns, "a.db-other"));
    }

    #[test]
    fn what_cannot_name_a_path_in_the_bundle_is_refused() {
        for written in [
            "", "/", "!a", "a/../b", "{a,..}/b", "[a", "{a", "a\0", "~/a",
        ] {
            assert!(parse(written).is_err(), "`{written}`");
        }
    }
}
