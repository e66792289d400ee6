"""Hooks that give each conversation a database of its own."""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

SEED = """
CREATE TABLE orders (id TEXT PRIMARY KEY, total REAL);
CREATE TABLE refunds (order_id TEXT, amount REAL);
INSERT INTO orders VALUES ('A-1', 40), ('A-2', 99.5);
"""


def path_of(trial):
    return Path(tempfile.gettempdir(), f"shop-{trial['conversation_id']}.sqlite")


def create(trial):
    with contextlib.closing(sqlite3.connect(path_of(trial))) as database:
        database.executescript(SEED)
    return {"database": str(path_of(trial))}


def remove(trial):
    path_of(trial).unlink(missing_ok=True)
