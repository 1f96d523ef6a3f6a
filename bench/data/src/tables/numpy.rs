//! NumPy's `.npy` and `.npz`.

use std::{
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use npyz::{NpyFile, Order, half::f16, npz::NpzArchive};

use crate::tables::{
    array::{Array, ArrayFile, ArrayValues},
    feature_table::validate_shape,
};

type Archive = NpzArchive<BufReader<File>>;

impl ArrayFile for Archive {
    fn list_names(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = self.array_names().map(String::from).collect();
        names.sort();
        Ok(names)
    }

    fn read_array(&mut self, name: &str) -> Result<Array> {
        convert_npy(self.by_name(name)?.context("the array is not in the archive")?)
    }
}

/// An `.npy` file holds one array, so its labels are in another file.
pub struct SingleArrayFile(pub PathBuf);

impl ArrayFile for SingleArrayFile {
    fn list_names(&self) -> Result<Vec<String>> {
        Ok(vec![self.0.file_name().unwrap_or_default().to_string_lossy().into()])
    }

    fn read_array(&mut self, _: &str) -> Result<Array> {
        read_npy(&self.0)
    }
}

pub fn read_npy(path: &Path) -> Result<Array> {
    convert_npy(NpyFile::new(BufReader::new(File::open(path)?))?)
}

fn convert_npy(file: NpyFile<impl Read>) -> Result<Array> {
    let shape: Vec<usize> = file.shape().iter().map(|&size| size as usize).collect();
    validate_shape(&shape)?;
    let column_major = file.order() == Order::Fortran;
    // Each type is tried in turn. `try_data` returns the file if the type does not match.
    macro_rules! try_types {
        ($($kind:ident: $($type:ty),*;)*) => {{
            let file = file;
            $($(let file = match file.try_data::<$type>() {
                Ok(data) => {
                    let values = data.map(|value| value.map(Into::into)).collect::<Result<_, _>>()?;
                    return Ok(Array { shape, column_major, values: ArrayValues::$kind(values) });
                }
                Err(file) => file,
            };)*)*
            file
        }};
    }
    let file = try_types! {
        Floats: f64, f32, f16, i32, u32, i16, u16, i8, u8, bool;
        Integers: i64, u64;
        Strings: String;
    };
    bail!(
        "the array's type is {}; save numbers or text, as with astype(float) or astype(str)",
        file.dtype().descr()
    )
}
