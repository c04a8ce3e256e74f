//! Writes text into a shell command, so that the shell reads it as it is.

use crate::contents::Sink;
use crate::system::Result;

/// Where the text goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quoting {
    /// Not into a shell command at all.
    Literal,
    /// Outside any quotes.
    Bare,
    Single,
    Double,
}

/// The most that quoting makes of a text of this length.
pub fn room_for(length: usize) -> usize {
    4 * length + 2
}

impl Quoting {
    /// The quoting at the end of this start of a shell command.
    pub fn after(command: &[u8]) -> Self {
        let mut quoting = Self::Bare;
        // A bit for each command substitution that is open: whether it is within double quotes.
        let (mut enclosing, mut depth) = (0u64, 0u32);
        let mut bytes = command.iter().peekable();
        while let Some(byte) = bytes.next() {
            quoting = match (quoting, byte) {
                (Self::Single, b'\'') | (Self::Double, b'"') => Self::Bare,
                (Self::Single, _) => Self::Single,
                (Self::Bare, b'\'') => Self::Single,
                (Self::Bare, b'"') => Self::Double,
                (_, b'\\') => {
                    bytes.next();
                    quoting
                }
                (_, b'$') if bytes.next_if_eq(&&b'(').is_some() => {
                    enclosing = enclosing << 1 | u64::from(quoting == Self::Double);
                    depth += 1;
                    Self::Bare
                }
                (Self::Bare, b')') if depth > 0 => {
                    let was_quoted = enclosing & 1 == 1;
                    enclosing >>= 1;
                    depth -= 1;
                    if was_quoted { Self::Double } else { Self::Bare }
                }
                _ => quoting,
            };
        }
        quoting
    }

    pub fn write(self, text: &[u8], sink: Sink) -> Result<()> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        if self == Self::Literal || text.iter().all(is_plain) {
            return sink(text);
        }
        if self == Self::Bare {
            sink(b"'")?;
            Self::Single.write(text, sink)?;
            return sink(b"'");
        }
        for byte in text {
            match (self, byte) {
                (Self::Single, b'\'') => sink(b"'\\''")?,
                (Self::Double, b'"' | b'$' | b'`' | b'\\') => sink(&[b'\\', *byte])?,
                _ => sink(&[*byte])?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_reads_back_what_was_written_wherever_that_was() {
        let text = "/it's \"$a\" `b` \\ *";
        for (before, after) in [
            ("printf %s ", ""),
            ("printf %s '", "'"),
            ("printf %s \"", "\""),
            (": \\' \"'\" '\"'; printf %s ", ""),
            ("printf %s \"$(printf %s ", ")\""),
            ("printf %s \"$(true)", "\""),
        ] {
            let mut command = Vec::from(before);
            let mut sink = |part: &[u8]| {
                command.extend(part);
                Ok(())
            };
            let quoting = Quoting::after(before.as_bytes());
            quoting.write(text.as_bytes(), &mut sink).unwrap();
            let command = String::from_utf8(command).unwrap() + after;
            let mut shell = std::process::Command::new("sh");
            let printed = shell.args(["-c", &command]).output().unwrap().stdout;
            assert_eq!(printed, text.as_bytes(), "{command}");
        }
    }
}
