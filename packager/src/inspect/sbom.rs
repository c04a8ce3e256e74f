//! A software bill of materials in CycloneDX 1.6. It has no date, so the same bundle gives the same bytes.

use serde_json::{Value, json};

use super::Summary;
use super::components::{Component, Kind};

pub fn cyclonedx(summary: &Summary) -> Value {
    let components: Vec<_> = summary
        .components
        .iter()
        .enumerate()
        .map(describe)
        .collect();
    let references: Vec<_> = components
        .iter()
        .map(|component| &component["bom-ref"])
        .collect();
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {
                "components": [{ "type": "application", "name": "packager", "version": env!("CARGO_PKG_VERSION") }],
            },
            "component": {
                "type": "application",
                "bom-ref": "app",
                "name": summary.name.as_deref().unwrap_or("app"),
                "properties": [{ "name": "packager:bundle-id", "value": summary.id }],
            },
        },
        "components": components,
        "dependencies": [{ "ref": "app", "dependsOn": references }],
    })
}

fn describe((number, component): (usize, &Component)) -> Value {
    let mut value = json!({
        "type": if component.kind == Kind::Interpreter { "platform" } else { "library" },
        // A package may be vendored twice, so its name is not unique.
        "bom-ref": format!("{}-{}", number + 1, component.name),
        "name": component.name,
    });
    // Metadata often gives a licence in words, and `id` or `expression` would have to be valid SPDX.
    let licenses = component
        .license
        .as_ref()
        .map(|name| json!([{ "license": { "name": name } }]));
    let properties = component
        .copyleft
        .as_ref()
        .map(|why| json!([{ "name": "packager:copyleft", "value": why }]));
    let optional = [
        ("version", component.version.as_deref().map(Value::from)),
        ("purl", component.purl.as_deref().map(Value::from)),
        ("licenses", licenses),
        ("properties", properties),
    ];
    for (key, field) in optional {
        if let Some(field) = field {
            value[key] = field;
        }
    }
    value
}
