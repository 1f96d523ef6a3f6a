//! Tensors in host memory, independent of any tensor library.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use faer::{Mat, MatRef};
use safetensors::Dtype;

/// Tensors by name, in PyTorch's shapes.
pub type StateDict = BTreeMap<String, HostTensor>;

/// A row-major tensor of little-endian values.
#[derive(Clone)]
pub struct HostTensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl HostTensor {
    pub fn from_f32(shape: Vec<usize>, values: &[f32]) -> Self {
        Self { dtype: Dtype::F32, shape, bytes: bytemuck::cast_slice(values).into() }
    }

    pub fn from_matrix(matrix: MatRef<f64>) -> Self {
        let values = matrix.row_iter().flat_map(|row| row.iter());
        Self {
            dtype: Dtype::F64,
            shape: vec![matrix.nrows(), matrix.ncols()],
            bytes: values.flat_map(|value| value.to_le_bytes()).collect(),
        }
    }

    pub fn to_matrix(&self) -> Result<Mat<f64>> {
        let (Dtype::F64, &[row_count, column_count]) = (self.dtype, &self.shape[..]) else {
            bail!("expected a float64 matrix, found {} with shape {:?}", self.dtype, self.shape);
        };
        let values: Vec<f64> =
            self.bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
        Ok(MatRef::from_row_major_slice(&values, row_count, column_count).to_owned())
    }
}
