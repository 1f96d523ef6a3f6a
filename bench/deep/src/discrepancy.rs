//! Maximum mean discrepancy with a sum of Gaussian kernels.
//!
//! MMD²(X, Y) = mean k(X, X) + mean k(Y, Y) − 2 mean k(X, Y), the biased estimator. That is aᵀK a,
//! where K is the kernel over X and Y together, and a is 1/|X| on X and −1/|Y| on Y.

use burn::tensor::Tensor;

/// The kernel matrix of two sets of samples, concatenated.
pub struct Kernel {
    matrix: Tensor<2>,
    sample_counts: [usize; 2],
}

impl Kernel {
    /// The sum of exp(−g‖x − y‖²) over g = 10⁻³, 10⁻², …, 10³, as in DomainBed.
    pub fn fixed(x: &Tensor<2>, y: &Tensor<2>) -> Self {
        Self::new(x, y, &[1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3], |distances| distances)
    }

    /// The sum of exp(−‖x − y‖² / 2αρ) over α = ⅛, ¼, …, 2, as in DAN. ρ is the mean squared
    /// distance over both sets, held fixed.
    pub fn adaptive(x: &Tensor<2>, y: &Tensor<2>) -> Self {
        Self::new(x, y, &[4.0, 2.0, 1.0, 0.5, 0.25], |distances| {
            let mean_distance = distances.clone().without_autodiff().mean().clamp_min(1e-12);
            distances / mean_distance.unsqueeze()
        })
    }

    fn new(
        x: &Tensor<2>,
        y: &Tensor<2>,
        gammas: &[f32],
        rescale: fn(Tensor<2>) -> Tensor<2>,
    ) -> Self {
        let samples = Tensor::cat(vec![x.clone(), y.clone()], 0);
        let sample_count = samples.dims()[0];
        let device = samples.device();
        let squared_norms = samples.clone().square().sum_dim(1);
        let products = samples.clone().matmul(samples.transpose());
        // Rounding makes the diagonal slightly nonzero, which the largest g would magnify.
        let off_diagonal = 1.0 - Tensor::<2>::eye(sample_count, &device);
        let distances = (squared_norms.clone() + squared_norms.transpose() - products * 2.0)
            .clamp_min(0.0)
            * off_diagonal;
        let gammas = Tensor::<1>::from_floats(gammas, &device).reshape([-1, 1, 1]);
        // Smaller exponents contribute nothing, and subnormal results are many times slower.
        let matrix = (rescale(distances).unsqueeze::<3>() * -gammas)
            .clamp_min(-50.0)
            .exp()
            .sum_dim(0)
            .squeeze_dim(0);
        Self { matrix, sample_counts: [x.dims()[0], y.dims()[0]] }
    }

    pub fn mmd(&self) -> Tensor<1> {
        self.mmd_by_class(
            self.sample_counts.map(|size| Tensor::ones([size, 1], &self.matrix.device())),
        )
    }

    /// Returns the mean MMD² over the classes that occur in both sets, or 0 if there is none.
    /// `labels` are the one-hot labels of each set.
    pub fn mmd_by_class(&self, labels: [Tensor<2>; 2]) -> Tensor<1> {
        let [x_counts, y_counts] = labels.clone().map(|labels| labels.sum_dim(0));
        let is_in_both = (x_counts.clone() * y_counts.clone()).clamp_max(1.0);
        let [x_labels, y_labels] = labels;
        let x_weights = x_labels / x_counts.clamp_min(1.0);
        let y_weights = -y_labels / y_counts.clamp_min(1.0);
        let weights = Tensor::cat(vec![x_weights, y_weights], 0) * is_in_both.clone();
        (self.matrix.clone().matmul(weights.clone()) * weights).sum()
            / is_in_both.sum().clamp_min(1.0)
    }
}
