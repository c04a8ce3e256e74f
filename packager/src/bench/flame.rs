//! Draws both sides' imports as flame graphs on one scale, in an SVG file with no scripts.

use super::imports::{Import, Imports, Profile};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW_HEIGHT: usize = 17;
const LETTER_WIDTH: f64 = 6.7;

pub fn flame_graph(imports: &Imports) -> String {
    let Imports { stock, bundle } = imports;
    let longest = stock.total_microseconds.max(bundle.total_microseconds);
    let scale = (WIDTH - 2.0 * MARGIN) / longest.max(1) as f64;

    let mut body = String::new();
    let mut bottom = 0;
    for (title, profile) in [("Stock Python", stock), ("Bundle", bundle)] {
        body += &heading(title, profile, bottom + ROW_HEIGHT * 3 / 2);
        let deepest = profile.modules.iter().map(|import| import.depth).max();
        // There is a row for each depth from zero, and two for the heading.
        bottom += (deepest.unwrap_or(0) + 3) * ROW_HEIGHT;
        for (import, start) in profile.modules.iter().zip(starts(profile)) {
            let top = bottom - (import.depth + 1) * ROW_HEIGHT;
            body += &frame(import, MARGIN + start as f64 * scale, top, scale);
        }
    }
    let height = bottom + ROW_HEIGHT;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
        font-family='monospace' font-size='11'>\n\
        <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n"
    )
}

fn heading(title: &str, profile: &Profile, baseline: usize) -> String {
    let total = profile.total_microseconds as f64 / 1e3;
    format!(
        "<text x='{MARGIN}' y='{baseline}' font-size='14'>\
        {title}: {total:.1} ms in imports</text>\n"
    )
}

/// When each import begins, if all that it causes comes first and its own time last.
fn starts(profile: &Profile) -> Vec<u64> {
    let mut starts = Vec::new();
    // For each depth, where the next import there begins.
    let mut next: Vec<u64> = Vec::new();
    for import in &profile.modules {
        next.resize(import.depth + 1, next.last().copied().unwrap_or(0));
        starts.push(next[import.depth]);
        next[import.depth] += import.cumulative_microseconds;
    }
    starts
}

fn frame(import: &Import, left: f64, top: usize, scale: f64) -> String {
    let width = import.cumulative_microseconds as f64 * scale;
    let letters_that_fit = ((width - 4.0) / LETTER_WIDTH) as usize;
    let label: String = import.name.chars().take(letters_that_fit).collect();
    format!(
        "<g><title>{name}: {all:.2} ms, {own:.2} ms its own</title>\
        <rect x='{left:.2}' y='{top}' width='{width:.2}' height='{height}' \
        fill='{fill}' stroke='white' stroke-width='.3'/>\
        <text x='{label_x:.2}' y='{label_y}'>{label}</text></g>\n",
        name = escape(&import.name),
        all = import.cumulative_microseconds as f64 / 1e3,
        own = import.self_microseconds as f64 / 1e3,
        height = ROW_HEIGHT - 1,
        fill = colour(&import.name),
        label_x = left + 2.0,
        label_y = top + 12,
        label = escape(&label),
    )
}

/// All modules of a package have the same colour, in both graphs.
fn colour(module: &str) -> String {
    let (package, _) = module.split_once('.').unwrap_or((module, ""));
    let [green, blue, ..] = *blake3::hash(package.as_bytes()).as_bytes();
    format!("rgb(245,{},{})", 120 + green / 3, 60 + blue / 4)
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
