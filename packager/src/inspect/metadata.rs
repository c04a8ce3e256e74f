//! What an installed package's `METADATA` says of its name, its licence and its dependencies.

use mailparse::{MailHeader, MailHeaderMap as _, MailParseError};

/// A longer value of `License` is the licence's text.
const LONGEST_LICENSE_NAME: usize = 80;

pub struct Metadata {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The licence's name.
    pub license: Option<String>,
    /// The whole licence, where `License` holds that instead of a name.
    pub license_text: Option<String>,
    pub license_files: Vec<String>,
    /// The licences that its classifiers name.
    pub classified_licenses: Vec<String>,
    pub requirements: Vec<String>,
    /// Whether it has the classifier that keeps a package off the public index.
    pub is_private: bool,
}

impl Metadata {
    pub fn parse(text: &str) -> Result<Self, MailParseError> {
        let (headers, _) = mailparse::parse_headers(text.as_bytes())?;
        let first = |key| headers.get_first_header(key).map(value);
        let classifiers = all(&headers, "Classifier");
        let mut metadata = Self {
            name: first("Name"),
            version: first("Version"),
            license: first("License-Expression"),
            license_text: None,
            license_files: all(&headers, "License-File"),
            classified_licenses: classified_licenses(&classifiers),
            requirements: all(&headers, "Requires-Dist"),
            is_private: classifiers.iter().any(|it| it.starts_with("Private ::")),
        };
        match first("License") {
            None => {}
            Some(stated) if stated.is_empty() || stated == "UNKNOWN" => {}
            Some(stated) if stated.len() > LONGEST_LICENSE_NAME || stated.contains('\n') => {
                metadata.license_text = Some(stated);
            }
            Some(stated) => metadata.license = metadata.license.or(Some(stated)),
        }
        if metadata.license.is_none() && !metadata.classified_licenses.is_empty() {
            metadata.license = Some(metadata.classified_licenses.join(", "));
        }
        Ok(metadata)
    }
}

/// A field's value with its line ends, which mailparse's own unfolding would drop.
fn value(header: &MailHeader) -> String {
    let raw = String::from_utf8_lossy(header.get_value_raw());
    let lines: Vec<_> = raw.trim_end().lines().map(str::trim_start).collect();
    lines.join("\n")
}

fn all(headers: &[MailHeader], key: &str) -> Vec<String> {
    let found = headers.get_all_headers(key);
    found.into_iter().map(value).collect()
}

/// The last part of each classifier such as `License :: OSI Approved :: MIT License`.
fn classified_licenses(classifiers: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for classifier in classifiers {
        if classifier.starts_with("License ::")
            && let Some((_, name)) = classifier.rsplit_once(" :: ")
        {
            names.push(name.to_owned());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::Metadata;

    const CLASSIFIER: &str = "Classifier: License :: OSI Approved :: BSD License\n";

    #[test]
    fn an_expression_beats_a_name_which_beats_a_classifier() {
        for (fields, expected) in [
            ("License: BSD\nLicense-Expression: 0BSD\n", "0BSD"),
            ("license: BSD \r\n", "BSD"),
            ("License: UNKNOWN\n", "BSD License"),
            ("License:\n", "BSD License"),
        ] {
            let metadata = Metadata::parse(&format!("{fields}{CLASSIFIER}")).unwrap();
            assert_eq!(metadata.license.unwrap(), expected);
        }
    }

    #[test]
    fn a_whole_licence_keeps_its_lines_and_the_description_is_no_field() {
        let text = "Name: a\nLicense: One\n        \n        Two\n\nVersion: 1\n";
        let metadata = Metadata::parse(text).unwrap();
        assert_eq!(metadata.license_text.unwrap(), "One\n\nTwo");
        assert_eq!((metadata.license, metadata.version), (None, None));
    }
}
