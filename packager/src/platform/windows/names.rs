//! Refuses paths that the launcher could not place, or that Windows would take for others.

use std::collections::HashMap;

use anyhow::Result;
use pyembed_format::BundlePath;

use crate::host::fault_on_windows;
use crate::report::{Report, hinted};
use crate::text::printable;

const HINT: &str = "rename it, or leave it out with `exclude`";
/// What is left of `MAX_PATH` below the store of a user whose name has twenty letters.
const LONGEST_PATH: usize =
    259 - r"C:\Users\twenty-letters-long.\AppData\Local\pyembed\slot-0123456789abcdef\tree\".len();

pub fn check(paths: &mut dyn Iterator<Item = &BundlePath>, report: &Report) -> Result<()> {
    let mut seen = HashMap::new();
    let mut long = Vec::new();
    for path in paths {
        if let Some(fault) = fault_on_windows(path.name()) {
            let cause = format!(
                "Windows cannot hold a name that {fault}: `{}`",
                printable(path)
            );
            return Err(hinted(cause, HINT));
        }
        let text = path.to_string();
        if text.encode_utf16().count() > LONGEST_PATH {
            long.push(path);
        }
        if let Some(other) = seen.insert(folded(&text), path) {
            let (one, other) = (printable(other), printable(path));
            let cause = format!("`{one}` and `{other}` are the same name on Windows");
            return Err(hinted(cause, "rename one, or leave it out with `exclude`"));
        }
    }
    if let Some(first) = long.first() {
        report.warn(hinted(
            format!(
                "{} paths may be too long for a Windows that has not enabled long paths, such as `{}`",
                long.len(),
                printable(first)
            ),
            "if the app opens them, shorten them, or have hosts set `LongPathsEnabled`",
        ));
    }
    Ok(())
}

/// Windows compares letter by letter, so `ß` is not `SS`.
fn folded(text: &str) -> String {
    let mut folded = String::new();
    for letter in text.chars() {
        let upper = letter.to_uppercase();
        match upper.len() {
            1 => folded.extend(upper),
            _ => folded.push(letter),
        }
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Tree, assert_fails};

    fn check_all(paths: &[&[u8]]) -> Result<()> {
        let report = Tree::new(&[]).context().report;
        check(&mut paths.iter().map(BundlePath::new), &report)
    }

    #[test]
    fn what_windows_cannot_hold_is_refused() {
        for name in [
            &b"aux.py"[..],
            b"NUL",
            b"com1.tar.gz",
            b"con .txt",
            "lpt\u{b2}".as_bytes(),
            b"conin$",
            b"a:b",
            b"a\\b",
            b"what?",
            b"dot.",
            b"space ",
            b"\x1b",
            b"\xff",
        ] {
            assert_fails(check_all(&[name]), "Windows cannot hold a name that");
        }
        check_all(&[b"auxiliary.py", b"com10", b".hidden", b"a/x", b"b/X"]).unwrap();
    }

    #[test]
    fn names_collide_as_they_do_on_windows() {
        assert_fails(check_all(&[b"a/Readme", b"a/README"]), "the same name");
        let of_text = |one: &str, other: &str| check_all(&[one.as_bytes(), other.as_bytes()]);
        assert_fails(of_text("\u{e4}", "\u{c4}"), "the same name");
        of_text("stra\u{df}e", "strasse").unwrap();
    }
}
