//! Rewrites what python-build-standalone's `sysconfig` says of the machine that built it.
//!
//! uv does the same when it installs one.

use std::ffi::OsStr;
use std::path::Path;

use pyembed_format::ROOT;

const PREFIX: &str = "/install";
/// The start of a quoted command, and the same with the tool that most hosts have.
const TOOLS: [(&str, &str); 5] = [
    ("\"clang ", "\"cc "),
    ("\"clang\"", "\"cc\""),
    ("\"clang++ ", "\"c++ "),
    ("\"clang++\"", "\"c++\""),
    ("\"/tools/llvm/bin/llvm-ar\"", "\"ar\""),
];

/// Whether this file of a distribution records its configuration. In any other, `/install` is part
/// of prose or a URL.
pub fn is_configuration(path: &Path) -> bool {
    let mut names = path.iter().rev().map(OsStr::to_string_lossy);
    let (Some(name), Some(directory)) = (names.next(), names.next()) else {
        return false;
    };
    name.starts_with("_sysconfigdata_")
        || name.starts_with("_sysconfig_vars_")
        || name == "build-details.json"
        || (directory.starts_with("config-3.") && name == "Makefile")
}

pub fn rewrite(text: &str) -> String {
    let mut rewritten = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(PREFIX) {
        let end = start + PREFIX.len();
        let before = &text[..start];
        let starts_path =
            !before.ends_with(is_in_path) || before.ends_with("-I") || before.ends_with("-L");
        let ends_name = text[end..].starts_with('/') || !text[end..].starts_with(is_in_path);
        if starts_path && ends_name {
            rewritten.extend([&text[copied..start], ROOT]);
            copied = end;
        }
    }
    rewritten.push_str(&text[copied..]);
    for (configured, usual) in TOOLS {
        rewritten = rewritten.replace(configured, usual);
    }
    rewritten
}

fn is_in_path(letter: char) -> bool {
    letter.is_alphanumeric() || "_-./)}".contains(letter)
}

#[cfg(test)]
mod tests {
    use super::rewrite;

    #[test]
    fn only_the_prefix_itself_is_replaced() {
        assert_eq!(
            rewrite(r#""/install" '--prefix=/install' -I/install/include /a:/install/lib"#),
            r#""/__bundle__" '--prefix=/__bundle__' -I/__bundle__/include /a:/__bundle__/lib"#
        );
        let others = "/usr/bin/install -c ./install-sh $(srcdir)/install /installed";
        assert_eq!(rewrite(others), others);
    }

    #[test]
    fn the_compilers_get_their_usual_names() {
        assert_eq!(
            rewrite(r#""clang -pthread", "clang++", "CC=clang""#),
            r#""cc -pthread", "c++", "CC=clang""#
        );
    }
}
