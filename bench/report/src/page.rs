//! A page of sections, and its files: HTML, Markdown, LaTeX, and one file per table and figure.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Result;
use minijinja::{Environment, Value, context, syntax::SyntaxConfig};
use rayon::prelude::*;
use serde::Serialize;
use shiftbench_core::write_atomically;

use crate::{
    csv_output::{PREDICTIONS_FILE, serialize_formatted_table},
    escape::{escape_latex, escape_markdown},
    figure::{model::Figure, pdf::convert_svg_to_pdf, svg::render_svg},
    formatted_table::FormattedTable,
};

/// Lists a directory's generated files, so that obsolete ones can be removed without touching others.
const WRITTEN_FILE_LIST: &str = ".written";

#[derive(Serialize)]
pub(crate) struct Page {
    pub title: String,
    pub summary: String,
    pub sections: Vec<Section>,
    /// The details that the cells of the tables link to.
    pub details: Vec<CellDetail>,
}

#[derive(Serialize)]
pub(crate) struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Block {
    Text(String),
    List(Vec<String>),
    Command(String),
    Table(FormattedTable),
    Figure(Figure),
}

#[derive(Serialize)]
pub(crate) struct CellDetail {
    pub anchor: String,
    pub title: String,
    /// One description per run.
    pub runs: Vec<String>,
    pub command: String,
}

/// File contents by relative path.
pub(crate) type FileContents = BTreeMap<String, Vec<u8>>;

impl Page {
    /// Writes the page and `extra_files`, which replace generated files of the same name.
    pub fn write_files(mut self, directory: &Path, extra_files: FileContents) -> Result<()> {
        self.sections.retain(|section| !section.blocks.is_empty());
        let templates = load_templates()?;
        let mut outputs = FileContents::new();
        let mut figures = Vec::new();
        let mut drawings = BTreeMap::new();
        for block in self.sections.iter().flat_map(|section| &section.blocks) {
            match block {
                Block::Table(table) => {
                    let latex = templates.get_template("table.tex")?.render(context! { table })?;
                    outputs.insert(format!("tables/{}.tex", table.name), latex.into());
                    outputs.insert(
                        format!("tables/{}.csv", table.name),
                        serialize_formatted_table(table)?,
                    );
                }
                Block::Figure(figure) => figures.push(figure),
                _ => {}
            }
        }
        let render_figure = |figure: &&Figure| {
            let svg = render_svg(figure)?;
            let pdf = convert_svg_to_pdf(&svg)?;
            Ok((svg, pdf))
        };
        let rendered: Vec<_> = figures.par_iter().map(render_figure).collect::<Result<_>>()?;
        for (figure, (svg, pdf)) in figures.iter().zip(rendered) {
            outputs.insert(format!("figures/{}.pdf", figure.name), pdf);
            outputs.insert(format!("figures/{}.svg", figure.name), svg.clone().into());
            drawings.insert(&figure.name, svg);
        }
        let page = context! { drawings, ..Value::from_serialize(&self) };
        for name in ["index.html", "README.md", "report.tex"] {
            outputs.insert(name.into(), templates.get_template(name)?.render(&page)?.into());
        }
        outputs.extend(extra_files);
        replace_files(directory, &outputs)
    }
}

/// minijinja escapes the values in templates whose names end in `.html` or `.xml`.
pub(crate) fn load_templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    // The default delimiters would conflict with LaTeX's braces.
    let syntax = SyntaxConfig::builder()
        .block_delimiters("[%", "%]")
        .variable_delimiters("[=", "=]")
        .comment_delimiters("[#", "#]")
        .build()?;
    templates.set_syntax(syntax);
    templates.set_trim_blocks(true);
    templates.set_keep_trailing_newline(true);
    templates.add_filter("md", escape_markdown);
    templates.add_filter("tex", escape_latex);
    for (name, source) in [
        ("index.html", include_str!("../templates/page.html")),
        ("README.md", include_str!("../templates/page.md.jinja")),
        ("report.tex", include_str!("../templates/page.tex.jinja")),
        ("table.md", include_str!("../templates/table.md.jinja")),
        ("table.tex", include_str!("../templates/table.tex.jinja")),
        ("junit.xml", include_str!("../templates/junit.xml")),
    ] {
        templates.add_template(name, source)?;
    }
    Ok(templates)
}

fn replace_files(directory: &Path, files: &FileContents) -> Result<()> {
    let previous_list = fs::read_to_string(directory.join(WRITTEN_FILE_LIST)).unwrap_or_default();
    for name in previous_list.lines() {
        if is_removable_file(name) && !files.contains_key(name) {
            // The user may have removed the file already.
            let _ = fs::remove_file(directory.join(name));
        }
    }
    files
        .par_iter()
        .try_for_each(|(name, content)| write_if_changed(&directory.join(name), content))?;
    let list: String = files.keys().map(|name| format!("{name}\n")).collect();
    write_if_changed(&directory.join(WRITTEN_FILE_LIST), list.as_bytes())
}

/// Returns whether `name` has the form of an optional generated file.
fn is_removable_file(name: &str) -> bool {
    match name.split_once('/') {
        Some(("tables" | "figures" | "predictions", file_name)) => !file_name.contains('/'),
        _ => name == PREDICTIONS_FILE,
    }
}

fn write_if_changed(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|previous| previous == content) {
        return Ok(());
    }
    write_atomically(path, content)
}
