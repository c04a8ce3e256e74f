//! The licence texts of all that a bundle holds, as one document.

use super::Summary;
use crate::report::Report;

/// Warns of the components whose text the bundle lacks.
pub fn document(summary: &Summary, report: &Report) -> String {
    let mut document = format!("Third-party software in {}\n", summary.name.as_deref().unwrap_or("this program"));
    let (rule, mut lacking) = ("=".repeat(79), Vec::new());
    for component in &summary.components {
        let version = component.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        let license = component.license.as_deref().unwrap_or("licence unknown");
        document += &format!("\n{rule}\n{}{version} ({license})\n{rule}\n", component.name);
        for text in &component.texts {
            let kept = text.trim_end().chars().filter(|letter| !letter.is_control() || matches!(letter, '\n' | '\t'));
            document += &format!("\n{}\n", kept.collect::<String>());
        }
        if component.texts.is_empty() {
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
