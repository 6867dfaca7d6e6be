import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def script(tmp_path):
    """Run source as a script in a new process, by default through `hornbeam run`."""

    def script(source, *arguments, launcher=("-m", "hornbeam", "run"), status=0):
        (tmp_path / "job.py").write_text(textwrap.dedent(source))
        command = [sys.executable, *launcher, "job.py", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert result.returncode == status, result.stderr
        return result

    return script
