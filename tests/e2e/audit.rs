//! The bill of materials of a bundle that was really built.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead as _, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{Project, bare, repository, run};

/// Writes version 1.0 of a wheel into a folder of the project. `fields` go on its metadata.
pub fn write_wheel(
    project: &Project,
    folder: &str,
    name: &str,
    fields: &str,
    files: &[(&str, &str)],
) -> PathBuf {
    let metadata = format!("Metadata-Version: 2.4\nName: {name}\nVersion: 1.0\n{fields}");
    let tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n";
    let own = [
        ("INFO/METADATA", &*metadata),
        ("INFO/WHEEL", tags),
        ("INFO/RECORD", ""),
    ];
    let info = format!("{name}-1.0.dist-info");
    let root = project.outside("wheels").join(name);
    for (path, text) in files.iter().chain(&own) {
        project.write(root.join(path.replace("INFO", &info)), text);
    }
    let wheel = project.write(format!("{folder}/{name}-1.0-py3-none-any.whl"), "");
    let zip = "import pathlib, sys, zipfile\n\
        files = [path for path in pathlib.Path().rglob('*') if path.is_file()]\n\
        pathlib.Path(sys.argv[2], 'RECORD').write_text(''.join(f'{path},,\\n' for path in files))\n\
        with zipfile.ZipFile(sys.argv[1], 'w') as wheel:\n    for path in files: wheel.write(path)";
    let mut python = bare(&project.python);
    run(python
        .args(["-c", zip])
        .arg(&wheel)
        .arg(info)
        .current_dir(root))
    .ok();
    wheel
}

/// An index on this machine that serves the project's `index` folder.
struct Index {
    server: Child,
    url: String,
}

