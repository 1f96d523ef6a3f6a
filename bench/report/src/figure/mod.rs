//! Figures in one style. Each is as wide as a paper's column, and as tall as it needs to be.

pub(crate) mod axis_scale;
pub(crate) mod font;
pub(crate) mod layout;
pub(crate) mod model;
pub(crate) mod pdf;
pub(crate) mod svg;
