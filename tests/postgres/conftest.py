"""For checks on a real PostgreSQL. `make test-postgres` starts one; `make test` collects none."""

import os
import uuid

import pytest
import sqlalchemy


def execute(url, statement):
    """Commits the statement, and returns its rows if it has any."""
    options = {"poolclass": sqlalchemy.NullPool, "isolation_level": "AUTOCOMMIT"}
    with sqlalchemy.create_engine(url, **options).connect() as connection:
        result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


@pytest.fixture
def database():
    """The URL of a new, empty database, with a superuser's password in it."""
    server, name = os.environ["WHYMAKE_TEST_POSTGRES"], f"test_{uuid.uuid4().hex}"
    execute(server, f"create database {name}")
    return f"{server.rpartition('/')[0]}/{name}"


@pytest.fixture
def sql(database):
    """Runs a statement in that database."""
    return lambda statement: execute(database, statement)
