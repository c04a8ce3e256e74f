//! Tests of finding, downloading, unpacking and refusing distributions.

use std::collections::BTreeSet;
use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::thread::JoinHandle;

use super::pins::{PINS, Pin};
use super::*;
use crate::process;
use crate::testing::{Tree, assert_fails};

fn obtain(request: &PythonRequest, flag: &OsStr, context: &Context) -> Result<TargetPython> {
    with_usable(request, Some(flag), Target::HOST, context, |bundled, _| {
        Ok(bundled.clone())
    })
}

fn choose(choice: impl AsRef<OsStr>, context: &Context) -> Result<TargetPython> {
    obtain(&PythonRequest::default(), choice.as_ref(), context)
}

fn from_mirror(pin: &Pin, mirror: &str, context: &Context) -> Result<TargetPython> {
    let request = PythonRequest::default();
    let mut search = Search::new(&request, Target::HOST, context);
    Ok(standalone::obtain_pinned(&mut search, pin, Some(mirror))?.bundled)
}

fn requiring(range: &str) -> PythonRequest {
    PythonRequest {
        requires: Some(range.parse().unwrap()),
        ..PythonRequest::default()
    }
}

/// The length of the two empty blocks that end an archive.
const END_OF_TAR: usize = 1024;

/// A tar of `(path, contents)`, where contents that start with `->` make a link.
/// Paths are not checked.
fn tar(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, contents) in entries {
        let mut header = tar::Header::new_ustar();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        let mut data = contents.as_bytes();
        if let Some(target) = contents.strip_prefix("->") {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name(target).unwrap();
            data = &[];
        }
        header.set_size(data.len() as u64);
        header.set_mode(0o755);
        header.set_cksum();
        builder.append(&header, data).unwrap();
    }
    builder.into_inner().unwrap()
}

/// An archive in the `install_only` layout that leads to `python`, and a pin for it.
fn install_only(python: &TargetPython) -> (Vec<u8>, Pin) {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder
        .write_all(&tar(&[(
            "python/bin/python3",
            &format!("->{}", python.executable.display()),
        )]))
        .unwrap();
    let bytes = encoder.finish().unwrap();
    let sha256 = archive::hash(&bytes[..]).unwrap().leak();
    (
        bytes,
        Pin {
            minor: 13,
            patch: 999,
            free_threaded: false,
            sha256: vec![&*sha256; Target::ALL.len()].leak(),
        },
    )
}

