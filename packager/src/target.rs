//! The platform that a bundle is built for. Every question about it is answered here.

use std::fmt;
use std::path::{Path, PathBuf};

use object::pe::IMAGE_FILE_MACHINE_AMD64;
use pyembed_format::elf::{FileHeader, Machine};
use serde::{Deserialize, Serialize};
use zerocopy::FromBytes as _;

use crate::sniff;

/// What the manylinux policies let a wheel expect of its host, beyond glibc.
const MANYLINUX_LIBRARIES: [&str; 14] = [
    "libgcc_s.so.1",
    "libstdc++.so.6",
    "libatomic.so.1",
    "libz.so.1",
    "libexpat.so.1",
    "libX11.so.6",
    "libXext.so.6",
    "libXrender.so.1",
    "libICE.so.6",
    "libSM.so.6",
    "libGL.so.1",
    "libgobject-2.0.so.0",
    "libgthread-2.0.so.0",
    "libglib-2.0.so.0",
];
/// The minor versions of glibc 2 that uv's `--python-platform` knows.
const MANYLINUX_MINORS: [u32; 12] = [17, 28, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    os: Os,
    cpu: Cpu,
}

/// Each has a folder in `platform/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Os {
    /// With glibc.
    Linux,
    Windows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Cpu {
    X86_64,
    Aarch64,
}

impl Cpu {
    fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }
}

impl Target {
    pub const X86_64_LINUX: Self = Self {
        os: Os::Linux,
        cpu: Cpu::X86_64,
    };
    pub const AARCH64_LINUX: Self = Self {
        cpu: Cpu::Aarch64,
        ..Self::X86_64_LINUX
    };
    pub const X86_64_WINDOWS: Self = Self {
        os: Os::Windows,
        ..Self::X86_64_LINUX
    };
    pub const ALL: [Self; 3] = [
        Self::X86_64_LINUX,
        Self::AARCH64_LINUX,
        Self::X86_64_WINDOWS,
    ];

    /// The build machine.
    pub const HOST: Self = if cfg!(windows) {
        Self::X86_64_WINDOWS
    } else if cfg!(target_arch = "aarch64") {
        Self::AARCH64_LINUX
    } else {
        Self::X86_64_LINUX
    };

    /// Some target other than the build machine.
    #[cfg(test)]
    pub fn foreign() -> Self {
        let mut others = Self::ALL.into_iter().filter(|it| !it.is_build_machine());
        others.next().unwrap()
    }

