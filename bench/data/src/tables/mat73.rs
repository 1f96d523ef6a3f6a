//! MATLAB's format 7.3, which is HDF5 with the axes reversed.

use anyhow::{Context, Result, bail};
use hdf5_pure::{AttrValue, Dataset, File, Group, Object};

use crate::tables::{
    array::{Array, ArrayFile, ArrayValues},
    feature_table::validate_shape,
};

impl ArrayFile for File {
    fn list_names(&self) -> Result<Vec<String>> {
        let names = [self.root().datasets()?, self.root().groups()?].concat();
        Ok(names.into_iter().filter(|name| !name.starts_with('#')).collect())
    }

    fn read_array(&mut self, name: &str) -> Result<Array> {
        match self.dataset(name) {
            Ok(dataset) => read_dense_array(&dataset),
            Err(_) => read_sparse_array(&self.group(name)?),
        }
    }
}

fn read_dense_array(dataset: &Dataset) -> Result<Array> {
    let attributes = dataset.attrs()?;
    if attributes.contains_key("MATLAB_empty") {
        return Ok(Array::from_strings(Vec::new()));
    }
    let shape: Vec<usize> = dataset.shape()?.iter().rev().map(|&size| size as usize).collect();
    validate_shape(&shape)?;
    let values = match attributes
        .get("MATLAB_class")
        .and_then(AttrValue::as_str)
        .unwrap_or("double")
    {
        "char" => {
            let text: Vec<char> = dataset
                .read_u32()?
                .into_iter()
                .map(|unit| char::from_u32(unit).unwrap_or('\u{fffd}'))
                .collect();
            return Ok(Array::from_characters(shape.first().copied().unwrap_or(1), &text));
        }
        "cell" => {
            return Array::from_cells(dataset.dereference()?.into_iter().map(|cell| match cell {
                Object::Dataset(cell) if cell.dereference().is_err() => read_dense_array(&cell),
                _ => bail!("expected one label in each cell"),
            }));
        }
        "int64" => ArrayValues::Integers(dataset.read_i64()?.into_iter().map(i128::from).collect()),
        "uint64" => {
            ArrayValues::Integers(dataset.read_u64()?.into_iter().map(i128::from).collect())
        }
        "double" | "single" | "logical" | "int8" | "uint8" | "int16" | "uint16" | "int32"
        | "uint32" => ArrayValues::Floats(dataset.read_f64()?),
        other => {
            bail!(
                "the variable is a MATLAB {other}; save it as a plain array or a cell array of text"
            )
        }
    };
    Ok(Array::from_column_major(shape, values))
}

fn read_sparse_array(group: &Group) -> Result<Array> {
    let row_count = group
        .attrs()?
        .get("MATLAB_sparse")
        .and_then(AttrValue::as_u64)
        .context("expected an array of real numbers or text")?;
    let read_indices = |name: &str| {
        anyhow::Ok(
            group
                .dataset(name)?
                .read_u64()?
                .into_iter()
                .map(|index| index as usize)
                .collect::<Vec<_>>(),
        )
    };
    Array::from_sparse(
        row_count as usize,
        &read_indices("jc")?,
        &read_indices("ir")?,
        &group.dataset("data")?.read_f64()?,
    )
}
