//! Number types that carry their valid range, so that a suite is rejected at the line of an
//! invalid value.

use std::borrow::Cow;

use anyhow::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::inline_schema::impl_json_schema;

/// An integer from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Count<const MIN: usize, const MAX: usize>(pub usize);

pub type Dimension = Count<1, 100_000>;
pub type Rounds = Count<1, 1000>;

impl<'de, const MIN: usize, const MAX: usize> Deserialize<'de> for Count<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = format!("a whole number from {MIN} to {MAX}");
        let value = toml::Value::deserialize(deserializer)?;
        let count = value.as_integer().and_then(|count| usize::try_from(count).ok());
        count
            .filter(|count| (MIN..=MAX).contains(count))
            .map(Self)
            .ok_or_else(|| de::Error::custom(format!("expected {expected}, found {value}")))
    }
}

impl<const MIN: usize, const MAX: usize> JsonSchema for Count<MIN, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("Count{MIN}To{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX })
    }
}

macro_rules! define_bounded_float {
    ($name:ident, $expected:literal, $is_valid:expr) => {
        #[doc = concat!("Holds ", $expected, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, Serialize)]
        pub struct $name(pub f64);

        impl_json_schema!($name, { "type": "number", "minimum": 0, "description": $expected });

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserialize_float(deserializer, $expected, $is_valid).map(Self)
            }
        }
    };
}

define_bounded_float!(Positive, "a number above 0", |x| x > 0.0);
define_bounded_float!(NonNegative, "a number of 0 or more", |x| x >= 0.0);
define_bounded_float!(Probability, "a number from 0 to 1", |x| (0.0..=1.0).contains(&x));
define_bounded_float!(BelowOne, "a number of 0 or more and below 1", |x| (0.0..1.0).contains(&x));
define_bounded_float!(Fraction, "a number above 0 and at most 1", |x| x > 0.0 && x <= 1.0);
define_bounded_float!(UpToHalf, "a number from 0 to 0.5", |x| (0.0..=0.5).contains(&x));

fn deserialize_float<'de, D: Deserializer<'de>>(
    deserializer: D,
    expected: &str,
    is_valid: fn(f64) -> bool,
) -> Result<f64, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let number = value.as_float().or(value.as_integer().map(|integer| integer as f64));
    number
        .filter(|&number| number.is_finite() && is_valid(number))
        // Adding zero converts -0.0 to 0.0, which would otherwise hash to a different identity.
        .map(|number| number + 0.0)
        .ok_or_else(|| de::Error::custom(format!("expected {expected}, found {value}")))
}
