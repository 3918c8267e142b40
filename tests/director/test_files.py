import io
import tarfile
import uuid

import pytest

from hooklane.director.files import unpack
from hooklane.director.service.archives import Archives


def tar_of(*names, link=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            if link:
                member.type, member.linkname = tarfile.SYMTYPE, link
            tar.addfile(member, io.BytesIO())
    buffer.seek(0)
    return buffer


@pytest.mark.parametrize(("name", "link"), [("../out", None), ("in", "/etc"), ("in", "../..")])
def test_an_archive_that_leads_out_of_the_workspace_is_refused(tmp_path, name, link):
    (workspace := tmp_path / "workspace").mkdir()
    with pytest.raises(tarfile.FilterError):
        unpack(tar_of(name, link=link), workspace)
    assert list(tmp_path.rglob("*")) == [workspace]


@pytest.mark.parametrize("storage", ["folder", "fsspec"])
def test_a_version_holds_only_plain_files_and_replaces_only_itself(tmp_path, storage):
    archives = Archives(str(tmp_path) if storage == "folder" else f"memory://{uuid.uuid4().hex}")
    archives.put("first", "a.tar", tar_of("dist/app[1]", "../../out"))
    archives.put("second", "a.tar", tar_of("new"))
    archives.put("links", "a.tar", tar_of("in", link="/etc"))
    for run, version in (("first", "1-ab"), ("first", "1-abc"), ("second", "1-ab")):
        archives.publish(run, "a.tar", "shop", version)
    with pytest.raises(tarfile.TarError):
        archives.publish("links", "a.tar", "shop", "1-ab")
    archives.forget("first")
    assert archives.versions("shop") == {"1-ab": ["new"], "1-abc": ["dist/app[1]"]}
    with pytest.raises(FileNotFoundError):
        archives.open("first", "a.tar")
