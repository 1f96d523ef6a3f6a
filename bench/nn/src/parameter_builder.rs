//! Declaring the parameters of a network, before they have values.

use anyhow::{Context, Result, ensure};
use rand::RngExt;
use rand_distr::StandardNormal;
use shiftbench_core::{RngStream, StateDict};

use crate::state_dict::{to_float_dtype, to_pytorch_shape};

/// How a parameter is initialized. Each parameter is sampled from an RNG stream keyed by its name,
/// so adding a layer does not change the others.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    Constant(f32),
    Normal { deviation: f32 },
    Uniform { bound: f32 },
}

/// A handle to one tensor of `Parameters`.
#[derive(Clone, Copy, Debug)]
pub struct Parameter<const D: usize> {
    pub(crate) index: usize,
    pub(crate) shape: [usize; D],
}

pub(crate) struct ParameterDeclaration {
    pub name: String,
    pub shape: Vec<usize>,
    init: Init,
    pub is_trainable: bool,
}

impl ParameterDeclaration {
    pub fn sample_initial_values(&self, seed: u64) -> Vec<f32> {
        let mut rng = RngStream::Initialization.create_rng(seed, 0, &self.name);
        let sample_value = |_| match self.init {
            Init::Constant(value) => value,
            Init::Normal { deviation } => deviation * rng.sample::<f32, _>(StandardNormal),
            Init::Uniform { bound } => bound * (2.0 * rng.random::<f32>() - 1.0),
        };
        (0..self.shape.iter().product()).map(sample_value).collect()
    }
}

/// Collects the names and shapes of a network's parameters.
#[derive(Default)]
pub struct ParameterBuilder {
    pub(crate) declarations: Vec<ParameterDeclaration>,
}

impl ParameterBuilder {
    pub fn declare_parameter<const D: usize>(
        &mut self,
        name: String,
        shape: [usize; D],
        init: Init,
        is_trainable: bool,
    ) -> Parameter<D> {
        let is_unique = self.declarations.iter().all(|other| other.name != name);
        assert!(is_unique, "the parameter name `{name}` is declared twice");
        self.declarations.push(ParameterDeclaration {
            name,
            shape: shape.into(),
            init,
            is_trainable,
        });
        Parameter { index: self.declarations.len() - 1, shape }
    }

    /// Declares a tensor that persists between steps and has no gradient.
    pub fn declare_buffer<const D: usize>(
        &mut self,
        name: String,
        shape: [usize; D],
        init: Init,
    ) -> Parameter<D> {
        self.declare_parameter(name, shape, init, false)
    }

    pub fn count_parameters(&self) -> usize {
        self.declarations.len()
    }

    /// Returns the name and the handle of the running mean and variance of every batch norm.
    pub(crate) fn list_running_statistics(&self) -> Vec<(String, Parameter<1>)> {
        let mut statistics = Vec::new();
        for (index, declaration) in self.declarations.iter().enumerate() {
            if declaration.name.contains(".running_") {
                statistics.push((
                    declaration.name.clone(),
                    Parameter { index, shape: [declaration.shape[0]] },
                ));
            }
        }
        statistics
    }

    /// Checks that `tensors` has a floating-point tensor of the right shape for every parameter.
    pub fn validate_state_dict(&self, tensors: &StateDict) -> Result<()> {
        for ParameterDeclaration { name, shape, .. } in &self.declarations {
            let expected_shape = to_pytorch_shape(shape);
            let tensor = tensors.get(name).with_context(|| {
                format!("missing tensor `{name}` with shape {expected_shape:?}")
            })?;
            ensure!(
                tensor.shape == expected_shape,
                "`{name}` has the shape {:?}, expected {expected_shape:?}",
                tensor.shape
            );
            ensure!(
                to_float_dtype(tensor.dtype).is_some(),
                "`{name}` has the type {}, expected a floating-point type",
                tensor.dtype
            );
        }
        Ok(())
    }
}
