"""MLflow's databases, as others would have left them and as a test reads them.

MLflow is imported only inside a test, where it sends no telemetry.
"""

from pathlib import Path

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory


def older_database(uri):
    """The tables of an MLflow from some releases back, made as that MLflow made them."""
    from mlflow.store import db_migrations
    from mlflow.store.tracking.dbmodels.initial_models import Base

    config = Config()
    config.set_main_option("script_location", str(Path(db_migrations.__file__).parent))
    config.set_main_option("sqlalchemy.url", uri.replace("%", "%%"))
    earlier = list(ScriptDirectory.from_config(config).walk_revisions())[12].revision
    Base.metadata.create_all(sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool))
    command.upgrade(config, earlier)


def runs(uri, experiment="whymake"):
    """The parents, the children, and a client."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    children = [run for run in found if "mlflow.parentRunId" in run.data.tags]
    return [run for run in found if run not in children], children, client
