//! Maps the values of one axis to pixel positions, and chooses its ticks.

use plotters::coord::{ranged1d::Ranged, types::RangedCoordf64};

use crate::figure::{
    font::{fit_text, measure_text},
    model::{Axis, Ticks},
};

/// All lengths are in half pixels.
pub(crate) const LINE_HEIGHT: i32 = 30;
pub(crate) const SPACING: i32 = 22;
pub(crate) const MAX_LABEL_WIDTH: i32 = 500;

pub(crate) struct AxisScale {
    /// The values at the two ends of `pixel_range`.
    value_range: [f64; 2],
    pub pixel_range: [i32; 2],
    /// The pixel position and the label of each tick.
    pub ticks: Vec<(i32, String)>,
}

impl AxisScale {
    /// A single tick does not define a scale, so finer ticks are tried until two fit.
    pub fn new(
        axis: &Axis,
        value_range: [f64; 2],
        pixel_range: [i32; 2],
        is_vertical: bool,
    ) -> Self {
        let tick_count = ((pixel_range[1] - pixel_range[0]).abs() / 60).clamp(5, 7) as usize;
        let create_scale = |factor: usize| {
            Self::with_ticks(axis, value_range, pixel_range, is_vertical, tick_count * factor)
        };
        let mut scales = [1, 2, 4].into_iter().map(create_scale);
        scales.find(|scale| scale.ticks.len() != 1).unwrap_or_else(|| create_scale(1))
    }

    pub fn to_pixel(&self, value: f64) -> i32 {
        let [first_value, last_value] = self.value_range;
        let [first_pixel, last_pixel] = self.pixel_range;
        let fraction = (value - first_value) / (last_value - first_value);
        first_pixel + (fraction * f64::from(last_pixel - first_pixel)).round() as i32
    }

    fn with_ticks(
        axis: &Axis,
        value_range: [f64; 2],
        pixel_range: [i32; 2],
        is_vertical: bool,
        max_tick_count: usize,
    ) -> Self {
        let mut scale = Self { value_range, pixel_range, ticks: Vec::new() };
        let labeled_values: Vec<(f64, String)> = match &axis.ticks {
            Ticks::None => Vec::new(),
            Ticks::Names(names) => {
                scale.value_range = [-0.5, names.len() as f64 - 0.5];
                if is_vertical {
                    scale.value_range.reverse();
                }
                (0..)
                    .map(f64::from)
                    .zip(names.iter().map(|name| fit_text(name, MAX_LABEL_WIDTH)))
                    .collect()
            }
            Ticks::Numbers | Ticks::Shared => create_numeric_ticks(value_range, max_tick_count),
        };

        // Labels that extend past the ends are dropped, and overlapping labels are thinned out.
        let measure_label =
            |label: &str| if is_vertical { LINE_HEIGHT - 4 } else { measure_text(label) + 16 };
        let mut ticks = Vec::new();
        for (value, label) in labeled_values {
            let pixel = scale.to_pixel(value);
            let half_width = measure_label(&label) / 2;
            if is_vertical
                || pixel_range.iter().all(|end| (pixel - end).abs() + SPACING / 2 + 2 >= half_width)
            {
                ticks.push((pixel, label));
            }
        }
        let max_extent = ticks.iter().map(|(_, label)| measure_label(label)).max().unwrap_or(0);
        let stride = (1..ticks.len())
            .find(|&stride| (ticks[stride].0 - ticks[0].0).abs() >= max_extent)
            .unwrap_or(ticks.len().max(1));
        scale.ticks = ticks.into_iter().step_by(stride).collect();
        scale
    }
}

fn create_numeric_ticks([low, high]: [f64; 2], max_tick_count: usize) -> Vec<(f64, String)> {
    let mut ticks = Vec::new();
    for value in RangedCoordf64::from(low..high).key_points(max_tick_count) {
        let is_zero = value.abs() < 1e-9 * (high - low);
        let rounded: f64 =
            if is_zero { 0.0 } else { format!("{value:.9e}").parse().unwrap_or(value) };
        let is_fixed_point = rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs());
        let label = if is_fixed_point { format!("{rounded}") } else { format!("{rounded:e}") };
        ticks.push((value, label.replace('-', "−")));
    }
    ticks
}
