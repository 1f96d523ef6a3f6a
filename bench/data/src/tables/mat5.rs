//! MATLAB's formats 5 to 7.

use std::{fs, ops::Range, path::Path};

use anyhow::{Context, Result, bail, ensure};
use matrw::{MatVariable, MatlabType};

use crate::tables::{
    array::{Array, ArrayFile, ArrayValues},
    catch_panic::catch_panic,
    feature_table::validate_shape,
    mat5_elements::{convert_sparse_to_double, read_name_and_shape},
};

/// The library requires MATLAB's description text, which files from SciPy and Octave lack.
const DESCRIPTION: &[u8] = b"MATLAB 5.0 MAT-file, ";
const HEADER_BYTES: usize = 128;

pub struct Mat5File {
    bytes: Vec<u8>,
    variables: Vec<VariableEntry>,
}

struct VariableEntry {
    name: String,
    shape: Vec<usize>,
    byte_range: Range<usize>,
}

impl Mat5File {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = fs::read(path)?;
        let is_supported =
            bytes.get(..HEADER_BYTES).is_some_and(|header| header.ends_with(b"\0\x01IM"));
        ensure!(is_supported, "the file is not a little-endian MAT file of format 5 to 7.3");
        let mut variables = Vec::new();
        let mut start = HEADER_BYTES;
        while let Some(&[_, _, _, _, size @ ..]) = bytes[start..].first_chunk::<8>() {
            let byte_range = start..start + 8 + u32::from_le_bytes(size) as usize;
            let element = bytes.get(byte_range.clone()).context("the file is truncated")?;
            start = byte_range.end;
            if let Some((name, shape)) = read_name_and_shape(element)
                && !name.is_empty()
            {
                variables.push(VariableEntry { name, shape, byte_range });
            }
        }
        Ok(Self { bytes, variables })
    }
}

impl ArrayFile for Mat5File {
    fn list_names(&self) -> Result<Vec<String>> {
        Ok(self.variables.iter().map(|variable| variable.name.clone()).collect())
    }

    /// Passes only this variable to the library, so that the others cost no time and cannot fail.
    fn read_array(&mut self, name: &str) -> Result<Array> {
        let entry = self
            .variables
            .iter()
            .find(|entry| entry.name == name)
            .context("the variable is not in the file")?;
        validate_shape(&entry.shape)?;
        let parse_variable = |variable: &[u8]| {
            let single_variable_file =
                [DESCRIPTION, &self.bytes[DESCRIPTION.len()..HEADER_BYTES], variable].concat();
            catch_panic(|| matrw::load_matfile_from_u8(&single_variable_file).ok())??
                .into_iter()
                .next()
        };
        let variable = &self.bytes[entry.byte_range.clone()];
        let parsed = parse_variable(variable)
            .or_else(|| parse_variable(&convert_sparse_to_double(variable)?));
        let (_, variable) = parsed.context(
            "the variable cannot be read; save it as a plain array or a cell array of text",
        )?;
        convert_variable(variable)
    }
}

fn convert_variable(variable: MatVariable) -> Result<Array> {
    match variable {
        MatVariable::Compressed(inner) => convert_variable(*inner.value),
        MatVariable::NumericArray(dense) if dense.value_cmp.is_none() => {
            Ok(convert_elements(dense.dim, dense.value))
        }
        MatVariable::SparseArray(sparse) if sparse.value_cmp.is_none() => Array::from_sparse(
            sparse.dim[0],
            &sparse.jc,
            &sparse.ir,
            &convert_elements(Vec::new(), sparse.value).into_floats()?,
        ),
        MatVariable::CellArray(cells) => {
            Array::from_cells(cells.value.into_iter().map(convert_variable))
        }
        _ => bail!(
            "expected real numbers or text; save MATLAB tables and strings as plain or cell arrays"
        ),
    }
}

fn convert_elements(shape: Vec<usize>, values: MatlabType) -> Array {
    fn convert_floats<T: Into<f64>>(values: Vec<T>) -> ArrayValues {
        ArrayValues::Floats(values.into_iter().map(T::into).collect())
    }
    let values = match values {
        MatlabType::U8(values) => convert_floats(values),
        MatlabType::I8(values) => convert_floats(values),
        MatlabType::U16(values) => convert_floats(values),
        MatlabType::I16(values) => convert_floats(values),
        MatlabType::U32(values) => convert_floats(values),
        MatlabType::I32(values) => convert_floats(values),
        MatlabType::F32(values) => convert_floats(values),
        MatlabType::F64(values) => convert_floats(values),
        MatlabType::BOOL(values) => convert_floats(values),
        MatlabType::U64(values) => {
            ArrayValues::Integers(values.into_iter().map(i128::from).collect())
        }
        MatlabType::I64(values) => {
            ArrayValues::Integers(values.into_iter().map(i128::from).collect())
        }
        MatlabType::UTF8(text) | MatlabType::UTF16(text) => {
            return Array::from_characters(shape.first().copied().unwrap_or(1), &text);
        }
    };
    Array::from_column_major(shape, values)
}
