//! Positions the legend and the panels of a figure, in half pixels.

use std::collections::BTreeSet;

use shiftbench_core::find_min_max;

use crate::figure::{
    axis_scale::{AxisScale, LINE_HEIGHT, MAX_LABEL_WIDTH, SPACING},
    font::{fit_text, measure_text},
    model::{Figure, MarkShape, Panel, Ticks},
};

pub(crate) const FIGURE_WIDTH: i32 = 880;
pub(crate) const LEGEND_MARK_WIDTH: i32 = 46;
/// More series than this are not distinguishable, so they get no legend.
const MAX_LEGEND_ENTRIES: usize = 35;

pub(crate) struct PanelFrame {
    pub x: AxisScale,
    pub y: AxisScale,
    pub title: Vec<String>,
    pub has_y_labels: bool,
}

pub(crate) struct LegendEntry {
    pub series: usize,
    pub name: String,
    pub x: i32,
    pub y: i32,
}

pub(crate) struct FigureLayout {
    pub height: i32,
    pub legend: Vec<LegendEntry>,
    pub frames: Vec<PanelFrame>,
}

impl FigureLayout {
    pub fn new(figure: &Figure) -> Self {
        let legend = lay_out_legend(figure);
        // Names and common ticks are drawn once, at the left. Other ticks are drawn in each panel.
        let label_width = measure_y_labels(figure);
        let (common_label_width, panel_label_width) = match figure.y.ticks {
            Ticks::Numbers => (0, label_width),
            _ => (label_width, 0),
        };
        let left = common_label_width + if figure.y.label.is_empty() { 2 } else { LINE_HEIGHT + 6 };

        let titles: Vec<Vec<&str>> = figure
            .panels
            .iter()
            .map(|panel| split_title(&panel.title, figure.max_columns))
            .collect();
        let min_panel_width = titles
            .iter()
            .flatten()
            .map(|line| measure_text(line) - SPACING / 2)
            .fold(130, i32::max);
        let max_columns = figure.max_columns.clamp(1, figure.panels.len().max(1)) as i32;
        let column_count = ((FIGURE_WIDTH - left)
            / (min_panel_width + panel_label_width + SPACING))
            .clamp(1, max_columns);
        let panel_width = (FIGURE_WIDTH - left) / column_count - panel_label_width - SPACING;
        let panel_height = compute_panel_height(figure, panel_width);
        let x_tick_height =
            if matches!(figure.x.ticks, Ticks::None) { 12 } else { LINE_HEIGHT + 16 };

        let mut top = legend.last().map_or(4, |entry| entry.y + LINE_HEIGHT);
        let mut frames = Vec::new();
        for (panels, titles) in
            figure.panels.chunks(column_count as usize).zip(titles.chunks(column_count as usize))
        {
            top += 8 + LINE_HEIGHT * titles.iter().map(Vec::len).max().unwrap_or(0) as i32;
            for ((panel, title), column) in panels.iter().zip(titles).zip(0..) {
                let start =
                    left + panel_label_width + column * (panel_width + panel_label_width + SPACING);
                frames.push(PanelFrame {
                    x: AxisScale::new(
                        &figure.x,
                        compute_value_range(figure, panel, 0),
                        [start, start + panel_width],
                        false,
                    ),
                    y: AxisScale::new(
                        &figure.y,
                        compute_value_range(figure, panel, 1),
                        [top + panel_height, top],
                        true,
                    ),
                    title: title
                        .iter()
                        .map(|line| fit_text(line, panel_width + SPACING / 2))
                        .collect(),
                    has_y_labels: column == 0 || panel_label_width > 0,
                });
            }
            top += panel_height + x_tick_height;
        }
        let x_label_height = if figure.x.label.is_empty() { 0 } else { LINE_HEIGHT + 4 };
        Self { height: top + x_label_height, legend, frames }
    }
}

fn measure_y_labels(figure: &Figure) -> i32 {
    let max_width = match &figure.y.ticks {
        Ticks::Names(names) => {
            names.iter().map(|name| measure_text(name).min(MAX_LABEL_WIDTH)).max()
        }
        _ => {
            let create_ticks = |panel| {
                AxisScale::new(&figure.y, compute_value_range(figure, panel, 1), [400, 0], true)
                    .ticks
            };
            figure
                .panels
                .iter()
                .flat_map(create_ticks)
                .map(|(_, label)| measure_text(&label) + 16)
                .max()
        }
    };
    max_width.map_or(0, |width| width + 12)
}

fn compute_panel_height(figure: &Figure, panel_width: i32) -> i32 {
    match &figure.y.ticks {
        Ticks::Names(names) => {
            let is_small = figure.panels.len() == 1 && names.len() < 20;
            let row_height = if is_small { LINE_HEIGHT + 12 } else { LINE_HEIGHT - 2 };
            row_height * names.len().max(2) as i32
        }
        Ticks::None => panel_width.min(640),
        _ => panel_width.min(380),
    }
}

fn lay_out_legend(figure: &Figure) -> Vec<LegendEntry> {
    if figure.legend.len() > MAX_LEGEND_ENTRIES {
        return Vec::new();
    }
    let marks = figure.panels.iter().flat_map(|panel| &panel.marks);
    let visible_series: BTreeSet<usize> = marks
        .filter(|mark| mark.shape != MarkShape::VerticalRule)
        .map(|mark| mark.series)
        .collect();
    let mut entries = Vec::new();
    let mut x = 8;
    let mut y = LINE_HEIGHT / 2 + 4;
    for (series, name) in figure.legend.iter().enumerate() {
        if !visible_series.contains(&series) {
            continue;
        }
        let name = fit_text(name, FIGURE_WIDTH - 2 * LEGEND_MARK_WIDTH);
        let width = LEGEND_MARK_WIDTH + measure_text(&name);
        if x + width > FIGURE_WIDTH {
            x = 8;
            y += LINE_HEIGHT;
        }
        entries.push(LegendEntry { series, name, x, y });
        x += width + SPACING;
    }
    entries
}

/// Returns the lines of a panel's title. In narrow panels, a task name breaks before its arrow.
fn split_title(title: &str, max_columns: usize) -> Vec<&str> {
    match title.find("->") {
        Some(arrow) if max_columns > 2 => vec![&title[..arrow], &title[arrow..]],
        _ if title.is_empty() => Vec::new(),
        _ => vec![title],
    }
}

/// Returns the range of the values along x (`axis_index` 0) or y (1), with a margin.
fn compute_value_range(figure: &Figure, panel: &Panel, axis_index: usize) -> [f64; 2] {
    let (axis, parallel_rule) = match axis_index {
        0 => (&figure.x, MarkShape::HorizontalRule),
        _ => (&figure.y, MarkShape::VerticalRule),
    };
    let panels = match axis.ticks {
        Ticks::Shared => &figure.panels[..],
        _ => std::slice::from_ref(panel),
    };
    let marks =
        panels.iter().flat_map(|panel| &panel.marks).filter(|mark| mark.shape != parallel_rule);
    let values = marks.flat_map(|mark| &mark.points).map(|point| point[axis_index]);
    let [low, high] = find_min_max(values.filter(|value| value.is_finite())).unwrap_or([0.0, 1.0]);
    let margin = if high - low > 1e-6 * high.abs() {
        0.07 * (high - low)
    } else {
        (0.01 * high.abs()).max(0.5)
    };
    [low - margin, high + margin]
}
