//! The processor features that select numerical kernels.

use std::{env, sync::LazyLock};

/// Environment variables that limit the instruction set of oneDNN.
pub const ISA_LIMIT_VARIABLES: [&str; 2] = ["ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"];

#[derive(Clone, Copy)]
pub struct CpuFeatures {
    /// The family, model and stepping. Cloud processors keep one brand name across generations.
    pub signature: Option<u32>,
    /// The widest vector extension, spelled as libtorch spells it.
    pub vector_extension: &'static str,
    /// AVX-512 BF16, unless one of [`ISA_LIMIT_VARIABLES`] excludes it.
    pub has_bfloat16: bool,
    pub has_amx: bool,
}

impl CpuFeatures {
    pub fn get() -> Self {
        static FEATURES: LazyLock<CpuFeatures> = LazyLock::new(detect_cpu_features);
        *FEATURES
    }
}

#[cfg(target_arch = "x86_64")]
fn detect_cpu_features() -> CpuFeatures {
    use std::arch::x86_64::{__cpuid, __cpuid_count};
    const AMX_BF16_BIT: u32 = 22;
    const LIMITS_WITH_BFLOAT16: [&str; 6] = ["BF16", "FP16", "AMX", "AVX10", "ALL", "DEFAULT"];

    let mut isa_limits = ISA_LIMIT_VARIABLES.iter().filter_map(|name| env::var(name).ok());
    let is_bfloat16_allowed = isa_limits
        .all(|limit| LIMITS_WITH_BFLOAT16.iter().any(|isa| limit.to_uppercase().contains(isa)));
    let has_avx512 = is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq");
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    CpuFeatures {
        signature: Some(__cpuid(1).eax),
        vector_extension: match (has_avx512, has_avx2) {
            (true, _) => "AVX512",
            (false, true) => "AVX2",
            (false, false) => "DEFAULT",
        },
        has_bfloat16: is_bfloat16_allowed && has_avx512 && is_x86_feature_detected!("avx512bf16"),
        has_amx: __cpuid_count(7, 0).edx >> AMX_BF16_BIT & 1 == 1,
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn detect_cpu_features() -> CpuFeatures {
    CpuFeatures {
        signature: None,
        vector_extension: "DEFAULT",
        has_bfloat16: false,
        has_amx: false,
    }
}
