//! Makes bytes that come from a bundle or an app safe to show.

use std::fmt::Write as _;

/// Escapes backslashes, what is not UTF-8, and all that could move the cursor or reorder a line.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        text += &chunk.valid().escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'");
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    }
    text
}

/// Pads each column to its widest cell. The columns in `right_aligned` are padded on the left.
pub fn table(rows: &[Vec<String>], right_aligned: std::ops::Range<usize>) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(column, cell): (usize, &String)| {
            // Rust's formatter panics on a width over 16 bits, and no terminal is that wide.
            let width = widths[column].min(100);
            if right_aligned.contains(&column) { format!("  {cell:>width$}") } else { format!("  {cell:width$}") }
        };
        row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn only_what_could_mislead_is_escaped() {
        assert_eq!(printable("naïve \"日本\" it's"), "naïve \"日本\" it's");
        assert_eq!(printable(b"a\x1b[2J\n\xff\\'"), r"a\u{1b}[2J\n\xff\\'");
        assert_eq!(printable("\u{202e}\u{9b}"), r"\u{202e}\u{9b}");
    }
}
