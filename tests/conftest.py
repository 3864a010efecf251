import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test sees the user's cache or mirror, or reaches another host."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PBPBENCH_")]:
            patch.delenv(name)
        patch.setenv("PBPBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PBPBENCH_OFFLINE", "1")
        yield
