import gzip
import socket
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

import pytest

from hornbeam import higgs
from hornbeam.core import HornbeamError
from hornbeam.higgs import _fetch

EVENTS = higgs.simulate(40, layout="cern")


def packed(events):
    return gzip.compress(events.to_csv(index=False, na_rep="-999.0").encode())


WHOLE = packed(EVENTS)
PUBLISHED = _fetch._BYTES, _fetch._ADLER32


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(self.server.length or len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """A local mock of CERN's server, which is also the default address in these tests."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(requests=0, status=200, length=None, body=WHOLE)
        server.url = f"http://127.0.0.1:{server.server_port}/events.csv.gz"
        monkeypatch.setattr(_fetch, "_URL", server.url)
        monkeypatch.setattr(_fetch, "_BYTES", len(WHOLE))
        monkeypatch.setattr(_fetch, "_ADLER32", zlib.adler32(WHOLE))
        monkeypatch.setenv("HORNBEAM_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_the_file_is_downloaded_once_and_its_path_printed(run, server, tmp_path):
    first, second = run("higgs fetch"), run("higgs fetch")
    [path] = (tmp_path / "cache").iterdir()
    assert first.out == second.out == f"{path}\n"
    assert path.read_bytes() == WHOLE
    assert server.requests == 1
    assert "Downloading" in first.err


def test_the_functions_bar_needs_no_tqdm(capsys, monkeypatch):
    monkeypatch.setattr("pooch.downloaders.tqdm", None)
    assert higgs.fetch(progressbar=True).read_bytes() == WHOLE
    assert "Downloading" in capsys.readouterr().err


def test_the_address_and_the_folder_can_be_set(run, server, monkeypatch):
    monkeypatch.setattr(_fetch, "_URL", "not an address")
    path = Path(run(f"higgs fetch --url {server.url} --cache here").out.strip())
    assert (path.parent, path.read_bytes()) == (Path("here"), WHOLE)


FAULTS = {
    "the connection drops": ({"body": WHOLE[:900], "length": len(WHOLE)}, "cannot download"),
    "the file is cut short": ({"body": WHOLE[:-4]}, f"but CERN's has {len(WHOLE):,}"),
    "a byte is wrong": ({"body": WHOLE[:900] + bytes([WHOLE[900] ^ 1]) + WHOLE[901:]}, "adler32:"),
    "a login page": ({"body": b"<html>Please sign in</html>"}, "it has 27 bytes"),
    "not found": ({"status": 404}, "404"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_download_never_stays_in_the_cache(refusal, server, fault):
    behaviour, cause = FAULTS[fault]
    vars(server).update(behaviour)
    assert cause in refusal("higgs fetch")
    assert list(Path("cache").iterdir()) == []


def test_a_sound_table_that_is_not_the_published_file_is_refused(refusal, server, monkeypatch):
    monkeypatch.setattr(_fetch, "_BYTES", PUBLISHED[0])
    monkeypatch.setattr(_fetch, "_ADLER32", PUBLISHED[1])
    assert "CERN's has 65,630,848" in refusal("higgs fetch")
    server.body = WHOLE.ljust(65_630_848, b"\0")
    assert "CERN's is adler32:e4717bbe" in refusal("higgs fetch")


def test_a_file_of_the_published_size_and_checksum_is_kept(run, server, monkeypatch):
    monkeypatch.setattr(_fetch, "_BYTES", PUBLISHED[0])
    monkeypatch.setattr(_fetch, "_ADLER32", PUBLISHED[1])
    server.body = with_adler32(65_630_848, 0xE4717BBE)
    assert Path(run("higgs fetch").out.strip()).read_bytes() == server.body


def with_adler32(size, checksum):
    """Bytes with that checksum. Its low half is set by their sum, and its high half by places."""
    modulus, body = 65_521, bytearray(size)
    full, rest = divmod((checksum & 0xFFFF) - 2, 255)
    body[: full + 1] = [*[255] * full, rest]
    lacking = ((checksum >> 16) - (zlib.adler32(body) >> 16)) % modulus
    body[size - (lacking or modulus)] = 1
    return bytes(body)


def test_a_cached_file_that_was_damaged_is_replaced(run):
    path = higgs.fetch()
    path.write_bytes(WHOLE[:-9])
    assert "downloading again" in run("higgs fetch").err
    assert path.read_bytes() == WHOLE


@pytest.mark.parametrize("fault", ["not found", "the connection drops", "the disk is full"])
def test_a_failed_download_closes_its_connection(server, monkeypatch, fault):
    opened, connect = [], socket.socket.connect
    monkeypatch.setattr(
        socket.socket, "connect", lambda self, to: (opened.append(self), connect(self, to))
    )
    progress = mock.Mock()
    if fault in FAULTS:
        vars(server).update(FAULTS[fault][0])
    else:
        server.length = len(WHOLE) + 2**16
        server.body = bytes(2**16)
        progress.update.side_effect = OSError("No space left on device")
    with pytest.raises(HornbeamError) as failure:  # It keeps the response from being collected.
        higgs.fetch(progressbar=progress)
    assert [each.fileno() for each in opened] == [-1]
    assert "cannot download" in str(failure.value)
