//! The archives of python-build-standalone that are downloaded by default.

use crate::config::python::PythonVersion;
use crate::target::Target;

const BASE_URL: &str = "https://github.com/astral-sh/python-build-standalone/releases/download";
pub const RELEASE: &str = "20261026";

pub struct Pin {
    pub minor: u32,
    pub patch: u32,
    pub free_threaded: bool,
    /// In the order of [`Target::ALL`], for each that has such a build. They are from uv's
    /// `download-metadata.json`.
    pub sha256: &'static [&'static str],
}

pub const PINS: [Pin; 7] = [
    Pin {
        minor: 11,
        patch: 18,
        free_threaded: false,
        sha256: &[
            "17c4978a36c496dc53c08899ef8dad1ad2734f6325f08d6033a1e66419e0af26",
            "ecf28575cd67fa7a53c7bf2355bae5cff2c496efeb51780d50a8b54441cdce74",
            "67215a7bf1643e33d01b17ee3f1e91a8b0b39163746855ee02594bf0608f68b4",
        ],
    },
    Pin {
        minor: 12,
        patch: 16,
        free_threaded: false,
        sha256: &[
            "ce4f6d0a6cfdb3bed6e44c2f9affd85943c76a42e25ad3a259002f31d6fb8a20",
            "bb4b6392670c5d3f93876996fcaa19858a4a413a0c7720144c18b0d6f1f0db2d",
            "1f2ab53880fc67ea323398c6388e05af28addc99a8e389209f08a51fdff4b149",
        ],
    },
    Pin {
        minor: 13,
        patch: 18,
        free_threaded: false,
        sha256: &[
            "df15fe60d3ff55bf9dcf25824b5572756bb8816ff93865a273d3301d7066a8b7",
            "578d9da1983463ffb0c8c98ab0da2f18177f44069328eb0af847860c1eb05c3e",
            "7369f7a35f261222a6ac8b3a87c1c88eeebee8af945d85346202591a64038dd3",
        ],
    },
    Pin {
        minor: 14,
        patch: 10,
        free_threaded: false,
        sha256: &[
            "4d3c16c59ed0802a3d1d34d8bce504b15ceeaff39d62dadecc6a9fa803412aed",
            "90f48337bc3dd4ae6eda81e001e4c981236d403b6b5a07778bbdf94ee423dc00",
            "c1876a9795d3a94ee49a1499a69cd91e26ca3e2829593f93fa6e4db90d05402b",
        ],
    },
    Pin {
        minor: 15,
        patch: 2,
        free_threaded: false,
        sha256: &[
            "7b03163a980c607ba8194709d4a4086735a7a9c488cc475b098157306927b36b",
            "0f23351c03b39beb880de668976074fcc3c082d9c3b03d0b43185632b2b270a0",
            "02e532b60e720aa3d77e757c349ae9cc945441c05851fa646336fc9ff0403041",
        ],
    },
    Pin {
        minor: 14,
        patch: 10,
        free_threaded: true,
        sha256: &[
            "0c471af8dc59b214f8b0ed2ebdc894c7fd45ef6b3f446138c5cb7bb8809f73f5",
            "e589b2c06b03c80be804f50bd16f20ea33b11a49a255f593518fc8401c39d42d",
        ],
    },
    Pin {
        minor: 15,
        patch: 2,
        free_threaded: true,
        sha256: &[
            "ea40bad94dcd549d3a5bcbb9e8a7ecf6409b4373316b75822014cbab541e16e7",
            "569a405d7d584e294043f4f6536f38ff9ab8713d1e747b59e884c8e662b0b3d0",
        ],
    },
];

impl Pin {
    pub fn version(&self) -> PythonVersion {
        PythonVersion::new(3, self.minor, self.patch)
    }

    pub fn sha256(&self, target: Target) -> &'static str {
        let number = Target::ALL.iter().position(|&known| known == target);
        self.sha256[number.expect("every target is listed")]
    }

    pub fn url(&self, target: Target, mirror: Option<&str>) -> String {
        let base = mirror.unwrap_or(BASE_URL).trim_end_matches('/');
        let version = self.version();
        let kind = if self.free_threaded {
            "-freethreaded"
        } else {
            ""
        };
        let name = format!("cpython-{version}%2B{RELEASE}-{target}{kind}");
        format!("{base}/{RELEASE}/{name}-install_only_stripped.tar.gz")
    }
}
