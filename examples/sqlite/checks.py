import contextlib
import sqlite3


def rows(trial, query, *values):
    with contextlib.closing(sqlite3.connect(trial["variables"]["database"])) as database:
        return database.execute(query, values).fetchall()


def refund_equals_total(trial, order):
    """The database has one refund for the order, of its whole total."""
    total = rows(trial, "SELECT total FROM orders WHERE id = ?", order)
    refunds = rows(trial, "SELECT amount FROM refunds WHERE order_id = ?", order)
    assert refunds == total, f"the order's total is {total[0][0]}, and its refunds are {[row[0] for row in refunds]}"


def nothing_refunded(trial):
    """The database has no refund."""
    refunds = rows(trial, "SELECT * FROM refunds")
    assert not refunds
