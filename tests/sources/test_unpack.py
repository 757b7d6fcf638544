import gzip
import io
import struct
import tarfile
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jockey_env.errors import InputError
from jockey_env.sources.unpack import Member, files_at, members

CONTENT = {"KYI230107.txt": b"a card\r\n" * 40, "SED230107.txt": bytes(range(256))}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as pack:
        for name, data in files.items():
            pack.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as pack:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            pack.addfile(info, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), mtime=0)


def lzh(files, declared=None):
    """Level 0 headers, with no compression."""
    packed = b""
    for name, data in files.items():
        crc = 0
        for byte in data:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ 0xA001 * (crc & 1)
        method = b"-lhd-" if name.endswith("/") else b"-lh0-"
        header = struct.pack("<5sIIIBBB", method, len(data), declared or len(data), 0, 32, 0, len(name))
        header += name.encode() + struct.pack("<H", crc)
        packed += bytes([len(header), sum(header) % 256]) + header + data
    return packed + b"\0"


def unpacked(name, data):
    return {each.name: each.read() for each in members([Member(name, len(data), lambda: io.BytesIO(data))])}


def test_packs_of_any_kind_may_hold_each_other():
    assert unpacked("a.tar.gz", tarred({"b.ZIP": zipped({"c/d.lzh": lzh({"e/": b"", **CONTENT})})})) == CONTENT


def test_the_order_and_overlap_of_paths_do_not_matter(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    for name in ("a", "b/c"):
        (tmp_path / name).touch()
    assert [each.name for each in files_at([tmp_path / "b" / "c", tmp_path, str(tmp_path / "a")])] == ["a", "c"]


def test_a_link_keeps_its_own_name_and_hidden_files_are_passed_over(tmp_path):
    (tmp_path / ".store").mkdir()
    for name in (".store/5f3a", "~$book.xlsx"):
        (tmp_path / name).write_bytes(b"x")
    (link := tmp_path / "KYI230107.txt").symlink_to(tmp_path / ".store/5f3a")
    for paths in (link, tmp_path, [link, tmp_path]):
        assert [(each.name, each.read()) for each in files_at(paths)] == [("KYI230107.txt", b"x")]


def test_a_path_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no file or folder .*absent"):
        files_at(tmp_path / "absent")


def test_packs_may_nest_five_deep_and_no_deeper():
    data = zipped(CONTENT)
    for _ in range(4):
        data = zipped({"a.zip": data})
    assert unpacked("a.zip", data) == CONTENT
    with pytest.raises(InputError, match="nested past the limit of 5"):
        unpacked("a.zip", zipped({"a.zip": data}))


def test_a_pack_that_would_swell_is_refused_before_it_is_unpacked():
    with pytest.raises(InputError, match="unpacks to more than 256 MB"):
        unpacked("a.lzh", lzh({f"{n}.txt": b"x" for n in range(9)}, declared=30 << 20))
    with pytest.raises(InputError, match="100 MB, past the limit of 64 MB"):
        unpacked("a.lzh", lzh({"a.txt": b"x"}, declared=100 << 20))


def test_the_limit_on_swelling_spans_all_the_packs_within_one():
    inner = lzh({"a.txt": b"x"}, declared=60 << 20)
    data = zipped({f"{n}.lzh": inner for n in range(5)})
    with pytest.raises(InputError, match=r"a\.zip unpacks to more than"):
        list(members([Member("a.zip", len(data), lambda: io.BytesIO(data))]))


def test_a_damaged_header_does_not_pass_for_the_end_of_a_tar():
    data = gzip.decompress(tarred(CONTENT))
    assert unpacked("a.tar", data) == CONTENT
    for damaged in (data.replace(b"SED", b"SEX"), data[: data.index(b"SED")]):
        with pytest.raises(InputError, match=r"a\.tar is damaged"):
            unpacked("a.tar", damaged)


def check_mangled(name, whole, data):
    packed, at = unpacked(name, whole), data.draw(st.integers(0, len(whole) - 1))
    mangled = (
        whole[:at] + data.draw(st.binary(max_size=2)) + whole[at + data.draw(st.sampled_from([0, 1, 2, 1 << 30])) :]
    )
    try:
        found = unpacked(name, mangled)
    except InputError as error:
        assert name in str(error)
    else:
        assert found == packed


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred), ("a.lzh", lzh)])
@settings(max_examples=300)
@given(data=st.data())
def test_a_mangled_pack_is_refused_or_gives_what_was_packed(name, pack, data):
    check_mangled(name, pack(CONTENT), data)


@settings(max_examples=200)
@given(data=st.data())
def test_a_mangled_compressed_lzh_is_refused_or_gives_what_was_packed(shared, data):
    check_mangled("a.lzh", (shared / "jrdb/samples/repacked/SED080913.lzh").read_bytes(), data)
