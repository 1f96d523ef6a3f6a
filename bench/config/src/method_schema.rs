//! What the suite parser needs to know about a method. The methods are defined in other crates.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IntoDeserializer},
};
use serde_json::Value;

use crate::{
    document::{TomlNode, create_empty_table},
    inline_schema::generate_inline_schema,
    search_range::Range,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MethodFamily {
    /// Loss terms that are minimized by gradient descent.
    Deep,
    /// Closed-form methods on features.
    Shallow,
    /// An external program.
    External,
}

/// A method with every hyperparameter filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MethodTerm {
    pub name: String,
    #[serde(rename = "settings")]
    pub hyperparameters: Value,
}

#[derive(Clone, Copy)]
pub struct MethodSchema {
    pub family: MethodFamily,
    pub name: &'static str,
    pub summary: &'static str,
    /// Whether the term replaces `erm`.
    pub supervises: bool,
    /// The hyperparameters that a search samples, with their ranges.
    pub search: &'static [(&'static str, Range)],
    pub(crate) hyperparameters: HyperparameterSchema,
}

#[derive(Clone, Copy)]
pub(crate) enum HyperparameterSchema {
    /// Derived from the method's struct, which validates every value.
    Typed { parse: fn(TomlNode) -> Result<Value, toml::de::Error>, generate_schema: fn() -> Value },
    /// Read from the method catalog. Values are validated later, by the executable that has the
    /// method's struct.
    Cataloged { defaults: &'static Value, json_schema: &'static Value },
}

impl MethodSchema {
    pub fn from_type<Hyperparameters: Serialize + DeserializeOwned + JsonSchema>(
        family: MethodFamily,
        name: &'static str,
        summary: &'static str,
        search: &'static [(&'static str, Range)],
        supervises: bool,
    ) -> Self {
        let hyperparameters = HyperparameterSchema::Typed {
            parse: |node| {
                let values = Hyperparameters::deserialize(node.into_deserializer())?;
                Ok(serde_json::to_value(values).expect("hyperparameters have string keys"))
            },
            generate_schema: generate_inline_schema::<Hyperparameters>,
        };
        Self { family, name, summary, supervises, search, hyperparameters }
    }

    /// Returns the method with every hyperparameter at its default.
    pub fn create_default_term(&self) -> MethodTerm {
        self.parse_term(create_empty_table()).expect("every hyperparameter has a default")
    }

    /// Parses a table of hyperparameters, and fills in the defaults.
    pub(crate) fn parse_term(&self, table: TomlNode) -> Result<MethodTerm, toml::de::Error> {
        let hyperparameters = match self.hyperparameters {
            HyperparameterSchema::Typed { parse, .. } => parse(table)?,
            HyperparameterSchema::Cataloged { defaults, .. } => {
                let mut values = defaults.clone();
                for (key, value) in
                    BTreeMap::<String, Value>::deserialize(table.into_deserializer())?
                {
                    values[key] = value;
                }
                values
            }
        };
        Ok(MethodTerm { name: self.name.into(), hyperparameters })
    }

    pub(crate) fn generate_json_schema(&self) -> Value {
        match self.hyperparameters {
            HyperparameterSchema::Typed { generate_schema, .. } => generate_schema(),
            HyperparameterSchema::Cataloged { json_schema, .. } => json_schema.clone(),
        }
    }
}

/// Declares the module of each method, and a function that registers them all in `$registry`.
#[macro_export]
macro_rules! register_methods {
    ($function:ident -> $registry:ty; $($file:ident::$method:ident,)*) => {
        $(mod $file;)*

        pub fn $function() -> $registry {
            <$registry>::default()$(.with::<$file::$method>())*
        }
    };
}
