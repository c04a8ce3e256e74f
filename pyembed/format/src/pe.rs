//! What the packager and the launcher for Windows agree on.

/// The name of the section that holds the bundle.
pub const BUNDLE_SECTION: [u8; 8] = *b".bundle\0";
/// The folder of the standard native modules, and of the DLLs that they and CPython need.
pub const LIBRARIES: &str = "DLLs";
/// The code of the console script `NAME.exe` lies beside it, in `NAME` with this ending. Installers
/// write scripts that take it off `sys.argv[0]`.
pub const SCRIPT_ENDING: &str = "-script.pyw";
