//! Downloads from a server that the test starts on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    thread,
};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use shiftbench_config::DownloadSource;
use shiftbench_core::{Digest, SilentProgress};
use shiftbench_data::{DataStorage, DatasetCatalogEntry, PretrainedWeights};

fn create_storage(root: &Path) -> DataStorage {
    DataStorage {
        data_directory: root.join("data"),
        cache_directory: root.join("cache"),
        progress: &SilentProgress,
    }
}

/// Responds to one request with `status`, a Content-Length of `length`, and `body`.
fn serve_response(status: u16, length: usize, body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        let head =
            format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
        stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
    });
    url
}

fn serve_complete(body: Vec<u8>) -> String {
    serve_response(200, body.len(), body)
}

fn serve_truncated(body: Vec<u8>) -> String {
    serve_response(200, body.len(), body[..body.len() / 2].into())
}

fn create_archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in files {
        // The name is written directly, because `set_path` rejects `..`.
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

const FILES: [(&str, &str); 4] = [
    ("top/set/a/cat/1.png", "one"),
    ("top/set/a/dog/2.png", "two"),
    ("top/README", "outside"),
    ("top/set/../escaped", ""),
];

fn create_entry(urls: &[String]) -> DatasetCatalogEntry {
    // The listing as `sha256sum` prints it.
    let listing = format!(
        "{}  ./a/cat/1.png\n{}  ./a/dog/2.png\n",
        Digest::hash_bytes("one"),
        Digest::hash_bytes("two")
    );
    let sources: Vec<DownloadSource> = urls
        .iter()
        .map(|url| DownloadSource { url: url.clone(), path: "set".into(), files: Vec::new() })
        .collect();
    DatasetCatalogEntry::resolve("pets", Some(Digest::hash_bytes(listing)), &sources).unwrap()
}

fn serve_invalid_sources() -> Vec<String> {
    let modified_archive = create_archive(&[FILES[0], (FILES[1].0, "changed")]);
    vec![
        serve_response(404, 0, Vec::new()),
        serve_truncated(create_archive(&FILES)),
        serve_complete(modified_archive),
        serve_complete(b"<html>moved</html>".into()),
    ]
}

fn list_file_names(directory: &Path) -> Vec<String> {
    fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn skips_invalid_sources_and_downloads_once() {
    let root = tempfile::tempdir().unwrap();
    let storage = create_storage(root.path());
    let entry = create_entry(
        &[serve_invalid_sources(), vec![serve_complete(create_archive(&FILES))]].concat(),
    );
    // Each server answers once, so the second call cannot have downloaded.
    for _ in 0..2 {
        assert_eq!(storage.fetch_dataset(&entry).unwrap().files.len(), 2);
    }
    assert_eq!(fs::read_to_string(storage.data_directory.join("pets/a/dog/2.png")).unwrap(), "two");
    assert_eq!(list_file_names(&storage.data_directory), ["pets"]);
}

#[test]
fn failed_download_leaves_no_file_and_names_manual_steps() {
    let root = tempfile::tempdir().unwrap();
    let storage = create_storage(root.path());
    let urls = serve_invalid_sources();
    let message = storage.fetch_dataset(&create_entry(&urls)).err().unwrap().to_string();
    assert!(urls.iter().all(|url| message.contains(url)), "{message}");
    assert!(
        message
            .contains(&format!("Put a copy at {}", storage.data_directory.join("pets").display()))
    );
    assert!(message.contains(&create_entry(&[]).sha256.to_string()));
    assert!(list_file_names(&storage.data_directory).is_empty());
}

#[test]
fn downloads_single_files_only_into_dataset_directory() {
    let root = tempfile::tempdir().unwrap();
    let storage = create_storage(root.path());
    let source = |url: String, file: &str| DownloadSource {
        url,
        path: String::new(),
        files: vec![file.into()],
    };
    let create_table = || b"a table".to_vec();
    let sources = [
        source(serve_complete(create_table()), "../../x.mat"),
        source(serve_truncated(create_table()), "x.mat"),
        source(serve_complete(create_table()), "x.mat"),
    ];
    let hash = Digest::hash_bytes(format!("{}  ./x.mat\n", Digest::hash_bytes(create_table())));
    storage
        .fetch_dataset(&DatasetCatalogEntry::resolve("tables", Some(hash), &sources).unwrap())
        .unwrap();
    assert_eq!(
        [root.path(), &storage.data_directory, &storage.data_directory.join("tables")]
            .map(list_file_names),
        [["data"], ["tables"], ["x.mat"]]
    );
}

#[test]
fn verifies_local_copy_and_never_replaces_it() {
    let root = tempfile::tempdir().unwrap();
    let storage = create_storage(root.path());
    storage.fetch_dataset(&create_entry(&[serve_complete(create_archive(&FILES))])).unwrap();
    let file = storage.data_directory.join("pets/a/cat/1.png");
    fs::write(file.with_file_name(".DS_Store"), "clutter").unwrap();
    assert!(storage.fetch_dataset(&create_entry(&[])).is_ok());

    fs::write(&file, "edited").unwrap();
    let message = storage
        .fetch_dataset(&create_entry(&[serve_complete(create_archive(&FILES))]))
        .err()
        .unwrap()
        .to_string();
    assert!(message.contains("is not the data set `pets`"), "{message}");
    assert_eq!(fs::read_to_string(file).unwrap(), "edited");
}

#[test]
fn caches_weights_only_with_pinned_hash() {
    let root = tempfile::tempdir().unwrap();
    let storage = create_storage(root.path());
    let pinned = PretrainedWeights {
        repository: "some/model",
        revision: "1",
        sha256: Digest::hash_bytes("weights"),
    };
    for hub in [serve_truncated(b"weights".into()), serve_complete(b"others".into())] {
        assert!(pinned.fetch_file(&storage, &hub).unwrap_err().to_string().contains("put a copy"));
        assert!(!storage.cache_directory.exists());
    }
    let path = pinned.fetch_file(&storage, &serve_complete(b"weights".into())).unwrap();
    assert_eq!(pinned.fetch_file(&storage, &serve_response(404, 0, Vec::new())).unwrap(), path);
    fs::write(&path, "damaged").unwrap();
    pinned.fetch_file(&storage, &serve_complete(b"weights".into())).unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), "weights");
}
