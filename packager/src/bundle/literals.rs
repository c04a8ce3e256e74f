//! Finds the strings in Python source, as hints at the files and modules that it names.
//!
//! It reads line by line, so prose in a long string may pass for code. Callers look each hint up.

use crate::config::is_module_name;

/// The text between each pair of quotes on a line, outside comments.
pub fn quoted(source: &str) -> Vec<&str> {
    let mut strings = Vec::new();
    for mut rest in source.lines() {
        while let Some(start) = rest.find(['"', '\'', '#']) {
            let (quote, after) = rest[start..].split_at(1);
            match after.split_once(quote) {
                Some((text, tail)) if quote != "#" => {
                    strings.push(text);
                    rest = tail;
                }
                _ => break,
            }
        }
    }
    strings
}

/// The dotted name in a string such as `site.urls` or `server:app`. A lone word may mean anything.
pub fn module_in(string: &str) -> Option<&str> {
    let name = string.split(':').next().unwrap_or(string);
    let is_file_name = name.ends_with(".py");
    (string.contains(['.', ':']) && !is_file_name && is_module_name(name)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn strings_end_at_their_own_quote_and_comments_have_none() {
        let source = "open('a.txt', \"it's #1\")  # 'no'\r\nx = f'{y}/b' + 'open";
        assert_eq!(quoted(source), ["a.txt", "it's #1", "{y}/b"]);
    }
}
