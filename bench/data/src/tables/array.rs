//! An array from a MAT or NumPy file.

use anyhow::{Context, Result, bail, ensure};

use crate::tables::feature_table::validate_shape;

pub trait ArrayFile {
    fn list_names(&self) -> Result<Vec<String>>;
    fn read_array(&mut self, name: &str) -> Result<Array>;
}

pub struct Array {
    pub shape: Vec<usize>,
    pub column_major: bool,
    pub values: ArrayValues,
}

pub enum ArrayValues {
    Floats(Vec<f64>),
    /// 64-bit integers, which a float would round.
    Integers(Vec<i128>),
    Strings(Vec<String>),
}

impl Array {
    pub fn from_column_major(shape: Vec<usize>, values: ArrayValues) -> Self {
        Self { shape, column_major: true, values }
    }

    pub fn from_strings(strings: Vec<String>) -> Self {
        Self::from_column_major(vec![strings.len()], ArrayValues::Strings(strings))
    }

    /// Converts MATLAB's character matrix, which has one string per row and is column-major.
    pub fn from_characters(row_count: usize, characters: &[char]) -> Self {
        let read_row = |row_index| characters.iter().skip(row_index).step_by(row_count).collect();
        Self::from_strings((0..row_count).map(read_row).collect())
    }

    /// Converts MATLAB's cell array, in which each cell holds one label.
    pub fn from_cells(cells: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        Ok(Self::from_strings(
            cells.map(|cell| Ok(cell?.into_labels()?.concat())).collect::<Result<_>>()?,
        ))
    }

    /// Converts compressed sparse columns. `column_starts` indexes `row_indices` and `values`.
    pub fn from_sparse(
        row_count: usize,
        column_starts: &[usize],
        row_indices: &[usize],
        values: &[f64],
    ) -> Result<Self> {
        let shape = vec![row_count, column_starts.len().saturating_sub(1)];
        let mut dense = vec![0.0; validate_shape(&shape)?];
        for (column, span) in column_starts.windows(2).enumerate() {
            for index in span[0]..span[1] {
                let entry =
                    row_indices.get(index).filter(|&&row| row < row_count).zip(values.get(index));
                let (row, value) = entry.context("the sparse matrix is corrupt")?;
                dense[column * row_count + row] = *value;
            }
        }
        Ok(Self::from_column_major(shape, ArrayValues::Floats(dense)))
    }

    pub fn into_labels(self) -> Result<Vec<String>> {
        ensure!(
            self.shape.iter().filter(|&&size| size > 1).count() <= 1,
            "expected one label per sample, found the shape {:?}",
            self.shape
        );
        Ok(match self.values {
            ArrayValues::Floats(values) => {
                if let Some(row) = values.iter().position(|value| value.fract() != 0.0) {
                    bail!("row {}: the label {} is not a whole number", row + 1, values[row]);
                }
                values.iter().map(f64::to_string).collect()
            }
            ArrayValues::Integers(values) => values.iter().map(i128::to_string).collect(),
            ArrayValues::Strings(strings) => strings,
        })
    }

    pub fn into_floats(self) -> Result<Vec<f64>> {
        match self.values {
            ArrayValues::Floats(values) => Ok(values),
            ArrayValues::Integers(values) => {
                Ok(values.into_iter().map(|value| value as f64).collect())
            }
            ArrayValues::Strings(_) => bail!("expected numbers, found text"),
        }
    }
}
