//! What a file looks like on disk. A script's `#!` line is made to name the placed interpreter.

use pyembed_format::{Entry, ROOT};

use super::tree::Tree;
use crate::contents::{self, Sink};
use crate::process::Shebang;
use crate::quoting::Quoting;
use crate::resolve::strip_directory;
use crate::system::Result;

/// Kernels before 5.1 read no more of a `#!` line.
const LONGEST_LINE: usize = 127;

/// Gives the placed file's bytes to `sink`, in order.
pub fn for_each_part(tree: &Tree, file: Entry, sink: Sink) -> Result<()> {
    let mut is_first = true;
    contents::for_each_part(file, &mut |mut part| {
        if std::mem::take(&mut is_first)
            && let Some(shebang) = Shebang::parse(part)
            && let Some(path) = strip_directory(shebang.interpreter, ROOT.as_bytes())
        {
            let interpreter = tree.mount.find(shebang.interpreter);
            let is_python = interpreter.is_some_and(|it| tree.mount.is_python(it));
            first_line([tree.root, path], shebang.argument, is_python, sink)?;
            let end = part.iter().position(|&byte| byte == b'\n');
            part = end.and_then(|end| part.get(end..)).unwrap_or_default();
        }
        sink(part)
    })
}

/// It has no line end.
fn first_line(interpreter: [&[u8]; 2], argument: &[u8], is_python: bool, sink: Sink) -> Result<()> {
    let [root, path] = interpreter;
    let separator: &[u8] = if argument.is_empty() { b"" } else { b" " };
    let plain = [b"#!", root, path, separator, argument];
    let length: usize = plain.iter().map(|part| part.len()).sum();
    if !is_python || (length <= LONGEST_LINE && !root.iter().any(u8::is_ascii_whitespace)) {
        return plain.into_iter().try_for_each(sink);
    }
    // Installers do the same: to a shell these lines are a command, and to Python a string.
    sink(b"#!/bin/sh\n'''exec' \"")?;
    Quoting::Double.write(root, sink)?;
    for part in [path, b"\"", separator, argument, b" \"$0\" \"$@\"\n' '''"] {
        sink(part)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(root: &str, argument: &str) -> String {
        let mut line = Vec::new();
        let mut sink = |part: &[u8]| {
            line.extend(part);
            Ok(())
        };
        first_line(
            [root.as_bytes(), b"/python"],
            argument.as_bytes(),
            true,
            &mut sink,
        )
        .unwrap();
        String::from_utf8(line).unwrap()
    }

    #[test]
    fn a_line_that_the_kernel_would_misread_goes_through_a_shell() {
        assert_eq!(line("/c", "-s"), "#!/c/python -s");
        assert_eq!(
            line("/a $b", ""),
            "#!/bin/sh\n'''exec' \"/a \\$b/python\" \"$0\" \"$@\"\n' '''"
        );
        assert!(line(&"/long".repeat(30), "").starts_with("#!/bin/sh\n"));
    }
}
