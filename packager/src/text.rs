//! Makes text that comes from a bundle, an app or another program safe to show.

use std::fmt::Write as _;

/// Escapes backslashes, what is not UTF-8, and all that could move the cursor or reorder a line.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        text += &chunk
            .valid()
            .escape_debug()
            .to_string()
            .replace("\\\"", "\"")
            .replace("\\'", "'");
        chunk
            .invalid()
            .iter()
            .for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    }
    text
}

/// Escapes what a terminal would act on, in a whole message. It keeps the layout, and what `printable` has made.
pub fn for_terminal(message: &str) -> String {
    let mut text = String::with_capacity(message.len());
    let mut is_in_backticks = false;
    for (at, character) in message.char_indices() {
        match character {
            // Messages put names in backticks, and a line end in a name must not pass for the start of a message.
            '\n' if is_in_backticks && !continues_message(&message[at + 1..]) => text += "\\n",
            '\n' => {
                is_in_backticks = false;
                text.push('\n');
            }
            '`' => {
                is_in_backticks = !is_in_backticks;
                text.push('`');
            }
            _ if is_acted_on(character) => text.extend(character.escape_default()),
            _ => text.push(character),
        }
    }
    text
}

/// Whether text starts as the later lines of a message do: indented, with a hint, or with a snippet's line number.
fn continues_message(rest: &str) -> bool {
    rest.is_empty()
        || rest.starts_with([' ', '\n'])
        || rest.starts_with("hint: ")
        || rest
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .starts_with(" |")
}

/// Control characters but the tab, and those that end or reorder a line in Unicode.
fn is_acted_on(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Pads each column to its widest cell. The columns in `right_aligned` are padded on the left.
pub fn table(rows: &[Vec<String>], right_aligned: std::ops::Range<usize>) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(column, cell): (usize, &String)| {
            // Rust's formatter panics on a width over 16 bits, and no terminal is that wide.
            let width = widths[column].min(100);
            if right_aligned.contains(&column) {
                format!("  {cell:>width$}")
            } else {
                format!("  {cell:width$}")
            }
        };
        row.iter()
            .enumerate()
            .map(pad)
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::{for_terminal, printable};

    #[test]
    fn a_message_keeps_its_layout_and_nothing_else_that_a_terminal_acts_on() {
        let layout = "no `naïve`:\n1 | a = `\n  |\tb `\nhint: c\nd";
        assert_eq!(for_terminal(layout), layout);
        assert_eq!(
            for_terminal("\x1b]0;a\x07\r\u{9b}\u{202e}"),
            r"\u{1b}]0;a\u{7}\r\u{9b}\u{202e}"
        );
        assert_eq!(for_terminal("no `a\nerror: b`"), r"no `a\nerror: b`");
        assert_eq!(
            for_terminal(&printable(b"\x1b\\\xff")),
            printable(b"\x1b\\\xff")
        );
    }

    #[test]
    fn only_what_could_mislead_is_escaped() {
        assert_eq!(printable("naïve \"日本\" it's"), "naïve \"日本\" it's");
        assert_eq!(printable(b"a\x1b[2J\n\xff\\'"), r"a\u{1b}[2J\n\xff\\'");
        assert_eq!(printable("\u{202e}\u{9b}"), r"\u{202e}\u{9b}");
    }
}