    /// The target that Rust calls `triple`, if it is supported.
    pub fn from_triple(triple: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|target| target.triple() == triple)
    }

    /// Its name, as Rust and python-build-standalone spell it.
    pub fn triple(self) -> &'static str {
        match (self.os, self.cpu) {
            (Os::Linux, Cpu::X86_64) => "x86_64-unknown-linux-gnu",
            (Os::Linux, Cpu::Aarch64) => "aarch64-unknown-linux-gnu",
            (Os::Windows, _) => "x86_64-pc-windows-msvc",
        }
    }

    /// The target that runs a program which starts with these bytes, if there is one.
    pub fn of_program(start: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|target| target.runs(start))
    }

    /// A file that cannot be read is no program. Whoever goes on to use it will meet that error.
    pub fn of_file(path: &Path) -> Option<Self> {
        Self::of_program(&sniff::head(path).ok()?)
    }

    fn runs(self, start: &[u8]) -> bool {
        match self.os {
            Os::Linux => FileHeader::ref_from_prefix(start).is_ok_and(|(header, _)| {
                start.starts_with(sniff::ELF) && header.machine == self.machine().number()
            }),
            Os::Windows => sniff::windows_machine(start) == Some(IMAGE_FILE_MACHINE_AMD64),
        }
    }

    pub fn os(self) -> Os {
        self.os
    }

    /// Whether its programs use glibc. All that is about ELF files or Debian holds only if so.
    pub fn has_glibc(self) -> bool {
        self.os == Os::Linux
    }

    /// Whether the runtime serves files and libraries from memory. If not, the launcher places them.
    pub fn has_file_system(self) -> bool {
        self.os == Os::Linux
    }

    /// Whether a Rust, C or Go program can be the host of a bundle.
    pub fn has_embedding(self) -> bool {
        self.os == Os::Linux
    }

    pub fn has_free_threading(self) -> bool {
        self.os == Os::Linux
    }

    /// What the name of a program ends with.
    pub fn program_suffix(self) -> &'static str {
        match self.os {
            Os::Linux => "",
            Os::Windows => ".exe",
        }
    }

    /// The oldest system on which bundles run, unless its glibc decides that.
    pub fn oldest_system(self) -> Option<&'static str> {
        match self.os {
            Os::Linux => None,
            Os::Windows => Some("Windows 10"),
        }
    }

    /// The platform in the name of a wheel that was compiled on such a machine.
    pub fn tag_of_own_builds(self) -> String {
        match self.os {
            Os::Linux => format!("linux_{}", self.cpu.name()),
            Os::Windows => "win_amd64".to_owned(),
        }
    }

    /// The name in `PACKAGER_PAYLOADS` of its launcher and runtime.
    pub fn payload_name(self) -> &'static str {
        match self.os {
            Os::Linux => self.cpu.name(),
            Os::Windows => "windows",
        }
    }

    /// Whether this machine can run the target's programs, and has libraries that fit them.
    pub fn is_build_machine(self) -> bool {
        self == Self::HOST
    }

    /// Whether its launcher can record and resume start-up images.
    pub fn has_images(self) -> bool {
        self == Self::X86_64_LINUX
    }

    /// The CPU as messages name it.
    pub fn cpu_description(self) -> &'static str {
        match self.cpu {
            Cpu::X86_64 => "x86-64",
            Cpu::Aarch64 => "aarch64",
        }
    }

    /// The target as messages name it, such as `x86-64 Linux`.
    pub fn description(self) -> String {
        match self.os {
            Os::Linux => format!("{} Linux", self.cpu_description()),
            Os::Windows => format!("{} Windows", self.cpu_description()),
        }
    }

    /// The CPU of the target's ELF files.
    pub fn machine(self) -> Machine {
        match self.cpu {
            Cpu::X86_64 => Machine::X86_64,
            Cpu::Aarch64 => Machine::Aarch64,
        }
    }

    /// The oldest glibc on which the launcher and the runtime work.
    pub fn oldest_glibc(self) -> GlibcVersion {
        match self.cpu {
            Cpu::X86_64 | Cpu::Aarch64 => GlibcVersion::OLDEST,
        }
    }

    /// The name that Debian's directories and CPython's files use, such as `x86_64-linux-gnu`.
    pub fn multiarch(self) -> String {
        format!("{}-linux-gnu", self.cpu.name())
    }

    /// Where a prefix that is laid out as Debian's `/usr` keeps its libraries.
    pub fn multiarch_directory(self) -> PathBuf {
        format!("lib/{}", self.multiarch()).into()
    }

    /// Where this machine keeps libraries for the target. It has none for a foreign one.
    pub fn system_library_directories(self) -> Vec<PathBuf> {
        if !self.is_build_machine() {
            return Vec::new();
        }
        let multiarch = self.multiarch();
        vec![
            "/usr/local/lib".into(),
            format!("/lib/{multiarch}").into(),
            format!("/usr/lib/{multiarch}").into(),
            "/lib64".into(),
            "/usr/lib64".into(),
            "/usr/lib".into(),
        ]
    }

    /// Whether a wheel may need the library of this name without carrying it.
    pub fn wheels_may_expect(self, library: &[u8]) -> bool {
        self.has_glibc()
            && MANYLINUX_LIBRARIES
                .iter()
                .any(|name| name.as_bytes() == library)
    }

    /// The newest value of uv's `--python-platform` whose wheels all run on `glibc`.
    pub fn uv_platform(self, glibc: GlibcVersion) -> String {
        if !self.has_glibc() {
            return self.triple().to_owned();
        }
        let minor = MANYLINUX_MINORS
            .into_iter()
            .rfind(|&known| known <= glibc.minor)
            .unwrap_or(MANYLINUX_MINORS[0]);
        format!("{}-manylinux_2_{minor}", self.cpu.name())
    }

    /// How the directories of the Pythons that uv installs end, such as `linux-x86_64-gnu`.
    pub fn uv_installation_suffix(self) -> String {
        match self.os {
            Os::Linux => format!("linux-{}-gnu", self.cpu.name()),
            Os::Windows => format!("windows-{}-none", self.cpu.name()),
        }
    }

    /// The platform's variables in the markers of requirements.
    pub fn marker_values(self) -> MarkerValues {
        match self.os {
            Os::Linux => MarkerValues {
                os_name: "posix",
                sys_platform: "linux",
                platform_system: "Linux",
                platform_machine: self.cpu.name(),
            },
            Os::Windows => MarkerValues {
                os_name: "nt",
                sys_platform: "win32",
                platform_system: "Windows",
                platform_machine: "AMD64",
            },
        }
    }

    /// The CPU as the names of Debian's packages have it.
    pub fn debian_architecture(self) -> &'static str {
        match self.cpu {
            Cpu::X86_64 => "amd64",
            Cpu::Aarch64 => "arm64",
        }
    }

    /// The part of a conda channel that has the target's packages.
    pub fn conda_subdirectory(self) -> &'static str {
        match (self.os, self.cpu) {
            (Os::Linux, Cpu::X86_64) => "linux-64",
            (Os::Linux, Cpu::Aarch64) => "linux-aarch64",
            (Os::Windows, _) => "win-64",
        }
    }
}

