use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use super::*;

const ROOM: u64 = 100_000;

/// Names go in as they are, which the builder's own methods would refuse. One that ends in `@` links to `..`.
fn tarball(files: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, text) in files {
        let mut header = Header::new_gnu();
        if name.ends_with('@') {
            header.set_entry_type(EntryType::Symlink);
            header.set_link_name("..").unwrap();
        }
        (&mut header.as_old_mut().name[..])
            .write_all(name.trim_end_matches('@').as_bytes())
            .unwrap();
        header.set_size(text.len() as u64);
        header.set_cksum();
        builder.append(&header, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn wheel(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    let (mut entry, config) = archive.new_file("xx/a.py").start().unwrap();
    let mut writer = config.wrap(&mut entry);
    writer.write_all(b"pass").unwrap();
    let (_, descriptor) = writer.finish().unwrap();
    entry.finish(descriptor).unwrap();
    archive.finish().unwrap();
    // The writer tidies names.
    while let Some(at) = bytes.windows(7).position(|window| window == b"xx/a.py") {
        bytes[at..at + 7].copy_from_slice(name.as_bytes());
    }
    bytes
}

/// Unpacks to `out`, and checks that nothing appears beside it.
fn unpacked(name: &str, bytes: &[u8]) -> Result<TempDir, String> {
    let root = project(&[]);
    fs::write(root.path().join(name), bytes).unwrap();
    let result = unpack::unpack(&root.path().join(name), &root.path().join("out"), ROOM);
    let mut beside = fs::read_dir(root.path())
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert!(beside.all(|other| other == name || other == "out"));
    result.map(|_| root).map_err(|error| error.to_string())
}

#[test]
fn files_are_read_only_and_links_are_left_out() {
    let files = [
        ("./p/src/a", "old"),
        ("p/src/a", "new"),
        ("p/up@", ""),
        ("p/up/b", "b"),
    ];
    let root = unpacked("p.tgz", &tarball(&files)).unwrap();
    let file = root.path().join("out/src/a");
    assert_eq!(fs::read_to_string(&file).unwrap(), "new");
    assert!(file.metadata().unwrap().permissions().readonly());
    assert!(!root.path().join("out/up").is_symlink());

    let root = unpacked("p.whl", &wheel("pk/a.py")).unwrap();
    assert_eq!(
        fs::read_to_string(root.path().join("out/pk/a.py")).unwrap(),
        "pass"
    );
}

#[test]
fn an_archive_that_reaches_outside_is_refused() {
    let elsewhere = project(&[]);
    for name in ["p/../a", elsewhere.path().join("a").to_str().unwrap()] {
        assert!(
            unpacked("p.tgz", &tarball(&[(name, "x")]))
                .unwrap_err()
                .contains("reaches outside")
        );
    }
    assert!(
        unpacked("p.whl", &wheel("../a.py"))
            .unwrap_err()
            .contains("reaches outside")
    );
}

#[test]
fn an_archive_that_is_too_large_empty_or_broken_is_refused() {
    let large = "x".repeat(ROOM as usize);
    for files in [&[("p/a", large.as_str())][..], &[("p/a", ""); 30]] {
        assert!(
            unpacked("p.tgz", &tarball(files))
                .unwrap_err()
                .contains("larger than the whole cache")
        );
    }
    assert_eq!(
        unpacked("p.tgz", &tarball(&[])).unwrap_err(),
        "it holds no files"
    );
    assert!(unpacked("p.tgz", b"text").is_err() && unpacked("p.whl", b"text").is_err());
}