/// Answers one request for each `(status, bytes to send)`, and returns the request lines.
fn serve(body: Vec<u8>, answers: Vec<(u16, usize)>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |(status, length): (u16, usize)| {
        let (mut stream, _) = listener.accept().unwrap();
        let request: Vec<_> = BufReader::new(&stream)
            .lines()
            .map(Result::unwrap)
            .take_while(|it| !it.is_empty())
            .collect();
        let head = format!(
            "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        stream
            .write_all(&[head.as_bytes(), &body[..length.min(body.len())]].concat())
            .unwrap();
        request[0].clone()
    };
    (
        url,
        std::thread::spawn(move || answers.into_iter().map(answer).collect()),
    )
}

#[test]
fn a_download_is_retried_and_then_cached() {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let python = choose("python3", &context).unwrap();
    let (bytes, pin) = install_only(&python);
    let (mirror, server) = serve(bytes, vec![(200, 10), (503, 0), (200, usize::MAX)]);
    let obtain = || from_mirror(&pin, &mirror, &context).unwrap();
    assert_eq!(obtain().executable, python.executable);
    let target = Target::HOST;
    let name = format!("cpython-3.13.999%2B20261026-{target}-install_only_stripped.tar.gz");
    assert_eq!(
        server.join().unwrap(),
        vec![format!("GET /20261026/{name} HTTP/1.1"); 3]
    );
    assert_eq!(obtain().executable, python.executable);
}

#[test]
fn a_wrong_hash_is_an_error_and_no_reason_to_fall_back() {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let (_, pin) = install_only(&choose("python3", &context).unwrap());
    let (mirror, _server) = serve(b"a captive portal".to_vec(), vec![(200, usize::MAX)]);
    assert_fails(from_mirror(&pin, &mirror, &context), "wrong SHA-256");
    assert_eq!(archive::cached(pin.sha256[0], &context).unwrap(), None);
}

#[test]
fn offline_allows_only_a_file_mirror() {
    let tree = Tree::new(&[]);
    let context = Context {
        offline: true,
        ..tree.context()
    };
    let python = choose("python3", &context).unwrap();
    let (bytes, pin) = install_only(&python);
    assert_fails(
        archive::from_url("http://user:secret@127.0.0.1:1/p", pin.sha256[0], &context),
        "`http://127.0.0.1:1/p` (`--offline`",
    );
    tree.write(
        &pin.url(Target::HOST, Some("mirror")).replace("%2B", "+"),
        bytes,
    );
    let mirror = crate::config::file_url(&tree.path("mirror"));
    let found = from_mirror(&pin, &mirror, &context).unwrap();
    assert_eq!(found.executable, python.executable);
    assert!(archive::cached(pin.sha256[0], &context).unwrap().is_some());
}

#[test]
fn a_full_archive_brings_its_description() {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let base = choose("python3", &context).unwrap();
    let libraries = base.facts.stdlib.parent().unwrap();
    let lib = format!(
        "python/install/{}",
        libraries.file_name().unwrap().display()
    );
    let mut bytes = tar(&[
        ("python/PYTHON.json", "{}"),
        (&lib, &format!("->{}", libraries.display())),
    ]);
    // The interpreter must be a copy, since a link would lead back to its own prefix.
    bytes.truncate(bytes.len() - END_OF_TAR);
    let mut builder = tar::Builder::new(bytes);
    builder
        .append_path_with_name(&base.executable, "python/install/bin/python3")
        .unwrap();
    let bytes = builder.into_inner().unwrap();
    let path = tree.write("full.tar.zst", zstd::encode_all(&bytes[..], 1).unwrap());
    let directory = archive::from_file(&path, None, &context).unwrap();
    // A child that another test is starting may briefly keep the new file open for writing.
    let found = (0..20).find_map(|_| choose(&path, &context).ok()).unwrap();
    assert_eq!(
        found.python_json,
        Some(directory.join("python/PYTHON.json"))
    );
    assert_eq!(found.prefix, directory.join("python/install"));
}

#[test]
fn an_archive_cannot_write_outside_its_directory() {
    let (tree, outside) = (Tree::new(&[]), Tree::new(&[]));
    let (absolute, link) = (
        format!("{}/file", outside.root.display()),
        format!("->{}", outside.root.display()),
    );
    for entries in [
        &[("../file", "x")][..],
        &[(&absolute, "x")],
        &[("link", &link), ("link/file", "x")],
    ] {
        assert_fails(
            choose(tree.write("python.tar", tar(entries)), &tree.context()),
            "outside",
        );
    }
    assert!(!outside.path("file").exists());
}

#[test]
fn a_virtual_environment_leads_to_its_base() {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let base = choose("python3", &context).unwrap();
    assert!(Target::of_file(&base.executable).is_some());
    let mut command = process::command(&base.executable);
    assert!(
        process::run(
            command
                .args(["-mvenv", "--without-pip", "--copies"])
                .arg(tree.path("venv"))
        )
        .unwrap()
        .succeeded
    );
    let found = choose(tree.path("venv"), &context).unwrap();
    assert_eq!((found.prefix, found.version), (base.prefix, base.version));
    assert!(!found.executable.starts_with(&tree.root));
}

#[test]
fn unsuitable_interpreters_are_refused_with_the_reason() {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let elf =
        |machine: u8, rest: &[u8]| [b"\x7fELF", &[0; 14][..], &[machine], &[0; 45], rest].concat();
    let [host, foreign] = [Target::HOST, Target::foreign()].map(|it| it.machine().number() as u8);
    assert_fails(
        choose(tree.write("foreign", elf(foreign, b"")), &context),
        &format!("build with `--target {}`", Target::foreign()),
    );
    assert_fails(
        choose(tree.write("risc-v", elf(243, b"")), &context),
        "a CPU other than",
    );
    assert_fails(
        choose(
            tree.write("musl", elf(host, b"/lib/ld-musl-x86_64.so.1")),
            &context,
        ),
        "built for musl",
    );
    assert_fails(choose("3.13t", &context), "free-threaded");
    assert_fails(
        choose(tree.write("cut.tar.gz", b"\x1f\x8b\x08"), &context),
        "cannot unpack",
    );
    assert_fails(
        obtain(&requiring("<3"), "python3".as_ref(), &context),
        "does not fit",
    );
    let text = tree.write("notes", "");
    fs_err::set_permissions(&text, std::fs::Permissions::from_mode(0o644)).unwrap();
    assert_fails(choose(text, &context), "cannot run");
}

#[test]
fn requires_python_steers_the_version() {
    for (range, minor) in [
        (">=3.8", 13),
        (">=3.14", 14),
        ("<3.13", 12),
        ("==3.11.*", 11),
        ("==3.12.3", 12),
    ] {
        assert_eq!(
            preferred_minor(&requiring(range)).unwrap(),
            minor,
            "{range}"
        );
    }
    assert_fails(preferred_minor(&requiring("<3.11")), "no supported CPython");
    assert_eq!(
        fallback::conda_packages(&requiring("==3.12.3"), 12),
        ["python=3.12.3"]
    );
    let embedding = PythonRequest {
        static_library: true,
        ..PythonRequest::default()
    };
    assert_eq!(
        fallback::conda_packages(&embedding, 13),
        ["python=3.13", "libpython-static"]
    );
}

#[test]
fn free_threading_steers_the_version_and_the_packages() {
    let request = PythonRequest {
        free_threaded: true,
        ..PythonRequest::default()
    };
    assert_eq!(preferred_minor(&request).unwrap(), 14);
    assert_eq!(
        fallback::conda_packages(&request, 15),
        ["python=3.15", "python_abi=3.15=*_cp315t"]
    );
    let too_old = PythonRequest {
        free_threaded: true,
        ..requiring("<3.14")
    };
    assert_fails(preferred_minor(&too_old), "from 3.14 to 3.15");
}

#[test]
fn each_archive_has_its_own_name_and_hash() {
    let mut names = BTreeSet::new();
    let mut hashes = BTreeSet::new();
    for pin in &PINS {
        for target in Target::ALL {
            if pin.free_threaded && !target.has_free_threading() {
                continue;
            }
            assert!(names.insert(pin.url(target, Some("m"))));
            assert!(hashes.insert(pin.sha256(target)));
        }
    }
    assert!(names.contains(
        "m/20261026/cpython-3.14.10%2B20261026-aarch64-unknown-linux-gnu-freethreaded-\
         install_only_stripped.tar.gz"
    ));
}

#[test]
fn the_manual_and_the_workflow_list_the_pins() {
    let manual = include_str!("../../../docs/distributions.md");
    assert!(manual.contains(pins::RELEASE));
    for Pin { minor, patch, .. } in PINS {
        let version = format!("3.{minor}.{patch}");
        assert!(
            manual.contains(&version)
                && include_str!("../../../.github/workflows/ci.yml").contains(&version)
        );
    }
}
