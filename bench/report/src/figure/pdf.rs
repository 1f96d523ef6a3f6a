//! Converts SVG to PDF, deterministically.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use svg2pdf::{
    ConversionOptions, PageOptions,
    usvg::{self, fontdb::Database},
};

use crate::figure::font::{get_font_bytes, has_glyph};

static EMBEDDED_FONTS: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::new();
    fonts.load_font_data(get_font_bytes().into());
    fonts.into()
});

static ALL_FONTS: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::clone(&EMBEDDED_FONTS);
    fonts.load_system_fonts();
    fonts.into()
});

pub fn convert_svg_to_pdf(svg: &str) -> Result<Vec<u8>> {
    let uses_one_font = svg.chars().all(|c| c.is_ascii() || has_glyph(c));
    let fontdb = if uses_one_font { EMBEDDED_FONTS.clone() } else { ALL_FONTS.clone() };
    let tree = usvg::Tree::from_str(svg, &usvg::Options { fontdb, ..usvg::Options::default() })?;
    // The library writes multiple fonts, or multiple opacities, in a random order. Figures therefore
    // have no transparency, and text in several fonts is converted to outlines.
    let options = ConversionOptions { embed_text: uses_one_font, ..ConversionOptions::default() };
    svg2pdf::to_pdf(&tree, options, PageOptions::default())
        .map_err(|error| anyhow!("cannot make a PDF: {error}"))
}
