//! A made-up distribution, packages and app on the disk.
//!
//! A `.py` file here holds its imports as the compiler would report them: `!eager ?later`.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use pyembed_format::{Bundle, Entry, Settings};

use crate::bundle::collect::collect;
use crate::bundle::compile::pretend;
use crate::bundle::job::Job;
use crate::bundle::link::{Launch, link};
use crate::bundle::objects::Objects;
use crate::bundle::pack::pack;
use crate::bundle::select::select;
use crate::config::python::PythonVersion;
use crate::install::Packages;
use crate::interpreter::{Facts, Release, TargetPython};
use crate::target::Target;
use crate::testing::Tree;

pub struct Fixture {
    pub disk: Tree,
    pub launch: Launch,
}

/// Spells out the directories that tests abbreviate, as they are in the bundle.
fn expand(path: &str) -> String {
    path.replace("SITE", "STD/site-packages")
        .replace("STD", "lib/python3.13")
}

impl Fixture {
    /// The distribution is in `python/`, the packages in `installed/`, and the app in `app/`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let disk = Tree::new(&[("app/main.py", ""), ("python/lib/python3.13/os.py", "")]);
        for (path, text) in files {
            disk.write(&expand(path), text);
        }
        Self {
            disk,
            launch: Launch::Embedded,
        }
    }

    /// Compiles a shared library at `path` that needs the libraries at `needs`.
    pub fn library(&self, path: &str, needs: &[&str]) {
        let source = self
            .disk
            .write("library.c", format!("char name[] = \"{path}\";"));
        let output = self.disk.write(&expand(path), "");
        let name = Path::new(path).file_name().unwrap().display();
        let status = Command::new("cc")
            .args(["-shared", "-nostdlib", "-Wl,--no-as-needed"])
            .arg(format!("-Wl,-soname,{name},-rpath,$ORIGIN/../libs"))
            .arg(source)
            .args(needs.iter().map(|path| self.disk.path(&expand(path))))
            .arg("-o")
            .arg(output)
            .status();
        assert!(status.unwrap().success());
    }

    /// Builds `main.py`, with these further lines in `app.toml`.
    pub fn build(&self, settings: &str) -> Built {
        self.try_build(&format!("script = 'main.py'\n{settings}"))
            .unwrap()
    }

    pub fn try_build(&self, settings: &str) -> Result<Built> {
        let configuration = format!("[app]\nname = 'app'\nsources = ['.']\n{settings}");
        self.disk.write("app/app.toml", configuration);
        let app = self.disk.load("app/app.toml")?;
        let context = self.disk.context();
        let distribution = self.distribution();
        let release = Release {
            cache_tag: "tag".to_owned(),
            bytecode_magic: Vec::new(),
            site_builtins: "[]".to_owned(),
        };
        let packages = Packages {
            prefix: self.disk.path("installed"),
            site_packages: self.disk.path(&expand("installed/SITE")),
            scripts: self.disk.path("installed/bin"),
        };
        let job = Job::new(&app, &distribution, &release, &context.report);
        let objects = Objects::open(&context.cache)?;

        let installer = Path::new("/installer/python3.13");
        let collected = collect(&job, Some(&packages), installer, &|_, _, _| Ok(Vec::new()))?;
        let compiled = pretend(&job, &collected);
        let selected = select(&job, &collected, &compiled)?;
        let linked = link(&job, &selected.tree, Some(&packages), self.launch, &objects)?;
        let mut bytes = Vec::new();
        pack(&job, &collected, &selected, &linked, &objects)?.write_to(&mut bytes)?;
        // An entry borrows its bundle, which borrows its bytes, so they are never freed.
        Ok(Built(Bundle::open(bytes.leak())?))
    }

    fn distribution(&self) -> TargetPython {
        let prefix = self.disk.path("python");
        TargetPython {
            target: Target::HOST,
            executable: prefix.join("bin/python3.13"),
            version: PythonVersion {
                major: 3,
                minor: 13,
                patch: 0,
            },
            free_threaded: false,
            python_json: None,
            facts: Facts {
                parts: Vec::new(),
                stdlib: prefix.join(expand("STD")),
                extension_suffixes: vec![".so".to_owned()],
                builtin_modules: vec!["time".to_owned()],
                configured_prefix: prefix.clone(),
                packages: expand("SITE"),
                scripts: "bin".to_owned(),
                config_directory: String::new(),
                header_directory: "python3.13".to_owned(),
                multiarch: "some-cpu".to_owned(),
                wheels: None,
                link_options: String::new(),
                is_standalone: false,
                library_versions: Default::default(),
                ca_file: Some(prefix.join("ssl/cert.pem")),
                time_zones: Some(self.disk.path("system/zoneinfo")),
                tcl_library: None,
            },
            prefix,
        }
    }
}

pub struct Built(Bundle<'static>);

impl std::fmt::Debug for Built {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.settings().fmt(formatter)
    }
}

impl Built {
    pub fn settings(&self) -> &Settings<'_> {
        self.0.settings()
    }

    pub fn entry(&self, path: &str) -> Option<Entry<'_>> {
        self.0.get(expand(path)).unwrap()
    }

    /// The contents of a file that is stored raw.
    #[track_caller]
    pub fn raw(&self, path: &str) -> &[u8] {
        self.entry(path).unwrap().raw().unwrap()
    }

    #[track_caller]
    pub fn offset(&self, path: &str) -> u64 {
        self.entry(path).unwrap().offset()
    }

    #[track_caller]
    pub fn assert_has(&self, paths: &[&str]) {
        for path in paths {
            assert!(self.entry(path).is_some(), "`{path}` is missing");
        }
    }

    #[track_caller]
    pub fn assert_lacks(&self, paths: &[&str]) {
        for path in paths {
            assert!(self.entry(path).is_none(), "`{path}` is there");
        }
    }
}
