//! Exported models, which give new samples a label, a confidence and a shift score.

pub(crate) mod model_export;
pub(crate) mod model_file;
pub(crate) mod prediction;
