//! Builds the JSON Schemas of individual config types.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

/// Returns the schema of `T` without references, so that it can be embedded in another schema.
pub(crate) fn generate_inline_schema<T: JsonSchema>() -> Value {
    let mut options = SchemaSettings::draft07();
    options.inline_subschemas = true;
    options.meta_schema = None;
    let mut schema = options.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.into()
}

/// Implements `JsonSchema` for a type that has a handwritten `Deserialize`.
#[macro_export]
macro_rules! impl_json_schema {
    ($name:ident, $($schema:tt)+) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($($schema)+)
            }
        }
    };
}

pub(crate) use impl_json_schema;
