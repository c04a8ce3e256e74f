//! What compiling a module has shown about it, as `compile.py` reports it and the cache keeps it.

use anyhow::{Result, bail};

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Compiled(Summary),
    /// The line number and the message of a syntax error.
    Invalid(String),
}

#[derive(Debug, PartialEq)]
pub struct Summary {
    /// In the order of the source.
    pub imports: Vec<Import>,
    pub globals: Globals,
}

#[derive(Debug, PartialEq)]
pub struct Import {
    pub timing: Timing,
    /// How many dots a relative import starts with.
    pub level: u16,
    /// It may turn out to be an attribute, and no module.
    pub name: Box<str>,
    /// `None` if a condition or a handler stands between the import and its failure.
    pub unguarded: Option<Unguarded>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unguarded {
    pub occasion: Occasion,
    pub line: u32,
    /// Whether the last part of the name follows `from ... import`.
    pub may_be_attribute: bool,
}

/// What makes an import sure to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// Its module is imported.
    Import,
    /// Its module is run as the program.
    Run,
    /// Its function is called.
    Call,
}

/// When an import runs, from the surest to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// As its module is imported.
    Eager,
    /// When a function is called.
    Later,
    /// Only when the module is run, tested or type-checked.
    Unusual,
}

/// The names that a module may define. Few are ever looked at, so they stay in one piece.
#[derive(Debug, PartialEq)]
pub enum Globals {
    /// The module can make names that its source does not show.
    Unknown,
    Words(Box<str>),
}

impl Outcome {
    pub fn parse(report: &[u8]) -> Result<Self> {
        let report = String::from_utf8_lossy(report);
        let (kind, details) = report.split_once('\n').unwrap_or((&report, ""));
        match (kind, details.split_once('\n')) {
            ("invalid", _) => Ok(Self::Invalid(details.to_owned())),
            ("compiled", Some((imports, globals))) => Ok(Self::Compiled(Summary {
                imports: imports
                    .split_terminator(' ')
                    .map(Import::parse)
                    .collect::<Result<_>>()?,
                globals: Globals::parse(globals),
            })),
            _ => bail!("the compiler's report is malformed: `{report}`"),
        }
    }
}

impl Import {
    fn parse(word: &str) -> Result<Self> {
        let (word, unguarded) = match word.split_once(',') {
            Some((word, details)) => (word, Some(Unguarded::parse(details)?)),
            None => (word, None),
        };
        let (timing, dotted) = match word.split_at_checked(1) {
            Some(("!", dotted)) => (Timing::Eager, dotted),
            Some(("?", dotted)) => (Timing::Later, dotted),
            Some(("~", dotted)) => (Timing::Unusual, dotted),
            _ => bail!("the compiler reported an import without its timing: `{word}`"),
        };
        let name = dotted.trim_start_matches('.');
        Ok(Self {
            timing,
            level: (dotted.len() - name.len()) as u16,
            name: name.into(),
            unguarded,
        })
    }

    /// The full name, for a module in `package`. `None` if the import leads above the top.
    pub fn absolute(&self, package: &str) -> Option<String> {
        if self.level == 0 {
            return Some(self.name.to_string());
        }
        let mut base = package;
        for _ in 1..self.level {
            (base, _) = base.rsplit_once('.')?;
        }
        Some(format!("{base}.{}", self.name))
    }
}

impl Unguarded {
    fn parse(details: &str) -> Result<Self> {
        let mut fields = details.split(',');
        let occasion = match fields.next() {
            Some("import") => Occasion::Import,
            Some("run") => Occasion::Run,
            Some("call") => Occasion::Call,
            _ => bail!("the compiler reported an import without its occasion: `{details}`"),
        };
        Ok(Self {
            occasion,
            line: fields.next().unwrap_or_default().parse()?,
            may_be_attribute: fields.next() == Some("from"),
        })
    }
}

impl Globals {
    fn parse(line: &str) -> Self {
        match line {
            "*" => Self::Unknown,
            words => Self::Words(words.into()),
        }
    }

    pub fn may_include(&self, name: &str) -> bool {
        match self {
            Self::Unknown => true,
            Self::Words(words) => words.split(' ').any(|word| word == name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(report: &str) -> Summary {
        match Outcome::parse(report.as_bytes()).unwrap() {
            Outcome::Compiled(summary) => summary,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn imports_have_a_timing_and_are_relative_to_their_package() {
        let summary = summary("compiled\n!os.path ?.b ~..c.d !...e\nmain os");
        let imports = summary.imports.iter();
        let imports: Vec<_> = imports.map(|it| (it.timing, it.absolute("p.q"))).collect();
        let expected = [
            (Timing::Eager, Some("os.path".to_owned())),
            (Timing::Later, Some("p.q.b".to_owned())),
            (Timing::Unusual, Some("p.c.d".to_owned())),
            (Timing::Eager, None),
        ];
        assert_eq!(imports, expected);
        assert!(summary.globals.may_include("main"));
        assert!(!summary.globals.may_include("mai"));
    }

    #[test]
    fn an_import_that_nothing_guards_has_its_line() {
        let imports = summary("compiled\n!a ?.b.c,run,12,from\n").imports;
        let expected = Unguarded {
            occasion: Occasion::Run,
            line: 12,
            may_be_attribute: true,
        };
        assert_eq!(imports[0].unguarded, None);
        assert_eq!(imports[1].unguarded, Some(expected));
        assert_eq!(&*imports[1].name, "b.c");
    }

    #[test]
    fn other_reports_are_told_apart() {
        assert!(summary("compiled\n\n*").globals.may_include("anything"));
        assert_eq!(
            Outcome::parse(b"invalid\n1: bad\n    x y").unwrap(),
            Outcome::Invalid("1: bad\n    x y".to_owned())
        );
        assert!(Outcome::parse(b"").is_err());
    }
}
