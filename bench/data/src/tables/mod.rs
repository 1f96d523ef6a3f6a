//! Feature tables: MAT 5 and 7.3, NPY, NPZ, CSV, TSV and Parquet.
//!
//! Every format is read into the same `FeatureTable`, which is identified by its values and
//! labels. Converting a file to another format therefore changes no run's identity.

pub(crate) mod array;
pub(crate) mod array_formats;
pub(crate) mod catch_panic;
pub(crate) mod column_formats;
pub(crate) mod delimited;
pub(crate) mod feature_table;
pub(crate) mod loading;
pub(crate) mod mat5;
pub(crate) mod mat5_elements;
pub(crate) mod mat73;
pub(crate) mod numpy;
pub(crate) mod outline;
pub(crate) mod parquet_reader;
pub(crate) mod reader;
