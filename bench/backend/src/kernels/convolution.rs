//! A convolution and its gradients, dispatched to the fastest kernel for the processor.

use tch::Kind;

use crate::{
    autodiff::{from_channels_last, to_channels_last},
    bindings,
    kernels::conv_epilogue::ConvEpilogue,
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ConvGeometry {
    pub stride: i64,
    pub padding: i64,
}

/// The gradients of a convolution. Those of the kernel and the bias are float32.
pub(crate) struct ConvGradients {
    pub input: Option<tch::Tensor>,
    pub kernel: tch::Tensor,
    pub bias: tch::Tensor,
}

impl ConvGeometry {
    pub fn convolve(
        self,
        input: &tch::Tensor,
        kernel: &tch::Tensor,
        epilogue: &ConvEpilogue,
    ) -> tch::Tensor {
        #[cfg(target_arch = "x86_64")]
        if self.stride == 1
            && let Some(output) = crate::kernels::cpu::winograd_convolution::convolve_winograd(
                input, kernel, epilogue,
            )
        {
            return output;
        }
        let output = to_channels_last(input).conv2d(
            &to_channels_last(kernel),
            epilogue.bias,
            [self.stride; 2],
            [self.padding; 2],
            [1; 2],
            1,
        );
        epilogue.apply_after_bias(from_channels_last(&output))
    }

    pub fn compute_gradients(
        self,
        grad: &tch::Tensor,
        input: &tch::Tensor,
        kernel: &tch::Tensor,
        needs_input_gradient: bool,
    ) -> ConvGradients {
        let call_libtorch = |needs_gradient| {
            let tensors = [grad, input, kernel].map(to_channels_last);
            bindings::convolution_backward(
                tensors.each_ref(),
                self.stride,
                self.padding,
                needs_gradient,
            )
        };
        let input_gradient = needs_input_gradient.then(|| {
            #[cfg(target_arch = "x86_64")]
            if self.stride == 1
                && let Some(gradient) =
                    crate::kernels::cpu::winograd_convolution::compute_input_gradient(grad, kernel)
            {
                return gradient;
            }
            let [gradient, ..] = call_libtorch([true, false, false]);
            from_channels_last(&gradient.expect("the gradient was requested"))
        });

        #[cfg(target_arch = "x86_64")]
        if let Some((kernel, bias)) = crate::kernels::cpu::weight_gradient::compute_weight_gradient(
            grad,
            input,
            kernel.size()[1] as usize,
            self.stride as usize,
        ) {
            return ConvGradients { input: input_gradient, kernel, bias };
        }
        let [_, kernel, bias] = call_libtorch([false, true, true]);
        let [kernel, bias] = [kernel, bias]
            .map(|gradient| gradient.expect("the gradient was requested").to_kind(Kind::Float));
        ConvGradients { input: input_gradient, kernel: from_channels_last(&kernel), bias }
    }
}
