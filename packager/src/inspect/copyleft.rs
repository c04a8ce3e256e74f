//! Tells which licences and libraries are copyleft.

use pyembed_format::BundlePath;

/// How the words of a copyleft licence's name start, in capitals.
const LICENSE_MARKS: [&str; 11] = [
    "GPL",
    "LGPL",
    "AGPL",
    "GENERAL PUBLIC",
    "MPL",
    "MOZILLA",
    "EPL",
    "ECLIPSE",
    "EUPL",
    "CDDL",
    "SLEEPYCAT",
];
/// Libraries that are copyleft whatever the metadata of the package that carries them says.
const LIBRARIES: [(&str, &str); 9] = [
    (
        "libreadline",
        "GNU readline, GPL-3.0; exclude `readline.*.so` to drop it",
    ),
    ("libhistory", "GNU readline, GPL-3.0"),
    (
        "libgdbm",
        "GNU dbm, GPL-3.0; exclude `_gdbm.*.so` and `_dbm.*.so` to drop it",
    ),
    (
        "libdb-",
        "Berkeley DB, Sleepycat or AGPL-3.0; exclude `_dbm.*.so` to drop it",
    ),
    ("libatomic", GCC_RUNTIME),
    ("libgcc_s", GCC_RUNTIME),
    ("libstdc++", GCC_RUNTIME),
    ("libgfortran", GCC_RUNTIME),
    ("libquadmath", "GCC's libquadmath, LGPL-2.1"),
];
const GCC_RUNTIME: &str = "GCC's runtime, GPL-3.0 with an exception for the programs that use it";

/// What the licence of a carried glibc asks of whoever ships the bundle.
pub const GLIBC_DUTIES: &str = "GNU C Library, LGPL-2.1; ship the `--licenses` report with the \
    program, offer glibc's source, and let users replace it";

/// What the licence wants the bundle's recipients to be told.
pub fn glibc_notice(source: Option<&str>) -> String {
    let source = match source {
        Some(url) => format!("Its source is at {url}\nand can"),
        None => "Its source can".to_owned(),
    };
    format!(
        "This program carries the GNU C Library as shared libraries, which are covered by the\n\
         GNU Lesser General Public License, version 2.1 or later.\n\n\
         {source} be had from whoever gave you this program.\n\n\
         You may replace the library, and reverse engineer this program to debug your changes.\n\
         With PYEMBED_GLIBC=host in its environment, the program runs on the glibc that is\n\
         installed on your system, in place of the one that it carries."
    )
}

/// Why the library at `path` is copyleft, if it is known to be.
pub fn of_library(path: &BundlePath) -> Option<String> {
    for (start, why) in LIBRARIES {
        if path.name().starts_with(start.as_bytes()) {
            return Some(why.to_owned());
        }
    }
    None
}

pub fn is_copyleft(license: &str) -> bool {
    match spdx::Expression::parse(license) {
        // Whoever has a choice can take the licence that is not.
        Ok(expression) => !expression.evaluate(|choice| !has_mark(&choice.to_string())),
        Err(_in_words) => has_mark(license),
    }
}

fn has_mark(license: &str) -> bool {
    let words = license
        .to_uppercase()
        .replace(|letter: char| !letter.is_alphabetic(), " ");
    // A mark counts only at the start of a word, since "MPL" is also in "simplified".
    LICENSE_MARKS
        .iter()
        .any(|mark| words.starts_with(mark) || words.contains(&format!(" {mark}")))
}

#[cfg(test)]
mod tests {
    use super::is_copyleft;

    #[test]
    fn copyleft_is_told_by_the_name() {
        for license in [
            "GPL-3.0-only",
            "LGPLv2+",
            "MIT AND MPL-2.0",
            "GNU Affero General Public License v3",
        ] {
            assert!(is_copyleft(license), "{license}");
        }
        for license in ["Simplified BSD", "MIT", "MIT OR LGPL-2.1-or-later"] {
            assert!(!is_copyleft(license), "{license}");
        }
    }
}
