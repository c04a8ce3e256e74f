//! Reads `options` as `python` reads its command line, and refuses what would have no effect.

use anyhow::Result;

use super::rule::{self, Rule};
use super::without_nul;
use crate::config::document::Document;
use crate::config::names::{closest, is_module_name};
use crate::config::schema::Text;

const OPTIONS_HINT: &str = "the options are `-b`, `-B`, `-E`, `-I`, `-O`, `-OO`, `-P`, `-q`, \
    `-R`, `-s`, `-u`, `-v`, `-W FILTER` and `-X OPTION`";
const WARNING_ACTIONS: [&str; 7] = [
    "default", "error", "ignore", "always", "all", "module", "once",
];
const BUILT_IN_WARNINGS: [&str; 12] = [
    "BytesWarning",
    "DeprecationWarning",
    "EncodingWarning",
    "FutureWarning",
    "ImportWarning",
    "PendingDeprecationWarning",
    "ResourceWarning",
    "RuntimeWarning",
    "SyntaxWarning",
    "UnicodeWarning",
    "UserWarning",
    "Warning",
];

/// What may follow `-X`.
struct Extra {
    name: &'static str,
    /// The first minor version of CPython 3 that has it.
    since: u32,
    rule: Rule,
    needs_value: bool,
}

impl Extra {
    const fn optional(name: &'static str, since: u32, rule: Rule) -> Self {
        Self {
            name,
            since,
            rule,
            needs_value: false,
        }
    }

    const fn valued(name: &'static str, since: u32, rule: Rule) -> Self {
        Self {
            needs_value: true,
            ..Self::optional(name, since, rule)
        }
    }
}

const EXTRAS: [Extra; 18] = [
    Extra::optional("dev", 11, Rule::NoValue),
    Extra::optional("faulthandler", 11, Rule::NoValue),
    Extra::optional("frozen_modules", 11, Rule::OneOf(&["on", "off"])),
    Extra::optional("importtime", 11, Rule::OneOf(&["1", "2"])),
    Extra::valued("int_max_str_digits", 11, rule::DIGIT_LIMIT),
    Extra::optional("no_debug_ranges", 11, Rule::NoValue),
    Extra::optional("tracemalloc", 11, rule::FRAME_COUNT),
    Extra::optional("utf8", 11, rule::SWITCH),
    Extra::optional("warn_default_encoding", 11, Rule::NoValue),
    Extra::optional("perf", 12, Rule::NoValue),
    Extra::valued("cpu_count", 13, rule::CPU_COUNT),
    Extra::valued("gil", 13, rule::SWITCH),
    Extra::optional("perf_jit", 13, Rule::NoValue),
    Extra::valued("context_aware_warnings", 14, rule::SWITCH),
    Extra::optional("disable-remote-debug", 14, Rule::NoValue),
    Extra::valued("thread_inherit_context", 14, rule::SWITCH),
    Extra::valued("lazy_imports", 15, Rule::OneOf(&["all", "normal"])),
    Extra::valued("pathconfig_warnings", 15, rule::SWITCH),
];

#[derive(Debug, Default)]
pub struct Options {
    /// As they were written.
    pub words: Vec<String>,
    /// Whether Python ignores every `PYTHON*` variable.
    pub ignores_variables: bool,
    pub(super) optimisation: u8,
    pub(super) safe_path: bool,
    /// Words, and the minor version of CPython 3 that each needs.
    pub(super) needs: Vec<(Text, u32)>,
}

/// What is wrong with a word.
struct Mistake {
    cause: String,
    hint: String,
}

fn mistake<T>(cause: impl Into<String>, hint: impl Into<String>) -> Result<T, Mistake> {
    Err(Mistake {
        cause: cause.into(),
        hint: hint.into(),
    })
}

impl Options {
    pub(super) fn read(document: &Document, words: &[Text], pythonpath: bool) -> Result<Self> {
        let mut options = Self::default();
        // The letter whose value is the next word.
        let mut waiting = None;
        for (position, word) in words.iter().enumerate() {
            let text = without_nul(document, word)?;
            let mut outcome = match waiting.take() {
                Some(letter) => options.add_value(letter, &text, word),
                None => options.add_letters(word).map(|letter| waiting = letter),
            };
            if let Some(letter) = waiting
                && position + 1 == words.len()
            {
                let hint = "add it, as in `[\"-X\", \"utf8\"]` or `[\"-W\", \"error\"]`";
                outcome = mistake(format!("`-{letter}` needs a value"), hint);
            } else if pythonpath && options.ignores_variables {
                let cause = format!("`{text}` makes Python ignore `PYTHONPATH`");
                outcome = mistake(cause, "remove either it or `pythonpath = true`");
            }
            outcome.map_err(|it| document.error(word.span(), it.cause, it.hint))?;
            options.words.push(text);
        }
        Ok(options)
    }

