//! Renders a figure as SVG, with plotters.

use anyhow::Result;
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::figure::{
    axis_scale::LINE_HEIGHT,
    font::{FONT_FAMILIES, FONT_SIZE, fit_text, measure_text},
    layout::{FIGURE_WIDTH, FigureLayout, LEGEND_MARK_WIDTH, LegendEntry, PanelFrame},
    model::{Figure, Mark, MarkShape},
};

/// Okabe and Ito's colors, which are distinguishable with color blindness. Further series repeat
/// them with another marker and a dashed line.
const COLORS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(0, 0, 0),
    RGBColor(86, 180, 233),
    RGBColor(204, 121, 167),
];
const GRID: RGBColor = RGBColor(229, 229, 229);
const EDGE: RGBColor = RGBColor(130, 130, 130);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type PixelPosition = (i32, i32);

pub(crate) fn render_svg(figure: &Figure) -> Result<String> {
    let layout = FigureLayout::new(figure);
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (FIGURE_WIDTH as u32, layout.height as u32))
            .into_drawing_area();
        area.fill(&WHITE)?;
        for &LegendEntry { series, ref name, x, y } in &layout.legend {
            let has_any_shape = |shapes: [MarkShape; 2]| {
                figure
                    .panels
                    .iter()
                    .flat_map(|panel| &panel.marks)
                    .any(|mark| mark.series == series && shapes.contains(&mark.shape))
            };
            if has_any_shape([MarkShape::Line, MarkShape::HorizontalRule]) {
                draw_line(&area, series, vec![(x, y), (x + LEGEND_MARK_WIDTH - 8, y)])?;
            }
            if has_any_shape([MarkShape::Dots, MarkShape::SmallDots]) {
                draw_marker(&area, series, (x + LEGEND_MARK_WIDTH / 2 - 4, y), 7)?;
            }
            draw_text(&area, name, HPos::Left, (x + LEGEND_MARK_WIDTH, y))?;
        }
        for (panel, frame) in figure.panels.iter().zip(&layout.frames) {
            draw_axes(&area, frame)?;
            panel.marks.iter().try_for_each(|mark| draw_mark(&area, frame, mark))?;
        }
        draw_axis_labels(&area, figure, &layout)?;
        area.present()?;
    }
    // Coordinates are in half pixels, so that curves are smooth.
    let format_size = |scale: i32| {
        format!("width=\"{}\" height=\"{}\"", FIGURE_WIDTH / scale, layout.height / scale)
    };
    Ok(svg.replacen(&format_size(1), &format_size(2), 1).replace(" opacity=\"1\"", ""))
}

fn create_text_style(anchor: HPos) -> TextStyle<'static> {
    // plotters divides the font size by 1.24 when it writes SVG.
    TextStyle::from((FONT_FAMILIES, FONT_SIZE * 1.24)).pos(Pos::new(anchor, VPos::Center))
}

fn draw_text(area: &Area, text: &str, anchor: HPos, position: PixelPosition) -> Result<()> {
    Ok(area.draw_text(text, &create_text_style(anchor), position)?)
}

fn draw_axis_labels(area: &Area, figure: &Figure, layout: &FigureLayout) -> Result<()> {
    let (Some(first), Some(last)) = (layout.frames.first(), layout.frames.last()) else {
        return Ok(());
    };
    let [x, y] = [(&figure.x.label, FIGURE_WIDTH), (&figure.y.label, layout.height)]
        .map(|(label, max_width)| fit_text(label, max_width - 8));
    let clamp_center = |middle: i32, label: &str, max_width: i32| {
        middle.min(max_width - measure_text(label) / 2 - 4).max(measure_text(label) / 2 + 4)
    };
    if !x.is_empty() {
        draw_text(
            area,
            &x,
            HPos::Center,
            (
                clamp_center((first.x.pixel_range[0] + FIGURE_WIDTH) / 2, &x, FIGURE_WIDTH),
                layout.height - LINE_HEIGHT / 2 - 6,
            ),
        )?;
    }
    if !y.is_empty() {
        let middle =
            clamp_center((first.y.pixel_range[1] + last.y.pixel_range[0]) / 2, &y, layout.height);
        area.draw_text(
            &y,
            &create_text_style(HPos::Center).transform(FontTransform::Rotate270),
            (LINE_HEIGHT / 2, middle),
        )?;
    }
    Ok(())
}

