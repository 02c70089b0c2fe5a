use super::*;

const NOTES: &str = "## Patterns\r\n- Привет, 任務 🥇 café\r\n";

fn encodings() -> impl Iterator<Item = Encoding> {
    let forms = [Form::Utf8, Form::Utf16Le, Form::Utf16Be].into_iter();
    forms.flat_map(|form| [false, true].map(|bom| Encoding { form, bom }))
}

#[test]
fn every_encoding_is_recognised_and_written_back_exactly() {
    for text in [
        NOTES,
        "x",
        "# 一個很長的任務說明，幾乎沒有西文字母\n",
        "a\n你好",
        "你上\n",
    ] {
        for encoding in encodings() {
            let bytes = encoding.encode(text);
            assert_eq!(
                decode(&bytes),
                Ok((text.to_owned(), encoding)),
                "{encoding:?}"
            );
            assert_eq!(
                Text::decode(&bytes).with_text("new é\n").bytes(),
                encoding.encode("new é\n")
            );
        }
    }
}

#[test]
fn instructions_in_other_bytes_are_refused_with_their_line() {
    for (bytes, line) in [
        (&b"a\ncaf\xe9\n"[..], 2),
        (b"\xff\xfea\0\n\0b", 2),
        (b"\xff\xfea\0\n\0- more\r\n", 2),
        (b"\xff\xfe\0\0a\0\0\0", 1),
    ] {
        assert!(
            decode(bytes)
                .unwrap_err()
                .starts_with(&format!("line {line} ")),
            "{bytes:?}"
        );
    }
}

#[test]
fn utf8_that_is_appended_to_any_encoding_is_read_and_joins_it() {
    for added in ["- odd é\n", "- even é\n", "no line end.", "- one\n- 二\n"] {
        for encoding in encodings() {
            let before = encoding.encode(NOTES);
            let edited = Text::decode(&before).as_edited(&[&before, added.as_bytes()].concat());
            assert_eq!(
                edited.bytes(),
                encoding.encode(&format!("{NOTES}{added}")),
                "{encoding:?} {added}"
            );
        }
    }
}

#[test]
fn zeros_after_eight_bit_lines_do_not_make_them_utf16() {
    assert_eq!(
        Text::decode(b"- caf\xe9\n- a\0b\n").as_str(),
        "- café\n- ab\n"
    );
    assert_eq!(
        Text::decode(b"- one\n-\0 \0t\0w\0o\0\n\0").as_str(),
        "- one\n- two\n"
    );
}

#[test]
fn a_cut_at_any_byte_spares_all_before_it() {
    for encoding in encodings() {
        let whole = encoding.encode(&format!("{NOTES}é任🥇"));
        for cut in encoding.encode(NOTES).len()..whole.len() {
            let text = Text::decode(&whole[..cut]);
            let longer = text.with_text(&format!("{}\n- next\n", text.as_str()));
            let read = longer.as_str();
            assert!(
                read.starts_with(NOTES) && read.ends_with("\n- next\n"),
                "{encoding:?} {read:?}"
            );
            assert!(
                !read.contains(char::REPLACEMENT_CHARACTER),
                "{encoding:?} {read:?}"
            );
        }
    }
}

#[test]
fn lines_in_a_legacy_encoding_keep_their_bytes() {
    // Windows-1252, and then Shift JIS.
    let bytes = b"caf\xe9 \x93ok\x94\r\n\x93\xfa\x96\x7b\r\n";
    let text = Text::decode(bytes);
    assert!(text.as_str().starts_with("café “ok”\r\n"));
    let expected = ["é\n".as_bytes(), bytes].concat();
    assert_eq!(
        text.with_text(&format!("é\n{}", text.as_str())).bytes(),
        expected
    );
    assert_eq!(
        text.as_edited(String::from_utf8_lossy(&expected).as_bytes())
            .bytes(),
        expected
    );
}

#[test]
fn either_end_of_a_long_file_is_read_in_its_encoding() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let long = NOTES.repeat(100);
    for encoding in encodings() {
        std::fs::write(&file, encoding.encode(&long)).unwrap();
        for bytes in (100..140).chain([10_000]) {
            assert_eq!(
                read_head(file.path(), bytes).unwrap(),
                text::head(&long, bytes),
                "{encoding:?}"
            );
            assert_eq!(
                read_tail(file.path(), bytes).unwrap(),
                text::tail(&long, bytes),
                "{encoding:?}"
            );
        }
    }
}
