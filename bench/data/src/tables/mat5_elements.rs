//! The parts of a MAT 5 variable that are read without the MAT library.

use std::io::Read;

use flate2::read::ZlibDecoder;

const SINGLE: u32 = 7;
const DOUBLE: u32 = 9;
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const SPARSE_CLASS: u8 = 5;

/// An upper bound on the size of a variable's flags, shape and name.
const MAX_VARIABLE_HEADER_BYTES: u64 = 1024;

/// Returns a variable's name and shape, without decompressing its values.
pub fn read_name_and_shape(variable: &[u8]) -> Option<(String, Vec<usize>)> {
    let (data_type, mut content, _) = split_element(variable)?;
    let mut inflated = Vec::new();
    if data_type == COMPRESSED {
        ZlibDecoder::new(content)
            .take(MAX_VARIABLE_HEADER_BYTES)
            .read_to_end(&mut inflated)
            .ok()?;
        content = inflated.get(8..)?;
    }
    let (_, shape, rest) = split_element(split_element(content)?.2)?;
    let shape = shape.as_chunks().0.iter().map(|&size| u32::from_le_bytes(size) as usize);
    Some((String::from_utf8(split_element(rest)?.1.into()).ok()?, shape.collect()))
}

/// Re-encodes a real sparse matrix with float64 values. The library reads only those, but SciPy
/// also saves sparse matrices of integers.
pub fn convert_sparse_to_double(variable: &[u8]) -> Option<Vec<u8>> {
    let (data_type, content, _) = split_element(variable)?;
    let mut inflated = Vec::new();
    let content = if data_type == COMPRESSED {
        ZlibDecoder::new(content).read_to_end(&mut inflated).ok()?;
        split_element(&inflated)?.1
    } else {
        content
    };
    // Flags, shape, name, row indices and column starts come before the values.
    let from_values = (0..5).try_fold(content, |rest, _| Some(split_element(rest)?.2))?;
    let (data_type, values, imaginary) = split_element(from_values)?;
    if split_element(content)?.1.first() != Some(&SPARSE_CLASS) || !imaginary.is_empty() {
        return None;
    }
    macro_rules! convert_to_doubles {
        ($type:ty) => {
            values
                .as_chunks()
                .0
                .iter()
                .flat_map(|&bytes| (<$type>::from_le_bytes(bytes) as f64).to_le_bytes())
                .collect()
        };
    }
    let doubles: Vec<u8> = match data_type {
        1 => convert_to_doubles!(i8),
        2 => convert_to_doubles!(u8),
        3 => convert_to_doubles!(i16),
        4 => convert_to_doubles!(u16),
        5 => convert_to_doubles!(i32),
        6 => convert_to_doubles!(u32),
        SINGLE => convert_to_doubles!(f32),
        12 => convert_to_doubles!(i64),
        13 => convert_to_doubles!(u64),
        _ => return None,
    };
    encode_element(
        MATRIX,
        &[&content[..content.len() - from_values.len()], &encode_element(DOUBLE, &doubles)?]
            .concat(),
    )
}

/// Returns an element's type, its content and the bytes after it. Up to four bytes of content are
/// stored inside the tag.
fn split_element(bytes: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (tag, rest) = bytes.split_first_chunk::<8>()?;
    let [data_type, size] = [0, 1].map(|word| u32::from_le_bytes(tag.as_chunks().0[word]));
    match data_type >> 16 {
        0 => Some((
            data_type,
            rest.get(..size as usize)?,
            rest.get((size as usize).next_multiple_of(8)..).unwrap_or_default(),
        )),
        small_size => Some((data_type & 0xffff, tag[4..].get(..small_size as usize)?, rest)),
    }
}

fn encode_element(data_type: u32, content: &[u8]) -> Option<Vec<u8>> {
    Some(
        [&data_type.to_le_bytes(), &u32::try_from(content.len()).ok()?.to_le_bytes(), content]
            .concat(),
    )
}
