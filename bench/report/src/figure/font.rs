//! The embedded font, and text measurement.

use std::sync::LazyLock;

use ttf_parser::Face;

/// A browser without the first font uses the next, which is not wider.
pub const FONT_FAMILIES: &str = "DejaVu Sans, Verdana, sans-serif";
/// In the figure's units, which are half pixels.
pub const FONT_SIZE: f64 = 24.0;

static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(get_font_bytes(), 0).expect("the embedded font is valid"));

pub fn get_font_bytes() -> &'static [u8] {
    dejavu::sans::regular()
}

pub fn has_glyph(c: char) -> bool {
    FACE.glyph_index(c).is_some()
}

/// Returns the width of `text`. A character that the font lacks counts as one em.
pub fn measure_text(text: &str) -> i32 {
    let get_advance = |c| {
        FACE.glyph_index(c)
            .and_then(|glyph| FACE.glyph_hor_advance(glyph))
            .unwrap_or(FACE.units_per_em())
    };
    (text.chars().map(|c| f64::from(get_advance(c))).sum::<f64>() * FONT_SIZE
        / f64::from(FACE.units_per_em()))
    .ceil() as i32
}

/// Returns `text` on one line, with its middle elided if it is wider than `max_width`.
pub fn fit_text(text: &str, max_width: i32) -> String {
    let chars: Vec<char> =
        text.replace("->", "→").chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    let shorten_text = |kept_count: usize| -> String {
        let ellipsis = (kept_count < chars.len()).then_some(&'…');
        chars[..kept_count.div_ceil(2)]
            .iter()
            .chain(ellipsis)
            .chain(&chars[chars.len() - kept_count / 2..])
            .collect()
    };
    (0..=chars.len().min(200))
        .rev()
        .map(shorten_text)
        .find(|text| measure_text(text) <= max_width)
        .unwrap_or_default()
}
