//! The operations that are fused onto the end of a convolution.

#[derive(Default)]
pub(crate) struct ConvEpilogue<'a> {
    pub bias: Option<&'a tch::Tensor>,
    pub residual: Option<&'a tch::Tensor>,
    pub relu: bool,
}

impl ConvEpilogue<'_> {
    /// Adds the residual and applies the ReLU, in place. The convolution has added the bias.
    pub fn apply_after_bias(&self, mut output: tch::Tensor) -> tch::Tensor {
        if let Some(residual) = self.residual {
            output += residual;
        }
        if self.relu { output.relu_() } else { output }
    }
}
