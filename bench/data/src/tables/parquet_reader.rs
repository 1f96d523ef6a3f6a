//! Parquet files, with one column per feature or a list of features in one column.

use std::{fs::File, path::Path};

use anyhow::{Context, Result, bail, ensure};
use parquet::{
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
};
use shiftbench_config::TableLayout;

use crate::tables::{
    column_formats::{ColumnRole, TableBuilder},
    feature_table::{FeatureTable, validate_shape},
    outline::{ColumnSummary, TableOutline},
};

fn open_parquet(path: &Path) -> Result<(SerializedFileReader<File>, Vec<String>)> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let fields = reader.metadata().file_metadata().schema().get_fields();
    let header = fields.iter().map(|field| field.name().into()).collect();
    Ok((reader, header))
}

pub fn read_parquet_table(path: &Path, layout: &TableLayout) -> Result<FeatureTable> {
    let (reader, header) = open_parquet(path)?;
    let mut builder = TableBuilder::new(&header, layout)?;
    let mut first_feature_dim = None;
    for (row, row_number) in reader.get_row_iter(None)?.zip(1..) {
        let previous_value_count = builder.values.len();
        for (column, (name, field)) in row?.get_column_iter().enumerate() {
            match builder.roles[column] {
                ColumnRole::Feature | ColumnRole::Blank => {
                    append_values(field, &mut builder.values)
                }
                _ => builder.push_text(column, &convert_to_text(field)),
            }
            .with_context(|| format!("row {row_number}, column `{name}`"))?;
        }
        builder.finish_row(row_number);
        let feature_dim = builder.values.len() - previous_value_count;
        let expected_dim = *first_feature_dim.get_or_insert(feature_dim);
        ensure!(
            feature_dim == expected_dim,
            "row {row_number} has {feature_dim} features, and row 1 has {expected_dim}"
        );
        validate_shape(&[reader.metadata().file_metadata().num_rows() as usize, expected_dim])?;
    }
    builder.into_table()
}

pub fn outline_parquet_table(path: &Path) -> Result<TableOutline> {
    let (reader, header) = open_parquet(path)?;
    let mut columns = ColumnSummary::from_header(&header);
    for row in reader.get_row_iter(None)? {
        for (column, (_, field)) in columns.iter_mut().zip(row?.get_column_iter()) {
            let is_list = matches!(field, Field::ListInternal(_));
            column.update_statistics(
                &if is_list { "0.5".into() } else { convert_to_text(field) },
                is_list || convert_to_float(field).is_ok(),
            );
        }
    }
    Ok(TableOutline::from_columns(columns))
}

fn append_values(field: &Field, values: &mut Vec<f64>) -> Result<()> {
    match field {
        Field::ListInternal(list) => {
            list.elements().iter().try_for_each(|element| append_values(element, values))
        }
        field => convert_to_float(field).map(|value| values.push(value)),
    }
}

fn convert_to_float(field: &Field) -> Result<f64> {
    Ok(match *field {
        Field::Bool(value) => value.into(),
        Field::Byte(value) => value.into(),
        Field::Short(value) => value.into(),
        Field::Int(value) => value.into(),
        Field::Long(value) => value as f64,
        Field::UByte(value) => value.into(),
        Field::UShort(value) => value.into(),
        Field::UInt(value) => value.into(),
        Field::ULong(value) => value as f64,
        Field::Float16(value) => value.into(),
        Field::Float(value) => value.into(),
        Field::Double(value) => value,
        Field::Decimal(_) => field.to_string().parse()?,
        Field::Null => bail!("the value is missing"),
        _ => bail!("{field} is not a number; if the column is not a feature, list it in `ignore`"),
    })
}

fn convert_to_text(field: &Field) -> String {
    match field {
        Field::Str(text) => text.clone(),
        Field::Null => String::new(),
        Field::Long(_) | Field::ULong(_) => field.to_string(),
        field => {
            convert_to_float(field).map_or_else(|_| field.to_string(), |value| value.to_string())
        }
    }
}
