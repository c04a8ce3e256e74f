//! Reads a bundled path in a text, such as an option, a search path or a shell command.
//!
//! Nothing says where such a path ends, so it is followed through the bundle as far as it goes.

use pyembed_format::{Entry, Kind};

use crate::paths::intact;

/// With these, a name is a pattern, or is completed by the program that reads it.
pub const EXPANDED: &[u8] = b"*?[{$%\\`";

/// Whether a name can end where `rest` begins.
pub fn ends_name(rest: &[u8]) -> bool {
    rest.first().is_none_or(|&byte| !is_in_names(byte))
}

/// The bytes that people put in names without a thought of quoting them.
pub fn is_in_names(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-+~".contains(&byte)
}

/// `-I/__bundle__` and `file:///__bundle__` are the root. `/tmp/copy/__bundle__` is not.
pub fn may_start_path(before: &[u8]) -> bool {
    let mut words = before.rsplit(|&byte| byte != b'/' && !is_in_names(byte));
    let word = words.next().unwrap_or_default();
    let is_option = word.starts_with(b"-") && !word.contains(&b'/');
    is_option || word.iter().all(|byte| b"./".contains(byte))
}

/// The entry to which the start of `text` leads, and the length of that part. `passed` is given the
/// links and directories that have to exist besides those above the entry.
pub fn follow<'a>(
    mut entry: Entry<'a>,
    text: &[u8],
    passed: &mut dyn FnMut(Entry<'a>),
) -> Option<(Entry<'a>, usize)> {
    let mut next = 0;
    for piece in text.split(|&byte| byte == b'/') {
        let start = next;
        next += piece.len() + 1;
        let Some(length) = length_of_name(entry, piece) else {
            return may_match(entry, piece).then_some((entry, start));
        };
        let name = piece.get(..length)?;
        if name == b".." {
            passed(entry);
            entry = intact(entry.parent())?;
        } else if let Some(child) = intact(entry.child(name)) {
            if child.kind() == Kind::Link {
                passed(child);
            }
            entry = intact(child.follow());
        }
        if length < piece.len() || !entry.is_directory() {
            return Some((entry, start + length));
        }
    }
    Some((entry, text.len()))
}

/// The length of the longest start of `piece` that is a whole name in the directory.
pub fn length_of_name(directory: Entry, piece: &[u8]) -> Option<usize> {
    const LONGEST: usize = 255;
    (0..=piece.len().min(LONGEST)).rev().find(|&length| {
        let Some((name, rest)) = piece.split_at_checked(length) else {
            return false;
        };
        let is_whole = rest
            .first()
            .is_none_or(|it| !is_in_names(*it) && !EXPANDED.contains(it));
        is_whole && (matches!(name, b"" | b"." | b"..") || intact(directory.child(name)).is_some())
    })
}

/// Whether a name that is not in the directory may still stand for something there: a pattern, or
/// the stem of a name.
fn may_match(directory: Entry, piece: &[u8]) -> bool {
    let length = piece.iter().take_while(|&&byte| is_in_names(byte)).count();
    let Some((stem, rest)) = piece.split_at_checked(length) else {
        return false;
    };
    let first = intact(directory.children_from(stem)).next().map(intact);
    rest.first().is_some_and(|byte| EXPANDED.contains(byte))
        || first.is_some_and(|child| child.name().starts_with(stem))
}

#[cfg(test)]
mod tests {
    use pyembed_format::write::{Builder, sample};
    use pyembed_format::{Bundle, ROOT};

    use super::*;

    /// `@` stands for the root.
    fn named(text: &str) -> Vec<String> {
        let files = ["app/a b.txt", "app/model.bin", "app/a", "bin/tool"];
        let files = files.map(|path| (path.as_bytes(), &b""[..]));
        let bytes = sample(Builder::default(), &files).unwrap();
        let bundle = Bundle::open(&bytes).unwrap();
        let text = text.replace('@', ROOT);
        let mut names = Vec::new();
        for (start, _) in text.match_indices(ROOT) {
            let rest = &text.as_bytes()[start + ROOT.len()..];
            if may_start_path(&text.as_bytes()[..start])
                && ends_name(rest)
                && let Some((entry, _)) = follow(bundle.root().unwrap(), rest, &mut |_| {})
            {
                names.push(String::from_utf8_lossy(entry.name()).into_owned());
            }
        }
        names
    }

    #[test]
    fn a_path_is_followed_as_far_as_it_goes() {
        assert_eq!(named("@/bin:/usr/bin:@/app/../bin/tool"), ["bin", "tool"]);
        assert_eq!(
            named("cat '@/app/a b.txt' @/app/a | sort"),
            ["a b.txt", "a"]
        );
        assert_eq!(
            named("-I@/app --in=@/app/ file://@/app/a?x"),
            ["app", "app", "app"]
        );
        assert_eq!(
            named("@/app/*.txt @/app/model ../..@/bin"),
            ["app", "app", "bin"]
        );
        assert_eq!(named("@"), [""]);
    }

    #[test]
    fn what_is_missing_or_on_the_host_is_no_mention() {
        for text in [
            "@/app/output.txt",
            "@/none/a",
            "/tmp@/app",
            "copy@/app",
            "@x",
            "@/..",
        ] {
            assert!(named(text).is_empty(), "{text}");
        }
    }
}
