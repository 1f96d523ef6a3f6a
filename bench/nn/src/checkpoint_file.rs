//! A tensor file that holds the state of an unfinished run or the weights of a finished one.

use std::path::Path;

use anyhow::{Context, Result};
use burn::tensor::{Device, Tensor};
use serde::{Serialize, de::DeserializeOwned};
use shiftbench_core::{StateDict, TensorFile, TensorMetadata, write_tensor_file};

use crate::state_dict::{download_parameter, upload_parameter};

#[derive(Default)]
pub struct CheckpointFile {
    tensors: StateDict,
    metadata: TensorMetadata,
}

impl CheckpointFile {
    pub fn read(path: &Path) -> Result<Self> {
        let file = TensorFile::open_verified(path)?;
        Ok(Self { tensors: file.read_tensors(), metadata: file.read_metadata() })
    }

    pub fn write(self, path: &Path) -> Result<()> {
        write_tensor_file(path, &self.tensors, self.metadata)
    }

    pub fn insert_tensors(&mut self, name: &str, tensors: &[Tensor<1>]) {
        for (index, tensor) in tensors.iter().enumerate() {
            self.tensors.insert(
                format!("{name}/{index}"),
                download_parameter(tensor.clone(), &tensor.dims()),
            );
        }
    }

    /// Removes the list of tensors called `name`. The list is empty if there is none.
    pub fn take_tensors(&mut self, name: &str, device: &Device) -> Vec<Tensor<1>> {
        let mut tensors = Vec::new();
        while let Some(tensor) = self.tensors.remove(&format!("{name}/{}", tensors.len())) {
            tensors.push(upload_parameter(&tensor, device));
        }
        tensors
    }

    pub fn insert_metadata(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        self.metadata.insert(key.into(), serde_json::to_value(value)?);
        Ok(())
    }

    pub fn get_metadata<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let value =
            self.metadata.get(key).with_context(|| format!("the checkpoint has no `{key}`"))?;
        Ok(T::deserialize(value)?)
    }
}
