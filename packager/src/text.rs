//! Makes text that comes from a bundle, an app or another program safe to show.

use std::ops::Range;

/// Rust's formatter panics on a width over 16 bits, and no terminal is that wide.
const WIDEST_COLUMN: usize = 100;

/// Escapes backslashes, what is not UTF-8, and all that could move the cursor or reorder a line.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        let escaped = chunk.valid().escape_debug().to_string();
        // Quotes do no harm, so they lose their backslashes again.
        text += &escaped.replace("\\\"", "\"").replace("\\'", "'");
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}

/// Escapes what a terminal would act on, in a whole message.
/// It keeps the layout, and what `printable` has made.
pub fn for_terminal(message: &str) -> String {
    let mut text = String::with_capacity(message.len());
    let mut is_in_backticks = false;
    for (at, character) in message.char_indices() {
        match character {
            // Names are in backticks, and a line end in one must not pass for a new message.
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

/// Whether text starts as the later lines of a message do: indented, with a hint, or with a
/// snippet's line number.
fn continues_message(rest: &str) -> bool {
    let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.is_empty()
        || rest.starts_with([' ', '\n'])
        || rest.starts_with("hint: ")
        || after_number.starts_with(" |")
}

fn is_acted_on(character: char) -> bool {
    match character {
        '\t' => false,
        // These end or reorder a line in Unicode.
        '\u{61c}' | '\u{200e}' | '\u{200f}' => true,
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    }
}

/// Pads each column to its widest cell. The columns in `right_aligned` are padded on the left.
pub fn table(rows: &[Vec<String>], right_aligned: Range<usize>) -> String {
    let widths = column_widths(rows);
    let mut table = String::new();
    for row in rows {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let width = widths[column];
            if right_aligned.contains(&column) {
                line += &format!("  {cell:>width$}");
            } else {
                line += &format!("  {cell:width$}");
            }
        }
        table += line.trim_end();
        table.push('\n');
    }
    table
}

fn column_widths(rows: &[Vec<String>]) -> Vec<usize> {
    let mut widths = Vec::new();
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, WIDEST_COLUMN);
        }
    }
    widths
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
