//! The values that CPython takes for its options and variables. Any other would fail each start.

#[derive(Clone, Copy)]
pub enum Rule {
    /// It is on when it is named, whatever the value.
    NoValue,
    OneOf(&'static [&'static str]),
    /// A number within these bounds, or one of these words.
    Number(u32, u32, &'static [&'static str]),
}

pub const SWITCH: Rule = Rule::OneOf(&["0", "1"]);
pub const DIGIT_LIMIT: Rule = Rule::Number(640, i32::MAX as u32, &["0"]);
pub const FRAME_COUNT: Rule = Rule::Number(0, 65535, &[]);
pub const CPU_COUNT: Rule = Rule::Number(1, i32::MAX as u32, &["default"]);

impl Rule {
    pub fn allows(self, value: &str) -> bool {
        match self {
            Self::NoValue => false,
            Self::OneOf(words) => words.contains(&value),
            Self::Number(least, most, words) => {
                let is_in_bounds = |number: u32| (least..=most).contains(&number);
                words.contains(&value) || value.parse().is_ok_and(is_in_bounds)
            }
        }
    }

    pub fn hint(self, name: &str) -> String {
        let takes = match self {
            Self::NoValue => "no value".to_owned(),
            Self::OneOf(words) => format!("`{}`", words.join("` or `")),
            Self::Number(least, most, words) => {
                let others: String = words.iter().map(|word| format!("`{word}` or ")).collect();
                format!("{others}a number from {least} to {most}")
            }
        };
        format!("`{name}` takes {takes}")
    }
}
