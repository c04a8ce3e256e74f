//! The licence texts of all that a bundle holds, as one document.

use super::Summary;
use super::components::Component;
use crate::report::Report;

/// Debian's copyright files refer to the long licences here instead of quoting them.
const COMMON_LICENSES: &str = "/usr/share/common-licenses";
/// Licences whose text is the same for every project: the SPDX name, and the file in [`COMMON_LICENSES`].
const STANDARD_TEXTS: [(&str, &str); 6] = [
    ("Apache-2.0", "Apache-2.0"),
    ("GPL-2.0", "GPL-2"),
    ("GPL-3.0", "GPL-3"),
    ("LGPL-2.1", "LGPL-2.1"),
    ("LGPL-3.0", "LGPL-3"),
    ("MPL-2.0", "MPL-2.0"),
];

/// Warns of the components whose text the bundle lacks.
pub fn document(summary: &Summary, report: &Report) -> String {
    let mut document = format!(
        "Third-party software in {}\n",
        summary.name.as_deref().unwrap_or("this program")
    );
    let (rule, mut lacking) = ("=".repeat(79), Vec::new());
    for component in &summary.components {
        let version = component
            .version
            .as_ref()
            .map(|version| format!(" {version}"))
            .unwrap_or_default();
        let license = component.license.as_deref().unwrap_or("licence unknown");
        document += &format!(
            "\n{rule}\n{}{version} ({license})\n{rule}\n",
            component.name
        );
        let standard = standard_texts(component);
        for text in component.texts.iter().chain(&standard) {
            let kept = text
                .trim_end()
                .chars()
                .filter(|letter| !letter.is_control() || matches!(letter, '\n' | '\t'));
            document += &format!("\n{}\n", kept.collect::<String>());
        }
        if component.texts.is_empty() && standard.is_empty() {
            document += "\nThe bundle holds no licence text for this part.\n";
            lacking.push(format!("`{}`", component.name));
        }
    }
    if !lacking.is_empty() {
        report.warn(format_args!(
            "the bundle holds no licence text for {}\nhint: add these texts yourself before you distribute it",
            lacking.join(", ")
        ));
    }
    document
}

/// This machine's copies of the texts that the component lacks or only refers to.
fn standard_texts(component: &Component) -> Vec<String> {
    let license = component
        .license
        .as_deref()
        .unwrap_or_default()
        .trim_end_matches("-only")
        .trim_end_matches("-or-later");
    let text = |(name, file): (&str, &str)| {
        let path = format!("{COMMON_LICENSES}/{file}");
        let is_wanted = component.texts.iter().any(|text| text.contains(&path))
            || (component.texts.is_empty() && license == name);
        is_wanted.then(|| fs_err::read_to_string(path).ok())?
    };
    STANDARD_TEXTS.into_iter().filter_map(text).collect()
}
