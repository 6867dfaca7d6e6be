from pathlib import Path

import pytest
from hypothesis import settings

from hornbeam._engine.runtime.dispatch import KERNELS
from hornbeam._engine.runtime.signatures import ENGINE, declared_signatures

pytest.register_assert_rewrite("tests.models", "tests.engine.cuda.devices")

# The same examples in every run, and no deadline, since a first call may have to compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _only_declared_signatures(request):
    """Fail any test that calls a kernel with types that an installed package would lack."""
    before = {name: set(kernel.signatures) for name, kernel in KERNELS.items()}
    yield
    if request.node.get_closest_marker("undeclared_signatures"):
        return
    missing = [
        (name, signature)
        for name, kernel in KERNELS.items()
        if kernel.function.__module__.startswith(ENGINE) and not kernel.baseline
        for signature in kernel.signatures - before.get(name, set())
        if signature not in declared_signatures(name)
    ]
    assert not missing, "Convert the arguments, or add a job to collect_signatures.py."


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    return folder
