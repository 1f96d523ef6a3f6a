//! `sweep = { mu = [0.2, 0.5], train.steps = [100, 200] }`: the Cartesian product of the lists.

use anyhow::Result;
use toml::{
    Spanned,
    de::{DeString, DeTable, DeValue},
};

use crate::document::{SuiteDocument, TomlNode};

const MAX_POINT_COUNT: usize = 10_000;

/// One combination of the swept values.
#[derive(Clone, Default)]
pub(crate) struct SweepPoint<'a> {
    /// Such as `mu=0.2 train.steps=100`.
    pub variant: String,
    /// The tables to merge into the method's table.
    pub layers: Vec<TomlNode<'a>>,
}

type KeyPath<'a> = Vec<Spanned<DeString<'a>>>;

pub(crate) fn expand_sweep<'a>(
    document: &SuiteDocument,
    sweep: TomlNode<'a>,
) -> Result<Vec<SweepPoint<'a>>> {
    let span = sweep.span();
    let mut axes = Vec::new();
    collect_axes(document, Vec::new(), sweep, &mut axes)?;
    axes.sort_by_key(|(_, values)| values[0].span().start);
    let point_count = axes
        .iter()
        .fold(1usize, |point_count, (_, values)| point_count.saturating_mul(values.len()));
    if axes.is_empty() || point_count > MAX_POINT_COUNT {
        return Err(document.create_error(
            span,
            format!("a sweep needs a hyperparameter, and has at most {MAX_POINT_COUNT} points"),
        ));
    }

    let mut points = vec![SweepPoint::default()];
    for (path, values) in axes {
        let key = path.iter().map(|key| key.get_ref().as_ref()).collect::<Vec<_>>().join(".");
        let mut choices: Vec<(String, TomlNode)> = Vec::new();
        for value in values {
            let text = format_value(&document.deserialize_node(value.clone(), &[])?);
            if choices.iter().any(|(other, _)| *other == text) {
                return Err(document
                    .create_error(value.span(), format!("the sweep has {key} = {text} twice")));
            }
            choices.push((text, nest_value(&path, value)));
        }
        let extend_point =
            |point: &SweepPoint<'a>, (text, layer): &(String, TomlNode<'a>)| SweepPoint {
                variant: format!("{} {key}={text}", point.variant).trim_start().into(),
                layers: [&point.layers[..], std::slice::from_ref(layer)].concat(),
            };
        points = points
            .iter()
            .flat_map(|point| choices.iter().map(|choice| extend_point(point, choice)))
            .collect();
    }
    Ok(points)
}

fn collect_axes<'a>(
    document: &SuiteDocument,
    path: KeyPath<'a>,
    node: TomlNode<'a>,
    axes: &mut Vec<(KeyPath<'a>, Vec<TomlNode<'a>>)>,
) -> Result<()> {
    let span = node.span();
    match node.into_inner() {
        DeValue::Table(table) => table.into_iter().try_for_each(|(key, value)| {
            collect_axes(document, [&path[..], &[key]].concat(), value, axes)
        }),
        DeValue::Array(values) if !values.is_empty() && !path.is_empty() => {
            axes.push((path, values.into_iter().collect()));
            Ok(())
        }
        _ => Err(document.create_error(
            span,
            "a sweep gives each hyperparameter a list of values, as in sweep = { dim = [10, 20] }",
        )),
    }
}

/// Wraps `value` in one table for each key of `path`.
fn nest_value<'a>(path: &KeyPath<'a>, value: TomlNode<'a>) -> TomlNode<'a> {
    path.iter().rev().fold(value, |inner, key| {
        Spanned::new(inner.span(), DeValue::Table(DeTable::from_iter([(key.clone(), inner)])))
    })
}

/// Formats `value` without commas, at which `--only` splits, and without directories, which records
/// must not contain.
fn format_value(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.rsplit('/').next().unwrap_or(text).replace(',', ""),
        toml::Value::Float(number) => number.to_string(),
        toml::Value::Array(values) => {
            format!("[{}]", values.iter().map(format_value).collect::<Vec<_>>().join("+"))
        }
        other => other.to_string().replace(',', ""),
    }
}
