//! The values of a network's parameters. Layers hold handles into this list.

use std::cell::RefCell;

use burn::tensor::{Device, Tensor};
use shiftbench_backend::{OptimizerStepConfig, ParameterState, apply_optimizer_step};
use shiftbench_core::StateDict;

use crate::{
    checkpoint_file::CheckpointFile,
    parameter_builder::{Parameter, ParameterBuilder, ParameterDeclaration},
    state_dict::{download_parameter, upload_parameter},
};

pub struct Parameters {
    declarations: Vec<ParameterDeclaration>,
    /// The flattened values and their optimizer moments, in declaration order.
    states: Vec<ParameterState>,
    queued_buffer_updates: RefCell<Vec<(usize, Tensor<1>)>>,
}

/// The gradient of the parameter that was declared at `index`.
pub struct ParameterGradient {
    pub index: usize,
    pub gradient: Tensor<1>,
}

impl Parameters {
    /// Takes each parameter from `weights` if it is there, and initializes the others from `seed`.
    pub fn new(
        builder: ParameterBuilder,
        seed: u64,
        weights: Option<&StateDict>,
        device: &Device,
    ) -> Self {
        let mut states = Vec::new();
        for declaration in &builder.declarations {
            let value = match weights.and_then(|weights| weights.get(&declaration.name)) {
                Some(tensor) => upload_parameter(tensor, device),
                None => {
                    Tensor::from_floats(declaration.sample_initial_values(seed).as_slice(), device)
                }
            };
            states.push(ParameterState { value, moments: Vec::new() });
        }
        Self {
            declarations: builder.declarations,
            states,
            queued_buffer_updates: RefCell::default(),
        }
    }

    pub fn get<const D: usize>(&self, parameter: Parameter<D>) -> Tensor<D> {
        self.states[parameter.index].value.clone().reshape(parameter.shape)
    }

    pub fn set(&mut self, parameter: Parameter<1>, value: Tensor<1>) {
        self.states[parameter.index].value = value;
    }

    /// Sets `buffer` to `value` once the gradients of the current step have been computed.
    pub fn queue_buffer_update(&self, buffer: Parameter<1>, value: Tensor<1>) {
        self.queued_buffer_updates.borrow_mut().push((buffer.index, value.without_autodiff()));
    }

    /// Returns the name and the flattened value of each parameter.
    pub fn named_values(&self) -> impl Iterator<Item = (&str, Tensor<1>)> {
        let names = self.declarations.iter().map(|declaration| declaration.name.as_str());
        names.zip(self.states.iter().map(|state| state.value.clone()))
    }

    /// Replaces the values of the first `values.len()` parameters, and keeps their moments.
    pub fn set_values(&mut self, values: Vec<Tensor<1>>) {
        for (state, value) in self.states.iter_mut().zip(values) {
            state.value = value;
        }
    }

    pub fn to_state_dict(&self) -> StateDict {
        let mut tensors = StateDict::new();
        for (declaration, state) in self.declarations.iter().zip(&self.states) {
            tensors.insert(
                declaration.name.clone(),
                download_parameter(state.value.clone(), &declaration.shape),
            );
        }
        tensors
    }

    pub fn save_state(&self, checkpoint: &mut CheckpointFile) {
        let values: Vec<Tensor<1>> = self.named_values().map(|(_, value)| value).collect();
        checkpoint.insert_tensors("values", &values);
        for (index, state) in self.states.iter().enumerate() {
            checkpoint.insert_tensors(&format!("moments.{index}"), &state.moments);
        }
    }

    pub fn load_state(&mut self, checkpoint: &mut CheckpointFile, device: &Device) {
        self.set_values(checkpoint.take_tensors("values", device));
        for (index, state) in self.states.iter_mut().enumerate() {
            state.moments = checkpoint.take_tensors(&format!("moments.{index}"), device);
        }
    }

    /// Makes the trainable parameters the leaves of a new autodiff graph.
    pub fn enable_gradients(&mut self) {
        for (declaration, state) in self.declarations.iter().zip(&mut self.states) {
            if declaration.is_trainable {
                state.value = state.value.clone().autodiff().require_grad();
            }
        }
    }

    /// Returns the gradient of each parameter that `loss` depends on, and releases the graph.
    pub fn compute_gradients(&mut self, loss: Tensor<1>) -> Vec<ParameterGradient> {
        let mut graph_gradients = loss.backward();
        for (index, value) in self.queued_buffer_updates.take() {
            self.states[index].value = value;
        }
        let mut gradients = Vec::new();
        for (index, state) in self.states.iter_mut().enumerate() {
            if !state.value.is_autodiff() {
                continue;
            }
            if let Some(gradient) = state.value.grad_remove(&mut graph_gradients) {
                gradients.push(ParameterGradient { index, gradient });
            }
            state.value.inplace(Tensor::without_autodiff);
        }
        gradients
    }

    pub fn apply_gradients(
        &mut self,
        config: OptimizerStepConfig,
        gradients: Vec<ParameterGradient>,
    ) {
        let mut indices = Vec::new();
        let mut updates = Vec::new();
        for ParameterGradient { index, gradient } in gradients {
            // The tensors are moved out, so that the optimizer can update them in place.
            let ParameterState { value, moments } = &mut self.states[index];
            indices.push(index);
            updates.push((
                ParameterState { value: value.extract(), moments: std::mem::take(moments) },
                gradient,
            ));
        }
        for (index, state) in indices.into_iter().zip(apply_optimizer_step(config, updates)) {
            self.states[index] = state;
        }
    }
}

/// Scales `gradients` so that their joint L2 norm is at most `max_norm`.
pub fn clip_gradients(gradients: Vec<ParameterGradient>, max_norm: f64) -> Vec<ParameterGradient> {
    let squared_norms = gradients.iter().map(|entry| entry.gradient.clone().square().sum());
    let norm = Tensor::cat(squared_norms.collect(), 0).sum().sqrt();
    let gain = (norm / max_norm).clamp_min(1.0).recip();
    gradients
        .into_iter()
        .map(|entry| ParameterGradient {
            index: entry.index,
            gradient: entry.gradient * gain.clone(),
        })
        .collect()
}
