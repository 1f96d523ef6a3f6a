//! Domain-specific batch norm: each domain has separate running statistics, and all domains have
//! the same scale and shift.

use burn::tensor::Tensor;

use crate::{
    parameter_builder::{Init, Parameter, ParameterBuilder},
    parameters::Parameters,
};

pub(crate) struct DomainStatistics(Vec<ReplicatedStatistic>);

struct ReplicatedStatistic {
    /// The buffer that the layer reads and updates.
    active: Parameter<1>,
    by_domain: Vec<Parameter<1>>,
}

impl DomainStatistics {
    pub fn new(builder: &mut ParameterBuilder, domain_count: usize) -> Self {
        let mut statistics = Vec::new();
        for (name, active) in builder.list_running_statistics() {
            let by_domain = (0..domain_count)
                .map(|domain| {
                    builder.declare_buffer(
                        format!("{name}.{domain}"),
                        active.shape,
                        Init::Constant(0.0),
                    )
                })
                .collect();
            statistics.push(ReplicatedStatistic { active, by_domain });
        }
        Self(statistics)
    }

    /// Copies the active statistics to those of `domain_index`.
    pub fn store_domain(&self, parameters: &mut Parameters, domain_index: usize) {
        for statistic in &self.0 {
            parameters.set(statistic.by_domain[domain_index], parameters.get(statistic.active));
        }
    }

    /// Activates the statistics of `domain_index`, or their mean over all domains if training
    /// does not include that domain.
    pub fn load_domain(&self, parameters: &mut Parameters, domain_index: usize) {
        for statistic in &self.0 {
            let value = match statistic.by_domain.get(domain_index) {
                Some(&buffer) => parameters.get(buffer),
                None => {
                    let values = statistic.by_domain.iter().map(|&buffer| parameters.get(buffer));
                    Tensor::stack::<2>(values.collect(), 0).mean_dim(0).squeeze_dim(0)
                }
            };
            parameters.set(statistic.active, value);
        }
    }
}
