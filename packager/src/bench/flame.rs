//! Draws both sides' imports as flame graphs on one scale, in an SVG file with no scripts.

use super::imports::{Import, Imports, Profile};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW_HEIGHT: usize = 17;
const LETTER_WIDTH: f64 = 6.7;

pub fn flame_graph(imports: &Imports) -> String {
    let longest = imports
        .stock
        .total_microseconds
        .max(imports.bundle.total_microseconds)
        .max(1);
    let scale = (WIDTH - 2.0 * MARGIN) / longest as f64;
    let (mut body, mut bottom) = (String::new(), 0);
    for (title, profile) in [
        ("Stock Python", &imports.stock),
        ("Bundle", &imports.bundle),
    ] {
        let (total, baseline) = (
            profile.total_microseconds as f64 / 1e3,
            bottom + ROW_HEIGHT * 3 / 2,
        );
        body += &format!(
            "<text x='{MARGIN}' y='{baseline}' font-size='14'>{title}: {total:.1} ms in imports</text>\n"
        );
        bottom += (profile
            .modules
            .iter()
            .map(|import| import.depth)
            .max()
            .unwrap_or(0)
            + 3)
            * ROW_HEIGHT;
        for (import, start) in profile.modules.iter().zip(starts(profile)) {
            let top = bottom - (import.depth + 1) * ROW_HEIGHT;
            body += &frame(import, MARGIN + start as f64 * scale, top, scale);
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' font-family='monospace' font-size='11'>\n\
        <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        bottom + ROW_HEIGHT
    )
}

/// When each import begins, if all that it causes comes first and its own time last.
fn starts(profile: &Profile) -> Vec<u64> {
    // For each depth, where the next import there begins.
    let mut next: Vec<u64> = Vec::new();
    let place = |import: &Import| {
        next.resize(import.depth + 1, next.last().copied().unwrap_or(0));
        let start = next[import.depth];
        next[import.depth] += import.cumulative_microseconds;
        start
    };
    profile.modules.iter().map(place).collect()
}

fn frame(import: &Import, left: f64, top: usize, scale: f64) -> String {
    let width = import.cumulative_microseconds as f64 * scale;
    let label: String = import
        .name
        .chars()
        .take(((width - 4.0) / LETTER_WIDTH) as usize)
        .collect();
    // A package has the same colour in both graphs.
    let package = import.name.split('.').next().unwrap_or_default();
    let [green, blue, ..] = *blake3::hash(package.as_bytes()).as_bytes();
    let fill = format!("rgb(245,{},{})", 120 + green / 3, 60 + blue / 4);
    let (all, own) = (
        import.cumulative_microseconds as f64 / 1e3,
        import.self_microseconds as f64 / 1e3,
    );
    format!(
        "<g><title>{}: {all:.2} ms, {own:.2} ms its own</title>\
        <rect x='{left:.2}' y='{top}' width='{width:.2}' height='{}' fill='{fill}' stroke='white' stroke-width='.3'/>\
        <text x='{:.2}' y='{}'>{}</text></g>\n",
        escape(&import.name),
        ROW_HEIGHT - 1,
        left + 2.0,
        top + 12,
        escape(&label),
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_lie_within_what_caused_them() {
        let log = "import time: self [us] | cumulative | imported package\n\
            import time:   5 |   5 | first\n\
            import time:   2 |   2 |     inner\n\
            import time:   1 |   3 |   one\n\
            a line of the app's own\n\
            import time:   4 |   4 |   two\n\
            import time:  10 |  17 | outer\n\
            import time:   1 |   1 | last\n";
        let profile = Profile::parse(log);
        assert_eq!(starts(&profile), [0, 5, 5, 8, 5, 22]);
        assert_eq!(profile.total_microseconds, 23);
    }
}
