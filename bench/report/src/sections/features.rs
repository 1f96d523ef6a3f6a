//! Figures of the features: t-SNE, characteristic functions and norms.

use shiftbench_core::{FeatureNorms, QuantileSummary, SelectionCriterion, compute_mean};
use shiftbench_store::EmbeddingSummary;

use crate::{
    figure::model::{Axis, Figure, MarkShape, Panel, Ticks},
    sections::detail_focus::DetailFocus,
};

/// One model's embedding of each domain.
pub(crate) struct ModelEmbeddings<'a> {
    pub title: &'a str,
    pub domains: &'a [EmbeddingSummary],
}

pub(crate) fn plot_features(focus: &DetailFocus) -> Vec<Figure> {
    let mut models = Vec::new();
    let mut first_run = None;
    for row in &focus.rows {
        if let Some(&run) = focus.list_runs(row).first()
            && let Some(output) = run.record.output()
            && !output.embeddings.is_empty()
        {
            models.push(ModelEmbeddings { title: &row.title, domains: &output.embeddings });
            first_run.get_or_insert(run);
        }
    }
    let mut figures = Vec::new();
    if let Some(run) = first_run
        && let Some(domain_names) = focus.table.results.manifest.task_domains.get(focus.task)
    {
        let mut domain_names = domain_names.clone();
        if let Some(target_name) = domain_names.last_mut() {
            *target_name += " (target)";
        }
        let format_caption = |content: &str| {
            focus.format_caption(&format!(
                "{content}, at the last step of seed {}.",
                run.planned.seed
            ))
        };
        figures = plot_embeddings(&models, &domain_names, &run.get_classes(), format_caption);
    }
    figures.extend(plot_feature_norms(focus));
    figures
}

/// Returns the t-SNE by domain, the t-SNE by class and the characteristic functions.
pub(crate) fn plot_embeddings(
    models: &[ModelEmbeddings],
    domain_names: &[String],
    classes: &[String],
    format_caption: impl Fn(&str) -> String,
) -> Vec<Figure> {
    let create_figure = |name: &str, content: &str, legend: &[String]| Figure {
        name: name.into(),
        caption: format_caption(content),
        legend: legend.into(),
        max_columns: 2,
        x: Axis::hidden(),
        y: Axis::hidden(),
        panels: models.iter().map(|model| Panel::new(model.title)).collect(),
    };
    let mut by_domain =
        create_figure("tsne-domains", "t-SNE of a sample of the features, by domain", domain_names);
    let mut by_class = create_figure("tsne-classes", "the same t-SNE by class", classes);
    let mut characteristic = create_figure(
        "characteristic",
        "each domain's characteristic function φ along the first principal component, from frequency 0, where φ is 1, to 2.5 over the deviation",
        domain_names,
    );
    characteristic.x = Axis::new("real part", Ticks::Shared);
    characteristic.y = Axis::new("imaginary part", Ticks::Shared);

    for (panel_index, model) in models.iter().enumerate() {
        for (domain_index, embedding) in model.domains.iter().enumerate() {
            let points = embedding.points.iter().map(|point| point.map(f64::from));
            by_domain.panels[panel_index].add_mark(
                MarkShape::SmallDots,
                domain_index,
                points.clone(),
            );
            for (point, &class) in points.zip(&embedding.labels) {
                by_class.panels[panel_index].add_mark(MarkShape::SmallDots, class, [point]);
            }
            let curve = embedding
                .characteristic
                .iter()
                .map(|value| value.map(|thousandths| f64::from(thousandths) / 1000.0));
            characteristic.panels[panel_index].add_mark(MarkShape::Line, domain_index, curve);
        }
    }
    vec![by_domain, by_class, characteristic]
}

fn plot_feature_norms(focus: &DetailFocus) -> Option<Figure> {
    let mut panel = Panel::default();
    let mut titles = Vec::new();
    for (row, runs) in focus.list_methods() {
        let norms: Option<Vec<&FeatureNorms>> = runs
            .iter()
            .map(|run| run.select_checkpoint(SelectionCriterion::Last)?.norms.as_ref())
            .collect();
        let Some(norms) = norms else { continue };
        let source_summaries: Vec<&QuantileSummary> =
            norms.iter().map(|norms| &norms.source).collect();
        let target_summaries: Vec<&QuantileSummary> =
            norms.iter().map(|norms| &norms.target).collect();
        for (series, y_offset, summaries) in
            [(0, -0.2, source_summaries), (1, 0.2, target_summaries)]
        {
            let average_decile = |decile: usize| {
                compute_mean(
                    summaries
                        .iter()
                        .filter_map(|summary| summary.deciles.get(decile).copied().map(f64::from)),
                )
            };
            let mean = compute_mean(summaries.iter().map(|summary| f64::from(summary.mean)));
            panel.add_interval(
                series,
                [mean, titles.len() as f64 + y_offset],
                Some([average_decile(1), average_decile(9)]),
            );
        }
        titles.push(row.title.clone());
    }
    if titles.is_empty() {
        return None;
    }
    Some(Figure {
        name: "norms".into(),
        caption: focus.format_caption(&format!(
            "the features' mean L2 norm at the last step, on a bar from the first decile to the ninth. Means over {}.",
            focus.table.format_seed_count()
        )),
        legend: vec!["sources".into(), "target".into()],
        max_columns: 1,
        x: Axis::numeric("feature norm"),
        y: Axis::categorical(titles),
        panels: vec![panel],
    })
}
