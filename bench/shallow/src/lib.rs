//! Shallow methods on features, in float64. A matrix holds one sample per column, as in the papers.

mod balance;
mod cost_estimate;
mod eigen;
mod feature_domain;
mod fit_result;
mod geodesic;
mod kernel;
mod linear_algebra;
mod method;
mod methods;
mod mmd;
mod model;
mod neighbors;
mod principal_components;
mod problem;
mod projection;
mod solver;

pub use balance::{BalanceEstimator, BalanceFactor};
pub use cost_estimate::{CostEstimate, ProblemShape};
pub use eigen::{Eigenpairs, compute_largest_eigenpairs};
pub use feature_domain::FeatureDomain;
pub use fit_result::{FitResult, RoundResult};
pub use kernel::{KernelDecomposition, KernelKey, KernelType, SampleKernel};
pub use linear_algebra::set_matrix_thread_count;
pub use method::{ShallowMethod, ShallowRegistry};
pub use methods::create_shallow_registry;
pub use mmd::ConditionalTerms;
pub use model::{ModelStep, ShallowModel};
pub use neighbors::NeighborDistances;
pub use principal_components::compute_principal_directions;
pub use problem::{AdaptationProblem, DomainStack};
pub use projection::{
    ProjectionMoments, ProjectionWeights, compute_first_principal_component,
    compute_projection_moments, compute_projection_objective, find_skewness_kurtosis_projection,
};
pub use solver::{Solver, SolverMethod};
