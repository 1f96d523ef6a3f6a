//! HTTP downloads, and the extraction of downloaded archives.

use std::{
    fs,
    fs::File,
    io,
    io::Read,
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use shiftbench_config::DownloadSource;
use shiftbench_core::ProgressReporter;
use ureq::tls::{RootCerts, TlsConfig};

/// Downloads the files of `source` into `destination`.
pub fn download_source(
    source: &DownloadSource,
    destination: &Path,
    progress: &dyn ProgressReporter,
) -> Result<()> {
    if source.files.is_empty() {
        return extract_archive(open_url(&source.url, progress)?, &source.path, destination);
    }
    for file in &source.files {
        ensure!(is_contained_path(Path::new(file)), "`{file}` is not a path inside the data set");
        let mut body = open_url(&format!("{}/{file}", source.url.trim_end_matches('/')), progress)?;
        io::copy(&mut body, &mut create_file(&destination.join(file))?)?;
    }
    Ok(())
}

fn is_contained_path(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|part| matches!(part, Component::Normal(_)))
}

/// Starts a download. A truncated body is a read error.
#[expect(
    deprecated,
    reason = "aws-lc takes a minute longer to build, and every download is verified by its hash"
)]
pub fn open_url<'a>(url: &str, progress: &'a dyn ProgressReporter) -> Result<impl Read + use<'a>> {
    let tls_config = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    let agent = ureq::Agent::config_builder()
        .tls_config(tls_config)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_per_read(Some(Duration::from_secs(120)))
        .build()
        .new_agent();
    let body = agent.get(url).call()?.into_body();
    progress.start_stage(&format!("downloading {url}"), body.content_length());
    Ok(ProgressReader { reader: body.into_reader(), progress })
}

struct ProgressReader<'a, R> {
    reader: R,
    progress: &'a dyn ProgressReporter,
}

impl<R: Read> Read for ProgressReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&count| self.progress.advance_stage(count as u64))
    }
}

/// Extracts `<top-level directory>/<subdirectory>` of a `.tar.gz` into `destination`. Links and
/// paths that lead outside `destination` are never written.
fn extract_archive(archive: impl Read, subdirectory: &str, destination: &Path) -> Result<()> {
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let mut entry = entry.context("the archive is truncated or is not a .tar.gz")?;
        let path: PathBuf =
            entry.path()?.components().filter(|part| *part != Component::CurDir).skip(1).collect();
        let Ok(relative) = path.strip_prefix(subdirectory) else { continue };

        if is_contained_path(relative) && entry.header().entry_type().is_file() {
            io::copy(&mut entry, &mut create_file(&destination.join(relative))?)?;
        }
    }
    Ok(())
}

/// Creates a file and its missing parent directories.
pub fn create_file(path: &Path) -> Result<File> {
    let result =
        fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| File::create(path));
    result.with_context(|| format!("cannot write {}", path.display()))
}
