//! A software bill of materials in CycloneDX 1.6.
//!
//! It has no date, so the same bundle gives the same bytes.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::component::{Component, Id, Kind};
use super::summary::Summary;
use crate::python::sha256_of;
use crate::reader::Reader;
use crate::report::Report;
use crate::text::printable;

const APP: &str = "app";

pub fn cyclonedx(summary: &Summary, reader: &Reader, report: &Report) -> Result<Value> {
    let bill = &summary.bill;
    for path in &bill.unread {
        report.warn(format_args!(
            "a package's own bill of materials is not CycloneDX or SPDX in JSON: `{path}`\n\
             hint: what it lists is left out; `packager extract` gives you the file"
        ));
    }
    // A package may be vendored twice, so its name is not unique.
    let reference = |id: Id| format!("{}-{}", id + 1, bill.components[id].name);
    let node = |from: &str, to: &BTreeSet<Id>| {
        let needed: Vec<_> = to.iter().map(|&id| reference(id)).collect();
        json!({ "ref": from, "dependsOn": needed })
    };
    let mut components = Vec::new();
    let mut dependencies = vec![node(APP, &bill.needed_by_app)];
    for (id, component) in bill.components.iter().enumerate() {
        components.push(describe(component, &reference(id), reader)?);
        dependencies.push(node(&reference(id), &component.dependencies));
    }
    let packager = json!({
        "type": "application",
        "name": "packager",
        "version": env!("CARGO_PKG_VERSION"),
    });
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": { "components": [packager] },
            "component": describe_app(summary, reader)?,
        },
        "components": components,
        "dependencies": dependencies,
    }))
}

fn describe_app(summary: &Summary, reader: &Reader) -> Result<Value> {
    let own = summary.bill.own.map(|id| &summary.bill.components[id]);
    Ok(without_nulls(json!({
        "type": "application",
        "bom-ref": APP,
        "name": summary.name.as_deref().unwrap_or(APP),
        "version": summary.version,
        "licenses": own.and_then(licenses),
        "hashes": hashes(&sha256_of(reader.file)?),
        "properties": [{ "name": "packager:bundle-id", "value": summary.id }],
    })))
}

fn describe(component: &Component, reference: &str, reader: &Reader) -> Result<Value> {
    let kind = match component.kind {
        Kind::Interpreter => "platform",
        Kind::Library | Kind::Package => "library",
    };
    let (hashed, sha256) = hash_of(component, reader)?.unzip();
    let mut properties = Vec::new();
    for (name, value) in [
        ("packager:copyleft", json!(component.copyleft)),
        ("packager:origin", json!(component.origin)),
        ("packager:part-of", json!(component.part_of)),
        ("packager:listed-in", json!(component.listed_in)),
        ("packager:hash-of", json!(hashed)),
    ] {
        if !value.is_null() {
            properties.push(json!({ "name": name, "value": value }));
        }
    }
    let files = component.files.iter();
    let files: Vec<_> = files
        .map(|it| json!({ "location": printable(it) }))
        .collect();
    Ok(without_nulls(json!({
        "type": kind,
        "bom-ref": reference,
        "name": component.name,
        "version": component.version,
        "scope": component.optional.then_some("optional"),
        "purl": component.purl,
        "cpe": component.cpe,
        "licenses": licenses(component),
        "externalReferences": component.source.as_deref().map(source_references),
        "hashes": sha256.as_deref().map(hashes),
        "evidence": (!files.is_empty()).then(|| json!({ "occurrences": files })),
        "properties": (!properties.is_empty()).then_some(properties),
    })))
}

/// The name and the SHA-256 of its archive, or else of its first file in the bundle.
fn hash_of(component: &Component, reader: &Reader) -> Result<Option<(String, String)>> {
    if let Some(archive) = &component.archive {
        return Ok(Some((archive.name.clone(), archive.sha256.clone())));
    }
    for path in &component.files {
        if let Some(file) = reader.file_at(path)? {
            return Ok(Some((
                printable(path),
                sha256_of(reader.stream(file.entry)?)?,
            )));
        }
    }
    Ok(None)
}

fn source_references(url: &str) -> Value {
    json!([{ "type": "source-distribution", "url": url }])
}

fn hashes(sha256: &str) -> Value {
    json!([{ "alg": "SHA-256", "content": sha256 }])
}

/// The format takes either one expression, or a list of ids and names.
fn licenses(component: &Component) -> Option<Value> {
    let is_id = |text: &String| spdx::license_id(text).is_some_and(|id| id.name == text);
    match &component.spdx[..] {
        [] => Some(json!([{ "license": { "name": component.license.as_ref()? } }])),
        ids if ids.iter().all(is_id) => Some(
            ids.iter()
                .map(|id| json!({ "license": { "id": id } }))
                .collect(),
        ),
        expressions => Some(json!([{ "expression": expressions.join(" AND ") }])),
    }
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
