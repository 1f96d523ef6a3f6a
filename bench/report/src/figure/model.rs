//! The description of a figure, independent of its rendering.

use serde::Serialize;

pub(crate) type Point = [f64; 2];

#[derive(Default, Serialize)]
pub(crate) struct Figure {
    /// The stem of the figure's file names.
    pub name: String,
    pub caption: String,
    /// The name of each series.
    #[serde(skip)]
    pub legend: Vec<String>,
    /// The maximum number of panels in a row.
    #[serde(skip)]
    pub max_columns: usize,
    #[serde(skip)]
    pub x: Axis,
    #[serde(skip)]
    pub y: Axis,
    #[serde(skip)]
    pub panels: Vec<Panel>,
}

#[derive(Default)]
pub(crate) struct Axis {
    pub label: String,
    pub ticks: Ticks,
}

#[derive(Default)]
pub(crate) enum Ticks {
    /// Each panel has its own range.
    #[default]
    Numbers,
    /// All panels have the same range.
    Shared,
    /// One label at each integer from 0. On the y axis they run downwards.
    Names(Vec<String>),
    None,
}

#[derive(Default)]
pub(crate) struct Panel {
    pub title: String,
    pub marks: Vec<Mark>,
}

pub(crate) struct Mark {
    pub shape: MarkShape,
    /// Determines the color, and the marker or dash pattern.
    pub series: usize,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MarkShape {
    Line,
    Dots,
    SmallDots,
    /// The polygon of the points, in a pale color.
    ShadedArea,
    /// A full-width line at each point's y.
    HorizontalRule,
    /// A full-height line at each point's x.
    VerticalRule,
    /// A unit square at each point, with this color intensity.
    Tiles(f64),
}

impl Axis {
    pub fn new(label: impl Into<String>, ticks: Ticks) -> Self {
        Self { label: label.into(), ticks }
    }

    pub fn numeric(label: impl Into<String>) -> Self {
        Self::new(label, Ticks::Numbers)
    }

    pub fn categorical(names: impl IntoIterator<Item = String>) -> Self {
        Self::new("", Ticks::Names(names.into_iter().collect()))
    }

    pub fn hidden() -> Self {
        Self::new("", Ticks::None)
    }
}

impl Panel {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), marks: Vec::new() }
    }

    pub fn add_mark(
        &mut self,
        shape: MarkShape,
        series: usize,
        points: impl IntoIterator<Item = Point>,
    ) {
        self.marks.push(Mark { shape, series, points: points.into_iter().collect() });
    }

    /// Adds a dot at `x` in row `y`, on a bar between `endpoints`.
    pub fn add_interval(&mut self, series: usize, [x, y]: Point, endpoints: Option<[f64; 2]>) {
        self.add_mark(MarkShape::Line, series, endpoints.into_iter().flatten().map(|end| [end, y]));
        self.add_mark(MarkShape::Dots, series, [[x, y]]);
    }

    /// Adds the percentage of `values` in each of 30 bins from `low` to `high`, as a stepped line.
    pub fn add_histogram(&mut self, series: usize, values: &[f64], [low, high]: [f64; 2]) {
        const BIN_COUNT: usize = 30;
        let bin_width = (high - low).max(1e-12) / BIN_COUNT as f64;
        let mut percentages = [0.0; BIN_COUNT];
        for value in values {
            let bin = (((value - low) / bin_width) as usize).min(BIN_COUNT - 1);
            percentages[bin] += 100.0 / values.len() as f64;
        }
        let mut outline = Vec::new();
        for (bin, percentage) in percentages.into_iter().enumerate() {
            outline.push([low + bin as f64 * bin_width, percentage]);
            outline.push([low + (bin + 1) as f64 * bin_width, percentage]);
        }
        self.add_mark(MarkShape::Line, series, outline);
    }
}