    /// Takes a word such as `-uO` or `-Xutf8`. Returns its last letter if that still needs a value.
    fn add_letters(&mut self, word: &Text) -> Result<Option<char>, Mistake> {
        let text = word.get_ref();
        let letters = match text.strip_prefix('-') {
            Some(letters) if !letters.is_empty() && !letters.starts_with('-') => letters,
            _ => {
                let hint = format!("{OPTIONS_HINT}; the app's own go in `arguments`");
                return mistake(format!("not an option of the interpreter: `{text}`"), hint);
            }
        };
        for (at, letter) in letters.char_indices() {
            let rest = &letters[at + letter.len_utf8()..];
            if rest.starts_with(' ') {
                let hint = "write each word in quotes of its own: `[\"-O\", \"-X\", \"utf8\"]`";
                return mistake(format!("expected one word: `{text}`"), hint);
            }
            match letter {
                'W' | 'X' if rest.is_empty() => return Ok(Some(letter)),
                'W' | 'X' => return self.add_value(letter, rest, word).map(|()| None),
                _ => self.add_switch(letter)?,
            }
        }
        Ok(None)
    }

    fn add_switch(&mut self, letter: char) -> Result<(), Mistake> {
        let senseless = |hint| mistake(format!("`-{letter}` makes no sense in a bundle"), hint);
        match letter {
            'b' | 'B' | 'q' | 'R' | 's' | 'u' | 'v' => {}
            'E' => self.ignores_variables = true,
            'I' => (self.ignores_variables, self.safe_path) = (true, true),
            'P' => self.safe_path = true,
            'O' if self.optimisation < 2 => self.optimisation += 1,
            'O' => return mistake("Python optimises no further than `-OO`", "remove an `O`"),
            'c' | 'm' => return senseless("say what to start with `script`, `module` or `entry`"),
            'S' => return senseless("remove it: the packages would not be found"),
            'i' => {
                return senseless("remove it, and call `code.interact()` where you need a prompt");
            }
            'd' | 'h' | 'V' | 'x' | '?' => return senseless("remove it"),
            _ => return mistake(format!("unknown option `-{letter}`"), OPTIONS_HINT),
        }
        Ok(())
    }

    fn add_value(&mut self, letter: char, value: &str, word: &Text) -> Result<(), Mistake> {
        if letter == 'W' {
            return check_warning_filter(value);
        }
        self.needs.push((word.clone(), check_extra(value)?.since));
        Ok(())
    }
}

/// Python itself accepts any name, and ignores those that it does not know.
fn check_extra(option: &str) -> Result<&'static Extra, Mistake> {
    let (name, value) = match option.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (option, None),
    };
    let Some(extra) = EXTRAS.iter().find(|extra| extra.name == name) else {
        return refuse_extra(name);
    };
    match value {
        Some(value) if !extra.rule.allows(value) => {
            let cause = format!("not a value for `-X {name}`: `{value}`");
            mistake(cause, extra.rule.hint(name))
        }
        None if extra.needs_value => {
            let cause = format!("`-X {name}` needs `=` and a value");
            mistake(cause, extra.rule.hint(name))
        }
        _ => Ok(extra),
    }
}

fn refuse_extra<T>(name: &str) -> Result<T, Mistake> {
    let senseless = format!("`-X {name}` makes no sense in a bundle");
    match name {
        "pycache_prefix" => mistake(senseless, "remove it: each start would compile its modules"),
        "presite" | "pystats" | "showrefcount" | "tlbc" => {
            mistake(senseless, "remove it: it is for special builds of CPython")
        }
        _ => {
            let names = EXTRAS.map(|extra| extra.name);
            let hint = match closest(name, names) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("`-X` takes `{}`", names.join("`, `")),
            };
            mistake(format!("unknown option `-X {name}`"), hint)
        }
    }
}

/// Python would complain of a bad filter at each start, and go on without it.
fn check_warning_filter(filter: &str) -> Result<(), Mistake> {
    let fields: Vec<_> = filter.split(':').map(str::trim).collect();
    let field = |number: usize| fields.get(number).copied().unwrap_or("");
    let (action, category, line) = (field(0), field(2), field(4));

    // An action may be cut short, as in `-Wd`.
    if !WARNING_ACTIONS.iter().any(|it| it.starts_with(action)) {
        let hint = format!("the actions are `{}`", WARNING_ACTIONS.join("`, `"));
        return mistake(format!("unknown action for `-W`: `{action}`"), hint);
    }
    if fields.len() > 5 || !line.bytes().all(|byte| byte.is_ascii_digit()) {
        let hint = "write it as `action:message:category:module:line`, or a start of that";
        return mistake(format!("not a filter for `-W`: `{filter}`"), hint);
    }
    let is_in_module = category.contains('.') && is_module_name(category);
    if !category.is_empty() && !is_in_module && !BUILT_IN_WARNINGS.contains(&category) {
        let hint = match closest(category, BUILT_IN_WARNINGS) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "name a built-in warning, or another with its module".to_owned(),
        };
        return mistake(format!("unknown category for `-W`: `{category}`"), hint);
    }
    Ok(())
}
