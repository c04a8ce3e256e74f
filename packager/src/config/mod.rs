//! What the user asked for, read from an `app.toml`, a script or a project. It gives an [`App`].

mod app;
mod applicability;
mod assemble;
mod document;
pub mod invocation;
mod keys;
mod load;
mod locations;
mod lock;
mod names;
mod output;
mod patterns;
mod project;
mod project_defaults;
mod published;
pub mod python;
mod requirements;
mod requirements_file;
mod schema;
mod script;
mod selection;
mod start;
#[cfg(test)]
mod tests;
mod values;
pub mod writable;

pub use self::app::App;
#[cfg(test)]
pub use self::app::PINNED_GLIBC;
pub use self::applicability::Product;
pub use self::document::{Document, read_table};
pub use self::locations::{expand_home, file_url, follow_link, is_remote, local_path, path_of_url};
pub use self::lock::{Export, Exported, Lock, Tool};
#[cfg(feature = "cli")]
pub use self::names::{LONGEST_NAME, is_reserved_in_name};
pub use self::names::{is_module_name, normalize_project_name};
#[cfg(feature = "cli")]
pub use self::project::{Form, conventions};
pub use self::project::{Record, project_name, read_uv_table};
pub use self::project_defaults::Installed;
pub use self::requirements::{Own, Requirements};
pub use self::requirements_file::{
    ALL, Choices, FileSettings, Role, is_archive_name, project_of_archive,
};
pub use self::schema::{CarryGlibc, Compression, Files, Stdlib};
#[cfg(feature = "cli")]
pub use self::selection::Overrides;
pub use self::start::Start;
