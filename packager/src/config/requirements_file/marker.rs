//! Finds the comparisons in a marker on which uv and pip can disagree.
//!
//! It is uv that evaluates markers here, and it says nothing of these.

use pep440_rs::Version;

const VERSION_VARIABLES: [&str; 3] = [
    "python_version",
    "python_full_version",
    "implementation_version",
];
const OPERATOR_CHARACTERS: [char; 5] = ['<', '>', '=', '!', '~'];

/// uv takes a comparison that it cannot make for true, and orders all but Python's versions as
/// text.
pub fn is_doubtful(marker: &str) -> bool {
    // Every other part is a literal.
    let parts: Vec<_> = marker.split(['"', '\'']).collect();
    for around in parts.windows(3).step_by(2) {
        if Comparison::around(around[0], around[1], around[2]).is_doubtful() {
            return true;
        }
    }
    false
}

struct Comparison<'a> {
    /// The variable and the operator.
    clause: &'a str,
    literal: &'a str,
    is_literal_first: bool,
}

impl<'a> Comparison<'a> {
    /// The comparison that `literal` is part of, given the text on both its sides.
    fn around(mut before: &'a str, literal: &'a str, mut after: &'a str) -> Self {
        for start in ["(", "and ", "or "] {
            if let Some((_, clause)) = before.rsplit_once(start) {
                before = clause;
            }
        }
        for end in [")", " and", " or"] {
            if let Some((clause, _)) = after.split_once(end) {
                after = clause;
            }
        }
        let is_literal_first = before.trim().is_empty();
        Self {
            clause: if is_literal_first { after } else { before },
            literal,
            is_literal_first,
        }
    }

    fn is_doubtful(&self) -> bool {
        let clause = self.clause.trim();
        let is_of_version = VERSION_VARIABLES.iter().any(|name| clause.contains(name));
        if !is_of_version {
            let compares_literals = clause.trim_matches(OPERATOR_CHARACTERS).is_empty();
            compares_literals || clause.contains(['<', '>', '~'])
        } else if clause.contains(OPERATOR_CHARACTERS) {
            !is_version(self.literal)
        } else {
            // The operator is `in` or `not in`.
            self.is_literal_first || !self.literal.split_whitespace().all(is_version)
        }
    }
}

fn is_version(text: &str) -> bool {
    text.trim_end_matches(".*").parse::<Version>().is_ok()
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