pub struct MarkerValues {
    pub os_name: &'static str,
    pub sys_platform: &'static str,
    pub platform_system: &'static str,
    pub platform_machine: &'static str,
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.triple())
    }
}

/// A release of glibc.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GlibcVersion {
    pub major: u32,
    pub minor: u32,
}

impl GlibcVersion {
    /// No target supports an older one.
    pub const OLDEST: Self = Self::new(2, 17);

    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// Reads a release such as `2.28`.
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        match (major.parse(), minor.parse()) {
            (Ok(major), Ok(minor)) => Some(Self { major, minor }),
            _ => None,
        }
    }

    /// Reads what follows `GLIBC_` in a symbol's version. Old ones have a third number: `2.2.5`.
    pub fn of_symbol_version(text: &str) -> Option<Self> {
        match text.match_indices('.').nth(1) {
            Some((second_dot, _)) => Self::parse(&text[..second_dot]),
            None => Self::parse(text),
        }
    }
}

impl fmt::Display for GlibcVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_gets_its_own_spelling() {
        let target = Target::from_triple("x86_64-unknown-linux-gnu").unwrap();
        assert_eq!(target.multiarch(), "x86_64-linux-gnu");
        assert_eq!(target.uv_installation_suffix(), "linux-x86_64-gnu");
        assert_eq!(target.description(), "x86-64 Linux");
        assert_eq!(Target::from_triple("x86_64-unknown-linux-musl"), None);
    }

    #[test]
    fn wheels_are_chosen_for_a_glibc_that_is_no_newer_than_the_one_asked_for() {
        let platform = |minor| Target::X86_64_LINUX.uv_platform(GlibcVersion::new(2, minor));
        assert_eq!(platform(24), "x86_64-manylinux_2_17");
        assert_eq!(platform(28), "x86_64-manylinux_2_28");
        assert_eq!(platform(99), "x86_64-manylinux_2_40");
    }

    #[test]
    fn only_a_symbol_version_may_have_a_third_number() {
        assert_eq!(GlibcVersion::parse("2.28"), Some(GlibcVersion::new(2, 28)));
        assert_eq!(GlibcVersion::parse("2.2.5"), None);
        let of_symbol = GlibcVersion::of_symbol_version;
        assert_eq!(of_symbol("2.2.5"), Some(GlibcVersion::new(2, 2)));
        assert_eq!(of_symbol("PRIVATE"), None);
        assert!(of_symbol("2.9") < of_symbol("2.17"));
    }
}
