//! Finds the SPDX id of a licence that is given in words, or only as a text.
//!
//! It never guesses: `BSD` alone could be any of several, and gets no id unless a text settles it.

use std::collections::HashMap;
use std::sync::LazyLock;

use spdx::identifiers::LICENSES;
use spdx::{Expression, ParseMode, flags};

use super::metadata::Metadata;

/// Words that do not tell one licence from another.
const FILLERS: [&str; 8] = [
    "gnu", "licence", "license", "only", "software", "the", "v", "version",
];
/// Names in common use that are neither an id nor SPDX's own name.
const ALIASES: [(&str, &str); 8] = [
    ("Expat", "MIT"),
    ("New BSD", "BSD-3-Clause"),
    ("Modified BSD", "BSD-3-Clause"),
    ("Revised BSD", "BSD-3-Clause"),
    ("Simplified BSD", "BSD-2-Clause"),
    ("PSF", "PSF-2.0"),
    ("Python Software Foundation", "PSF-2.0"),
    ("CC0", "CC0-1.0"),
];
/// A text's own licence starts within this many words. What follows may be that of a vendored part.
const OPENING_WORDS: usize = 120;

static BY_KEY: LazyLock<HashMap<Vec<String>, &str>> = LazyLock::new(|| {
    let mut by_key = HashMap::new();
    for license in LICENSES
        .iter()
        .filter(|it| it.flags & flags::IS_DEPRECATED == 0)
    {
        by_key.entry(key(license.full_name)).or_insert(license.name);
        by_key.insert(key(license.name), license.name);
    }
    by_key.extend(ALIASES.map(|(name, id)| (key(name), id)));
    // People write this for 2.1 far more often than for 2.0.
    by_key.remove(&key("LGPLv2"));
    by_key.remove(&key("LGPLv2+"));
    by_key
});

/// One expression, or else an id for each classifier, since those do not say how they combine.
pub fn of_package(metadata: &Metadata, texts: &[String]) -> Vec<String> {
    if let Some(id) = identify(metadata.license.as_deref(), texts) {
        return vec![id];
    }
    let classified = metadata.classified_licenses.iter().map(|name| {
        // As in `Mozilla Public License 2.0 (MPL 2.0)`.
        let mut spellings = name.split(['(', ')']).filter(|it| !it.is_empty());
        spellings.find_map(|it| identify(Some(it), texts))
    });
    classified.collect::<Option<_>>().unwrap_or_default()
}

/// The SPDX expression for a stated licence, or for the texts if none is stated.
pub fn identify(stated: Option<&str>, texts: &[String]) -> Option<String> {
    let mut in_texts = texts.iter().filter_map(|text| of_text(text));
    let Some(stated) = stated else {
        let first = in_texts.next()?;
        return in_texts.all(|it| it == first).then(|| first.to_owned());
    };
    if let Some(expression) = as_expression(stated) {
        return Some(expression);
    }
    let words = key(stated);
    let id = BY_KEY.get(&words).copied().or_else(|| match &words[..] {
        [family] => in_texts.find(|id| key(id).contains(family)),
        _ => None,
    });
    id.map(str::to_owned)
}

fn as_expression(stated: &str) -> Option<String> {
    let mode = ParseMode {
        allow_imprecise_license_names: false,
        ..ParseMode::LAX
    };
    // A failure means only that the licence is given in words.
    Expression::parse_mode(stated, mode).ok()?;
    let canonical = Expression::canonicalize(stated).ok()?;
    Some(canonical.unwrap_or(stated.to_owned()))
}

/// The same for `Apache License, Version 2.0` and `apache2`.
fn key(name: &str) -> Vec<String> {
    let name = name
        .to_lowercase()
        .replace("gplv", "gpl ")
        .replace('+', " or later");
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if previous.is_alphabetic() && character.is_numeric() {
            spaced.push(' ');
        }
        spaced.push(character);
        previous = character;
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric() && c != '.');
    let words = words.map(|word| word.trim_matches('.').trim_end_matches(".0"));
    let mut words: Vec<_> = words
        .filter(|it| !it.is_empty() && !FILLERS.contains(it))
        .collect();
    words.sort_unstable();
    words.into_iter().map(str::to_owned).collect()
}

/// Recognises the licences that metadata commonly leaves vague.
fn of_text(text: &str) -> Option<&'static str> {
    let lowercase = text.to_lowercase();
    let words = lowercase.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|it| !it.is_empty()).collect();
    let opening = words[..words.len().min(OPENING_WORDS)].join(" ");
    if opening.contains("redistribution and use in source and binary forms") {
        let text = words.join(" ");
        let (conditions, _) = text.split_once(" as is ")?;
        if conditions.contains("advertising materials") {
            Some("BSD-4-Clause")
        } else if conditions.contains("endorse or promote") {
            Some("BSD-3-Clause")
        } else {
            conditions
                .contains("in binary form must")
                .then_some("BSD-2-Clause")
        }
    } else if opening.contains("permission is hereby granted free of charge to any person") {
        let has_condition = words
            .join(" ")
            .contains("notice shall be included in all copies");
        has_condition.then_some("MIT")
    } else {
        opening
            .contains("apache license version 2 0")
            .then_some("Apache-2.0")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BSD: &str = "Redistribution and use in source and binary forms are permitted.\n\
        Redistributions in binary form must say so. EXTRA It is provided \"AS IS\" here.";

    #[test]
    fn a_name_gets_an_id_only_if_it_can_mean_no_other() {
        for (stated, expected) in [
            ("MIT/Apache-2.0", Some("MIT OR Apache-2.0")),
            ("GPL-3.0+", Some("GPL-3.0-or-later")),
            ("GPLv3+", Some("GPL-3.0-or-later")),
            ("GNU General Public License v2", Some("GPL-2.0-only")),
            ("Apache License, Version 2.0", Some("Apache-2.0")),
            ("The MIT License", Some("MIT")),
            ("3-Clause BSD License", Some("BSD-3-Clause")),
            ("BSD", None),
            ("GPL", None),
            ("LGPLv2", None),
            ("Apache Software License", None),
            ("MIT, but not for resale", None),
        ] {
            assert_eq!(identify(Some(stated), &[]).as_deref(), expected, "{stated}");
        }
    }

    #[test]
    fn the_first_licence_in_a_text_settles_a_vague_name() {
        let two = BSD.replace("EXTRA", "");
        let three = BSD.replace("EXTRA", "No name may endorse or promote it.");
        let id = |stated, text: String| identify(stated, &[text]);
        assert_eq!(id(Some("BSD"), three.clone()).unwrap(), "BSD-3-Clause");
        assert_eq!(id(None, two + &three).unwrap(), "BSD-2-Clause");
        assert_eq!(id(Some("Proprietary"), three), None);
    }
}
