import os
import signal

import pytest

from tests.support import Project

# No test asks a registry for an image: without a base image of the user's, the name leads nowhere.
os.environ.setdefault("CONVERT_BASE_IMAGE", "127.0.0.1:1/no-base:{python}")
os.environ["CONVERT_EXECUTOR"] = "venv"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in ("CONVERT_CACHE", "CONVERT_DEBUG", "GITHUB_STEP_SUMMARY", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(name, None)
# A shell's background jobs ignore Ctrl-C, and so would the runs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