impl Index {
    fn serve(project: &Project) -> Self {
        let code = "import http.server as h\n\
            server = h.ThreadingHTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)\n\
            print(server.server_port, flush=True)\nserver.serve_forever()";
        let mut server = Command::new(&project.python);
        server.args(["-c", code]).current_dir(project.path("index"));
        let mut server = server
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next();
        let url = format!("http://127.0.0.1:{}/simple", port.unwrap().unwrap());
        Self { server, url }
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

/// Puts a wheel on the index, under the kind of path that the public index has or under another.
fn publish(
    project: &Project,
    name: &str,
    is_public: bool,
    fields: &str,
    files: &[(&str, &str)],
) -> String {
    let folder = if is_public {
        format!("packages/ab/cd/{}", "e".repeat(60))
    } else {
        "uploads".to_owned()
    };
    let wheel = write_wheel(project, &format!("index/{folder}"), name, fields, files);
    let (file, hash) = (wheel.file_name().unwrap().display(), sha256(&wheel));
    let link = format!("<a href='/{folder}/{file}#sha256={hash}'>{file}</a>");
    project.write(format!("index/simple/{name}/index.html"), link);
    hash
}

fn sha256(path: &Path) -> String {
    run(bare("sha256sum").arg(path)).ok()[..64].to_owned()
}

struct Inspected {
    summary: Value,
    sbom: Value,
    licenses: String,
    said: String,
}

impl Inspected {
    fn of(project: &Project) -> Self {
        let mut inspect = bare(env!("CARGO_BIN_EXE_packager"));
        inspect.current_dir(project.outside(""));
        inspect.args([
            "inspect",
            "out/app",
            "--json",
            "--sbom",
            "sbom",
            "--licenses",
            "licenses",
        ]);
        let finished = run(&mut inspect);
        let read = |name| fs_err::read_to_string(project.outside(name)).unwrap();
        let inspected = Self {
            said: finished.stderr.clone(),
            summary: serde_json::from_str(&finished.ok()).unwrap(),
            sbom: serde_json::from_str(&read("sbom")).unwrap(),
            licenses: read("licenses"),
        };
        inspected.assert_all_is_reached();
        inspected
    }

    fn components(&self) -> impl Iterator<Item = &Value> {
        self.sbom["components"].as_array().unwrap().iter()
    }

    #[track_caller]
    fn component(&self, name: &str) -> &Value {
        let found = self.components().find(|it| it["name"] == name);
        found.unwrap_or_else(|| panic!("no `{name}` in {:#}", self.sbom))
    }

    fn graph(&self) -> HashMap<&str, Vec<&str>> {
        let mut graph = HashMap::new();
        for node in self.sbom["dependencies"].as_array().unwrap() {
            let needed = node["dependsOn"].as_array().unwrap().iter();
            let needed = needed.map(|it| it.as_str().unwrap()).collect();
            assert!(
                graph
                    .insert(node["ref"].as_str().unwrap(), needed)
                    .is_none()
            );
        }
        graph
    }

    fn assert_all_is_reached(&self) {
        let graph = self.graph();
        let (mut pending, mut reached) = (vec!["app"], BTreeSet::new());
        while let Some(reference) = pending.pop() {
            if reached.insert(reference) {
                pending.extend(&graph[reference]);
            }
        }
        assert_eq!(reached.len(), self.components().count() + 1);
    }

    /// The sorted names of what a component, or the `app`, needs.
    fn needs(&self, name: &str) -> Vec<&str> {
        let reference = match name {
            "app" => name,
            _ => self.component(name)["bom-ref"].as_str().unwrap(),
        };
        let needed = self.graph().remove(reference).unwrap().into_iter();
        let mut names: Vec<_> = needed.map(|it| it.split_once('-').unwrap().1).collect();
        names.sort_unstable();
        names
    }

    fn hash(&self, name: &str) -> &str {
        self.component(name)["hashes"][0]["content"]
            .as_str()
            .unwrap()
    }
}

#[test]
fn the_interpreter_and_the_runtime_are_accounted_for() {
    let code =
        "import ensurepip, hashlib, pyexpat, sys\nprint(ensurepip.version(), sys.version_info[1])";
    let project = Project::script("version = '1.4.0'\n[bundle]\nstdlib = 'used'", code);
    let printed = project.build_and_run().ok();
    let (pip, minor) = printed.trim().split_once(' ').unwrap();
    let inspected = Inspected::of(&project);

    let app = &inspected.sbom["metadata"]["component"];
    assert_eq!(
        [&app["version"], &inspected.summary["version"]],
        ["1.4.0"; 2]
    );
    assert_eq!(app["hashes"][0]["content"], sha256(&project.output()));
    let shown = run(bare(env!("CARGO_BIN_EXE_packager"))
        .arg("inspect")
        .arg(project.output()));
    assert!(shown.ok().contains("\nVersion      1.4.0\n"));
    assert_eq!(inspected.needs("app"), ["CPython", "pyembed"]);

    let in_python = inspected.needs("CPython");
    assert!(
        in_python.iter().any(|name| name.contains("expat")),
        "{in_python:?}"
    );
    assert_eq!(in_python.contains(&"hacl-star"), minor != "11");
    // Debian keeps the wheel outside its standard library, and so outside the bundle.
    if !project.python.starts_with("/usr/bin") {
        assert!(in_python.contains(&"pip"));
        assert_eq!(
            inspected.component("pip")["purl"],
            format!("pkg:pypi/pip@{pip}")
        );
        assert!(inspected.needs("pip").contains(&"urllib3"));
    }

    let lock = fs_err::read_to_string(repository().join("Cargo.lock")).unwrap();
    let lock: toml::Table = lock.parse().unwrap();
    let mut locked = lock["package"].as_array().unwrap().iter();
    let pyo3 = locked
        .find(|it| it["name"].as_str() == Some("pyo3"))
        .unwrap();
    let version = pyo3["version"].as_str().unwrap();
    assert_eq!(
        inspected.component("pyo3")["purl"],
        format!("pkg:cargo/pyo3@{version}")
    );
    assert_eq!(Some(inspected.hash("pyo3")), pyo3["checksum"].as_str());
    assert!(inspected.needs("pyo3").contains(&"pyo3-ffi"));
    assert!(inspected.needs("pyembed").contains(&"rust-std"));
    let is_only_for_building = |it: &Value| it["name"] == "cc" || it["name"] == "pyo3-macros";
    assert!(!inspected.components().any(is_only_for_building));
    assert!(inspected.licenses.contains("PyO3 Project and Contributors"));
}

const WEB: &str = "License: BSD\nProvides-Extra: fast\nProvides-Extra: docs\n\
    Requires-Dist: base\nRequires-Dist: speed; extra == 'fast'\n\
    Requires-Dist: house; extra == 'docs'\n\
    Requires-Dist: local; sys_platform == 'win32' or python_version < '3'\n";
const BSD: &str = "Redistribution and use in source and binary forms are permitted, but no name \
    may endorse or promote it. It is provided \"AS IS\" here.";

/// Returns the hashes of `web` and `house`.
fn publish_all(project: &Project) -> [String; 2] {
    let library = project.write("../wheels/speed/speed.libs/libz-0123abcd.so.1.3", "");
    let source = project.write("../empty.c", "");
    run(bare("cc").args(["-shared", "-o"]).arg(library).arg(source)).ok();
    let cyclonedx = json!({
        "bomFormat": "CycloneDX",
        "components": [
            { "name": "speed.core", "version": "1.0", "purl": "pkg:pypi/speed@1.0#core" },
            { "name": "simd", "version": "2", "purl": "pkg:cargo/simd@2", "scope": "optional" },
            { "bom-ref": "a", "name": "fast\u{1b}", "licenses": [{ "expression": "MIT/Zlib" }] },
            { "bom-ref": "b", "name": "simd", "version": "2", "purl": "pkg:cargo/simd@2" },
            { "name": "generator", "scope": "excluded" },
        ],
        "dependencies": [{ "ref": "a", "dependsOn": ["b", "unknown"] }],
    });
    let spdx =
        json!({ "spdxVersion": "SPDX-2.3", "packages": [{ "name": "png", "versionInfo": "3" }] });
    let speed = [
        ("INFO/sboms/rust.json", &*format!("\u{feff}{cyclonedx}")),
        ("INFO/sboms/c.spdx.json", &spdx.to_string()),
        ("INFO/sboms/other.xml", "<bom/>"),
        (
            "speed/_vendor/vendor.txt",
            "six==1.16.0\r\ntiny==2 # with metadata\r\n",
        ),
        (
            "speed/_vendor/tiny-2.dist-info/METADATA",
            "Name: tiny\nVersion: 2\n",
        ),
    ];
    publish(
        project,
        "speed",
        true,
        "License-Expression: MIT OR Apache-2.0\n",
        &speed,
    );
    let classifier =
        "Classifier: License :: OSI Approved :: Mozilla Public License 2.0 (MPL 2.0)\n";
    publish(project, "base", true, classifier, &[]);
    // A local wheel of the same name and version must not pass for this one.
    publish(project, "local", true, "", &[]);
    [
        publish(project, "web", true, WEB, &[("INFO/licenses/LICENSE", BSD)]),
        publish(
            project,
            "house",
            false,
            "License: Ours alone\nRequires-Dist: base\n",
            &[],
        ),
    ]
}

#[test]
#[ignore = "installs from an index of its own"]
fn packages_have_their_origin_hash_licence_and_dependencies() {
    let settings = "requirements-file = 'requirements.txt'\n[bundle]\nstdlib = 'used'";
    let project = Project::script(settings, "");
    let [web, house] = publish_all(&project);
    let local = write_wheel(&project, "wheels", "local", "", &[]);
    let index = Index::serve(&project);
    let requirements =
        "web[fast]\nhouse\n./wheels/local-1.0-py3-none-any.whl\nbase; os_name == 'nt'";
    project.write(
        "requirements.txt",
        format!("--index-url {}\n{requirements}", index.url),
    );
    project.build();
    let inspected = Inspected::of(&project);

    assert_eq!(
        inspected.needs("app"),
        ["CPython", "house", "local", "pyembed", "web"]
    );
    assert_eq!(inspected.needs("web"), ["base", "speed"]);
    assert_eq!(inspected.needs("house"), ["base"]);
    assert_eq!(
        inspected.needs("speed"),
        [r"fast\u{1b}", "libz", "png", "six", "tiny"]
    );
    assert_eq!(inspected.needs(r"fast\u{1b}"), ["simd"]);
    assert_eq!(inspected.component("simd")["scope"], "optional");
    for (name, hash) in [("web", web), ("house", house), ("local", sha256(&local))] {
        assert_eq!(inspected.hash(name), hash, "{name}");
    }
    let library = project.outside("wheels/speed/speed.libs/libz-0123abcd.so.1.3");
    assert_eq!(inspected.hash("libz"), sha256(&library));
    for (name, purl) in [
        ("web", Some("pkg:pypi/web@1.0")),
        ("six", Some("pkg:pypi/six@1.16.0")),
        ("simd", Some("pkg:cargo/simd@2")),
        ("house", None),
        ("local", None),
    ] {
        assert_eq!(inspected.component(name)["purl"].as_str(), purl, "{name}");
    }
    for (name, license) in [
        ("web", json!({ "license": { "id": "BSD-3-Clause" } })),
        ("base", json!({ "license": { "id": "MPL-2.0" } })),
        ("speed", json!({ "expression": "MIT OR Apache-2.0" })),
        ("house", json!({ "license": { "name": "Ours alone" } })),
    ] {
        assert_eq!(
            inspected.component(name)["licenses"],
            json!([license]),
            "{name}"
        );
    }
    assert!(
        inspected.said.contains("sboms/other.xml`"),
        "{}",
        inspected.said
    );
    assert!(!inspected.sbom.to_string().contains("127.0.0.1"));
}

#[test]
#[ignore = "locks and installs from an index of its own"]
fn a_locked_project_is_the_root_of_its_graph() {
    let project = Project::new("", &[("main.py", "")]);
    let [web, _] = publish_all(&project);
    let index = Index::serve(&project);
    let manifest = format!(
        "[project]\nname = 'site'\nversion = '2.1'\nlicense = 'MIT'\nrequires-python = '>=3.11'\n\
        dependencies = ['base']\n\
        optional-dependencies = {{ server = ['web[fast]'], other = ['house'] }}\n\
        [tool.uv]\nindex-url = '{}'\n\
        [tool.packager]\napp = {{ extras = ['server'], sources = [] }}\nbundle.stdlib = 'used'",
        index.url
    );
    project.write("pyproject.toml", manifest);
    let mut lock = Command::new("uv");
    run(lock
        .args(["lock", "--python"])
        .arg(&project.python)
        .current_dir(project.path("")))
    .ok();
    run(&mut project.build_command("pyproject.toml")).ok();
    let inspected = Inspected::of(&project);

    assert_eq!(inspected.summary["version"], "2.1");
    assert_eq!(
        inspected.needs("app"),
        ["CPython", "base", "pyembed", "site", "web"]
    );
    assert_eq!(inspected.needs("web"), ["base", "speed"]);
    assert_eq!(inspected.hash("web"), web);
    assert_eq!(inspected.component("web")["purl"], "pkg:pypi/web@1.0");
    assert_eq!(inspected.component("site")["purl"], Value::Null);
}
