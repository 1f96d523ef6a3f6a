//! The tensor file format of decoded images, features, checkpoints and exported models.
//!
//! A file is safetensors. Each metadata value is JSON, and the entry `crc32` is a checksum of the
//! data and of the rest of the header. Equal contents give equal bytes.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fs::File,
    io,
    io::{BufWriter, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use memmap2::Mmap;
use safetensors::{
    Dtype, SafeTensors,
    tensor::{Metadata, TensorInfo},
};
use serde_json::Value;

use crate::{
    atomic_write::open_atomic_file,
    host_tensor::{HostTensor, StateDict},
};

const METADATA_KEY: &str = "__metadata__";
const CHECKSUM_KEY: &str = "crc32";
/// The size of the little-endian header length that starts the file.
const LENGTH_BYTES: usize = 8;
/// An upper bound on the header bytes of one tensor or metadata entry, without its name and value.
const HEADER_BYTES_PER_ENTRY: usize = 160;

pub type TensorMetadata = serde_json::Map<String, Value>;

/// Writes `tensors` and `metadata` to `path` atomically.
pub fn write_tensor_file(path: &Path, tensors: &StateDict, metadata: TensorMetadata) -> Result<()> {
    // With the widest type first, every tensor is aligned.
    let mut ordered: Vec<(&String, &HostTensor)> = tensors.iter().collect();
    ordered.sort_by_key(|(_, tensor)| Reverse(tensor.dtype.bitsize()));
    let names: Vec<&str> = tensors.keys().map(String::as_str).collect();
    let mut writer = TensorFileWriter::create(path, &names, metadata)?;
    for (name, tensor) in ordered {
        writer.write_bytes(&tensor.bytes)?;
        writer.finish_tensor(name, tensor.dtype, tensor.shape.clone());
    }
    writer.commit()
}

/// Streams tensors whose sizes are not known in advance. It reserves space for the header, and
/// fills it in at the end.
pub struct TensorFileWriter {
    path: PathBuf,
    file: BufWriter<AtomicWriteFile>,
    metadata: HashMap<String, String>,
    header_capacity: usize,
    tensors: Vec<(String, TensorInfo)>,
    data_length: usize,
    checksum: crc32fast::Hasher,
}

impl TensorFileWriter {
    pub fn create(path: &Path, tensor_names: &[&str], metadata: TensorMetadata) -> Result<Self> {
        let metadata: HashMap<String, String> =
            metadata.into_iter().map(|(key, value)| (key, value.to_string())).collect();
        let text_length = serde_json::to_string(&(tensor_names, &metadata))?.len();
        let header_capacity =
            (text_length + (tensor_names.len() + 1) * HEADER_BYTES_PER_ENTRY).next_multiple_of(8);
        let open_file = || {
            let mut file = open_atomic_file(path)?;
            file.seek(io::SeekFrom::Start((LENGTH_BYTES + header_capacity) as u64))?;
            io::Result::Ok(file)
        };
        let file = open_file().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path: path.into(),
            file: BufWriter::with_capacity(1 << 22, file),
            metadata,
            header_capacity,
            tensors: Vec::new(),
            data_length: 0,
            checksum: crc32fast::Hasher::new(),
        })
    }

    /// Appends `bytes` to the current tensor.
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.checksum.update(bytes);
        self.data_length += bytes.len();
        self.file.write_all(bytes).with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Declares the bytes that were written since the previous tensor to be the tensor `name`.
    pub fn finish_tensor(&mut self, name: &str, dtype: Dtype, shape: Vec<usize>) {
        let start = self.tensors.last().map_or(0, |(_, previous)| previous.data_offsets.1);
        let info = TensorInfo { dtype, shape, data_offsets: (start, self.data_length) };
        self.tensors.push((name.into(), info));
    }

    pub fn commit(self) -> Result<()> {
        let mut header = serde_json::to_value(Metadata::new(Some(self.metadata), self.tensors)?)?;
        let checksum = finish_checksum(self.checksum, &mut header);
        header[METADATA_KEY][CHECKSUM_KEY] = checksum.to_string().into();
        let mut header = header.to_string().into_bytes();
        assert!(header.len() <= self.header_capacity, "the reserved header space is too small");
        header.resize(self.header_capacity, b' ');

        let write_header = || {
            let mut file = self.file.into_inner()?;
            file.rewind()?;
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(&header)?;
            file.commit()
        };
        write_header().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Sorts the keys of `header`, and adds it to the checksum of the data.
fn finish_checksum(mut checksum: crc32fast::Hasher, header: &mut Value) -> u32 {
    header.sort_all_objects();
    checksum.update(header.to_string().as_bytes());
    checksum.finalize()
}

/// A memory-mapped safetensors file.
pub struct TensorFile {
    bytes: Mmap,
    data_start: usize,
    header: Metadata,
}

impl TensorFile {
    /// Opens any safetensors file, without reading its data or verifying a checksum.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        // SAFETY: tensor files are replaced by renaming and are never modified in place.
        let bytes = unsafe { Mmap::map(&file) }
            .with_context(|| format!("cannot read {}", path.display()))?;
        let (header_length, header) = SafeTensors::read_metadata(&bytes).with_context(|| {
            format!("{} is corrupt, or is not a safetensors file", path.display())
        })?;
        Ok(Self { bytes, data_start: LENGTH_BYTES + header_length, header })
    }

    /// Opens a file that [`TensorFileWriter`] wrote, and verifies its checksum.
    pub fn open_verified(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        let mut header = serde_json::to_value(&file.header)?;
        let metadata = header.get_mut(METADATA_KEY).and_then(Value::as_object_mut);
        let expected =
            metadata.and_then(|entries| entries.remove(CHECKSUM_KEY)).unwrap_or_default();
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&file.bytes[file.data_start..]);
        let actual = Value::from(finish_checksum(checksum, &mut header).to_string());
        ensure!(
            actual == expected,
            "{} is corrupt: its metadata has crc32 {expected}, and its contents give {actual}",
            path.display()
        );
        Ok(file)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the shape and the bytes of the tensor `name`.
    pub fn get_tensor(&self, name: &str) -> Result<(&[usize], &[u8])> {
        let info = self.header.info(name).with_context(|| format!("missing tensor `{name}`"))?;
        Ok((&info.shape, self.get_data(info)))
    }

    /// Copies every tensor into memory.
    pub fn read_tensors(&self) -> StateDict {
        let mut tensors = StateDict::new();
        for (name, info) in self.header.tensors() {
            let bytes = self.get_data(info).into();
            tensors
                .insert(name, HostTensor { dtype: info.dtype, shape: info.shape.clone(), bytes });
        }
        tensors
    }

    /// Returns the metadata entries whose values are JSON.
    pub fn read_metadata(&self) -> TensorMetadata {
        let entries = self.header.metadata().iter().flatten();
        entries
            .filter_map(|(key, json)| Some((key.clone(), serde_json::from_str(json).ok()?)))
            .collect()
    }

    fn get_data(&self, info: &TensorInfo) -> &[u8] {
        let (start, end) = info.data_offsets;
        &self.bytes[self.data_start..][start..end]
    }
}
