//! A domain's features in a cache file that every run maps into memory. It holds no labels.

use std::path::Path;

use anyhow::Result;
use safetensors::Dtype;
use shiftbench_core::{TensorFile, TensorFileWriter, TensorMetadata};

const FEATURES_TENSOR: &str = "features";

pub struct FeatureCache {
    file: TensorFile,
    pub feature_dim: usize,
}

impl FeatureCache {
    /// Writes `values`, which holds consecutive samples of `feature_dim` values each.
    pub fn write(path: &Path, values: &[f32], feature_dim: usize) -> Result<()> {
        let mut writer = TensorFileWriter::create(path, &[FEATURES_TENSOR], TensorMetadata::new())?;
        writer.write_bytes(bytemuck::cast_slice(values))?;
        writer.finish_tensor(
            FEATURES_TENSOR,
            Dtype::F32,
            vec![values.len() / feature_dim, feature_dim],
        );
        writer.commit()
    }

    /// Opens the file and verifies its checksum.
    pub fn open(path: &Path) -> Result<Self> {
        let file = TensorFile::open_verified(path)?;
        let (shape, _) = file.get_tensor(FEATURES_TENSOR)?;
        Ok(Self { feature_dim: shape[1], file })
    }

    pub fn get_sample(&self, index: usize) -> &[f32] {
        let (_, bytes) = self.file.get_tensor(FEATURES_TENSOR).expect("`open` found the tensor");
        &bytemuck::cast_slice(bytes)[index * self.feature_dim..][..self.feature_dim]
    }
}
