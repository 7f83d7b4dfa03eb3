import pytest

from gpuimg.errors import InputError
from gpuimg.text.files import read_text
from tests.released import STORED

FILE = (STORED / "gpuimg.yaml").read_text()
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "file").write_bytes(data)
        return read_text(tmp_path / "file", "file")

    return read


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("text", ["", "idna\n", FILE, f"# Z\u00fcrich \u2013 5\u00a0\u20ac\n{FILE}"], ids=len)
def test_western_text_reads_the_same_in_every_encoding(read, text, encoding):
    assert read(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("comment", ["\u65e5\u672c\u8a9e", "\U0001f600", "pasted\u200b", "coding: cp1252 \u00e9"])
def test_unicode_is_never_taken_for_another_encoding(read, comment, encoding):
    assert read(f"# {comment}\n{FILE}".encode(encoding)) == f"# {comment}\n{FILE}"


@pytest.mark.parametrize("padding", ["", " "])
@pytest.mark.parametrize("data", [f"# \u8a2d\u5b9a\u3002\n{FILE}".encode("shift_jis"), bytes(range(256))], ids=len)
def test_other_bytes_are_refused_and_not_garbled(read, data, padding):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(data + padding.encode())
