//! Selects the reader of a table file by its extension.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, bail};
use shiftbench_config::TableLayout;

use crate::tables::{
    array::ArrayFile,
    array_formats::{read_array_table, summarize_variables},
    catch_panic::catch_panic,
    delimited::{outline_delimited_table, read_delimited_table},
    feature_table::FeatureTable,
    mat5::Mat5File,
    numpy::SingleArrayFile,
    outline::TableOutline,
    parquet_reader::{outline_parquet_table, read_parquet_table},
};

pub fn read_table(path: &Path, layout: &TableLayout) -> Result<FeatureTable> {
    read_with_format(path, |format| match format {
        TableFormat::Delimited => read_delimited_table(path, layout),
        TableFormat::Parquet => read_parquet_table(path, layout),
        TableFormat::Arrays(mut file) => read_array_table(&mut *file, path, layout),
    })
}

/// Summarizes a file's columns or variables, so that its layout can be inferred.
pub fn outline_table(path: &Path) -> Result<TableOutline> {
    read_with_format(path, |format| match format {
        TableFormat::Delimited => outline_delimited_table(path),
        TableFormat::Parquet => outline_parquet_table(path),
        TableFormat::Arrays(mut file) => {
            summarize_variables(&mut *file).map(TableOutline::Variables)
        }
    })
}

pub fn is_table(path: &Path) -> bool {
    ["mat", "npz", "npy", "csv", "tsv", "txt", "parquet", "pq"]
        .contains(&&*get_lowercase_extension(path))
}

enum TableFormat {
    Delimited,
    Parquet,
    Arrays(Box<dyn ArrayFile>),
}

fn read_with_format<T>(path: &Path, read: impl FnOnce(TableFormat) -> Result<T>) -> Result<T> {
    catch_panic(|| read(detect_format(path)?))
        .unwrap_or_else(|| Err(anyhow!("the file is corrupt")))
        .with_context(|| path.display().to_string())
}

fn detect_format(path: &Path) -> Result<TableFormat> {
    let mut first_bytes = Vec::new();
    File::open(path)?.take(128).read_to_end(&mut first_bytes)?;
    Ok(match &*get_lowercase_extension(path) {
        "mat" if first_bytes.starts_with(b"MATLAB 7.3") => {
            TableFormat::Arrays(Box::new(hdf5_pure::File::open(path)?))
        }
        "mat" => TableFormat::Arrays(Box::new(Mat5File::open(path)?)),
        "npz" => TableFormat::Arrays(Box::new(npyz::npz::NpzArchive::open(path)?)),
        "npy" => TableFormat::Arrays(Box::new(SingleArrayFile(path.into()))),
        "csv" | "tsv" | "txt" => TableFormat::Delimited,
        "parquet" | "pq" => TableFormat::Parquet,
        _ => bail!("expected a .mat, .npy, .npz, .csv, .tsv or .parquet file"),
    })
}

fn get_lowercase_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