fn draw_axes(area: &Area, frame: &PanelFrame) -> Result<()> {
    let [left, right] = frame.x.pixel_range;
    let [bottom, top] = frame.y.pixel_range;
    for (x, label) in &frame.x.ticks {
        area.draw(&PathElement::new([(*x, top), (*x, bottom)], GRID.stroke_width(2)))?;
        draw_text(area, label, HPos::Center, (*x, bottom + LINE_HEIGHT / 2 + 6))?;
    }
    for (y, label) in &frame.y.ticks {
        area.draw(&PathElement::new([(left, *y), (right, *y)], GRID.stroke_width(2)))?;
        if frame.has_y_labels {
            draw_text(area, label, HPos::Right, (left - 8, *y))?;
        }
    }
    for (line, line_index) in frame.title.iter().rev().zip(0..) {
        draw_text(
            area,
            line,
            HPos::Center,
            ((left + right) / 2, top - LINE_HEIGHT / 2 - 4 - line_index * LINE_HEIGHT),
        )?;
    }
    Ok(area.draw(&Rectangle::new([(left, top), (right, bottom)], EDGE.stroke_width(1)))?)
}

fn draw_mark(area: &Area, PanelFrame { x, y, .. }: &PanelFrame, mark: &Mark) -> Result<()> {
    let finite = mark.points.iter().filter(|point| point.iter().all(|value| value.is_finite()));
    let positions: Vec<PixelPosition> =
        finite.map(|point| (x.to_pixel(point[0]), y.to_pixel(point[1]))).collect();
    let create_fill = |intensity: f64| {
        let RGBColor(red, green, blue) = COLORS[mark.series % COLORS.len()];
        let [red, green, blue] = [red, green, blue]
            .map(|value| (255.0 - intensity * f64::from(255 - value)).round() as u8);
        RGBColor(red, green, blue).filled()
    };
    match mark.shape {
        _ if positions.is_empty() => {}
        MarkShape::Line => draw_line(area, mark.series, positions)?,
        MarkShape::ShadedArea => area.draw(&Polygon::new(positions, create_fill(0.2)))?,
        MarkShape::Dots => positions
            .into_iter()
            .try_for_each(|position| draw_marker(area, mark.series, position, 7))?,
        MarkShape::SmallDots => positions
            .into_iter()
            .try_for_each(|position| draw_marker(area, mark.series, position, 4))?,
        MarkShape::HorizontalRule => positions.into_iter().try_for_each(|(_, position)| {
            draw_line(area, mark.series, x.pixel_range.map(|end| (end, position)).into())
        })?,
        MarkShape::VerticalRule => positions.into_iter().try_for_each(|(position, _)| {
            area.draw(&PathElement::new(
                y.pixel_range.map(|end| (position, end)),
                EDGE.stroke_width(3),
            ))
        })?,
        MarkShape::Tiles(intensity) => {
            let corners = |point: &[f64; 2]| {
                [-0.5, 0.5].map(|side| (x.to_pixel(point[0] + side), y.to_pixel(point[1] + side)))
            };
            mark.points.iter().try_for_each(|point| {
                area.draw(&Rectangle::new(corners(point), create_fill(intensity)))
            })?;
        }
    }
    Ok(())
}

fn draw_line(area: &Area, series: usize, positions: Vec<PixelPosition>) -> Result<()> {
    let style = COLORS[series % COLORS.len()].stroke_width(3);
    match series / COLORS.len() {
        0 => area.draw(&PathElement::new(positions, style))?,
        cycle => area.draw(&plotters::element::DashedPathElement::new(
            positions,
            16 / cycle.min(4) as i32,
            6,
            style,
        ))?,
    }
    Ok(())
}

fn draw_marker(area: &Area, series: usize, (x, y): PixelPosition, size: i32) -> Result<()> {
    let color = COLORS[series % COLORS.len()];
    match series / COLORS.len() % 5 {
        0 => area.draw(&Circle::new((x, y), size, color.filled()))?,
        1 => area.draw(&TriangleMarker::new((x, y), size + 2, color.filled()))?,
        2 => area.draw(&Cross::new((x, y), size, color.stroke_width(2)))?,
        3 => area.draw(&Circle::new((x, y), size, color.stroke_width(2)))?,
        _ => area
            .draw(&Rectangle::new([(x - size, y - size), (x + size, y + size)], color.filled()))?,
    }
    Ok(())
}
