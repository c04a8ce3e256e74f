//! The licence texts of all that a bundle holds, as one document.

use super::component::Component;
use super::host::Carried;
use super::summary::Summary;
use crate::report::Report;

/// Debian's copyright files refer to the long licences here instead of quoting them.
const COMMON_LICENSES: &str = "/usr/share/common-licenses";
/// Licences whose text is the same for every project: the SPDX name, and Debian's file.
const STANDARD_TEXTS: [(&str, &str); 7] = [
    ("Apache-2.0", "Apache-2.0"),
    ("CC0-1.0", "CC0-1.0"),
    ("GPL-2.0", "GPL-2"),
    ("GPL-3.0", "GPL-3"),
    ("LGPL-2.1", "LGPL-2.1"),
    ("LGPL-3.0", "LGPL-3"),
    ("MPL-2.0", "MPL-2.0"),
];

/// Warns of the components whose text the bundle lacks.
pub fn document(summary: &Summary, report: &Report) -> String {
    let name = summary.name.as_deref().unwrap_or("this program");
    let mut document = format!("Third-party software in {name}\n");
    let mut lacking = Vec::new();
    let components = &summary.bill.components;
    for (id, component) in components.iter().enumerate() {
        if is_covered_by_container(component) {
            continue;
        }
        let rule = "=".repeat(79);
        document += &format!("\n{rule}\n{}\n{rule}\n", title(component));
        let mut inside = components
            .iter()
            .filter(|it| it.container == Some(id) && is_covered_by_container(it))
            .peekable();
        if inside.peek().is_some() {
            document += "\nIt contains:\n";
            document.extend(inside.map(|it| format!("  {}\n", title(it))));
        }
        let mut texts = component.texts.clone();
        texts.extend(standard_texts(component));
        for text in &texts {
            document += &format!("\n{}\n", without_control_characters(text.trim_end()));
        }
        if texts.is_empty() {
            document += "\nThe bundle holds no licence text for this part.\n";
            lacking.push(format!("`{}`", component.name));
        }
    }
    if let Some(glibc) = &summary.host.glibc
        && glibc.carried != Carried::Never
    {
        report.note(
            "the bundle carries glibc, whose licence asks you to ship this report with it, to \
             offer glibc's exact source, and not to forbid replacing it",
        );
    }
    if !lacking.is_empty() {
        report.warn(format_args!(
            "the bundle holds no licence text for {}\n\
             hint: add these texts yourself before you distribute it",
            lacking.join(", ")
        ));
    }
    document
}

/// A package's licence files speak for what it vendors.
fn is_covered_by_container(component: &Component) -> bool {
    component.container.is_some() && component.texts.is_empty()
}

fn title(component: &Component) -> String {
    let mut title = component.name.clone();
    if let Some(version) = &component.version {
        title += &format!(" {version}");
    }
    let license = component.license.as_deref().unwrap_or("licence unknown");
    let doubt = if component.optional { ", optional" } else { "" };
    format!("{title} ({license}{doubt})")
}

fn without_control_characters(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

/// This machine's copies of the texts that the component lacks or only refers to.
fn standard_texts(component: &Component) -> Vec<String> {
    let mut texts = Vec::new();
    for (spdx_name, file) in STANDARD_TEXTS {
        let path = format!("{COMMON_LICENSES}/{file}");
        let is_referred_to = component.texts.iter().any(|text| text.contains(&path));
        let is_lacking = component.texts.is_empty() && license_family(component) == Some(spdx_name);
        // Only Debian and its kin have these files. Elsewhere the user is told what is lacking.
        if (is_referred_to || is_lacking)
            && let Ok(text) = fs_err::read_to_string(path)
            && !component.texts.contains(&text)
        {
            texts.push(text);
        }
    }
    texts
}

/// The SPDX name of the first choice, without the ending that says whether later versions apply.
fn license_family(component: &Component) -> Option<&str> {
    let name = component.spdx.first()?.split(" OR ").next()?;
    Some(name.trim_end_matches("-only").trim_end_matches("-or-later"))
}
