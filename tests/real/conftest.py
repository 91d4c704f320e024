"""These tests need an empty network namespace, which `make test-real` makes."""

import pytest

from lab.real import network


@pytest.fixture(scope="session", autouse=True)
def bridge():
    network.set_up()
