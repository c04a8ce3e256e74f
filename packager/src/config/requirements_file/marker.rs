//! Finds the comparisons in a marker on which uv and pip can disagree. uv evaluates markers here, and says nothing.

use pep440_rs::Version;

const VERSION_VARIABLES: [&str; 3] = [
    "python_version",
    "python_full_version",
    "implementation_version",
];
const OPERATOR_CHARACTERS: [char; 5] = ['<', '>', '=', '!', '~'];

/// uv takes a comparison that it cannot make for true, and orders all but Python's versions as text.
pub fn is_doubtful(marker: &str) -> bool {
    // Every other part is a literal.
    let parts: Vec<_> = marker.split(['"', '\'']).collect();
    (1..parts.len().saturating_sub(1)).step_by(2).any(|at| {
        let before = last_clause(parts[at - 1]);
        match before.trim() {
            "" => is_doubtful_comparison(first_clause(parts[at + 1]), parts[at], true),
            _ => is_doubtful_comparison(before, parts[at], false),
        }
    })
}

fn last_clause(text: &str) -> &str {
    ["(", "and ", "or "]
        .iter()
        .fold(text, |text, mark| text.rsplit(mark).next().unwrap_or(text))
}

fn first_clause(text: &str) -> &str {
    [")", " and", " or"]
        .iter()
        .fold(text, |text, mark| text.split(mark).next().unwrap_or(text))
}

/// `clause` is the variable and the operator.
fn is_doubtful_comparison(clause: &str, literal: &str, is_literal_first: bool) -> bool {
    let is_version = |text: &str| text.trim_end_matches(".*").parse::<Version>().is_ok();
    if !VERSION_VARIABLES
        .iter()
        .any(|variable| clause.contains(variable))
    {
        let compares_literals = clause.trim().trim_matches(OPERATOR_CHARACTERS).is_empty();
        compares_literals || clause.contains(['<', '>', '~'])
    } else if clause.contains(OPERATOR_CHARACTERS) {
        !is_version(literal)
    } else {
        is_literal_first || !literal.split_whitespace().all(is_version)
    }
}

#[cfg(test)]
mod tests {
    use super::is_doubtful;

    #[test]
    fn only_unusual_comparisons_are_doubtful() {
        for marker in [
            "python_version<'3.12' and (os_name == \"nt\" or 'linux' in sys_platform)",
            "python_full_version == '3.12.*' or '3.9' <= python_version",
            "python_version not in '3.8 3.9' and platform_machine!='arm64'",
        ] {
            assert!(!is_doubtful(marker), "{marker}");
        }
        for marker in [
            "os_name == 'posix' and platform_release >= '20'",
            "python_version >= '3.x'",
            "('2.' in python_version)",
            "python_version in '2.6, 2.7'",
            "'a' == 'b'",
        ] {
            assert!(is_doubtful(marker), "{marker}");
        }
    }
}
