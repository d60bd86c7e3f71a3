"""Where a command finds the experiments."""

from collections.abc import Iterator
from contextlib import contextmanager

from cladist.cli.context import context
from cladist.core.home import store_location
from cladist.report.catalog import Catalog
from cladist.store.store import Store


def open_store() -> Store:
    return Store(store_location(context.store))


@contextmanager
def open_catalog() -> Iterator[Catalog]:
    with open_store() as store:
        yield Catalog(store)
