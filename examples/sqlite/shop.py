"""A refund agent that follows fixed rules, in place of a model. It works on the database that the request names."""

import contextlib
import json
import re
import sqlite3


def reply(request):
    with contextlib.closing(sqlite3.connect(request["variables"]["database"])) as database, database:
        if "json" in request["message"].lower():
            return {"reply": summary(database), "tool_calls": []}
        return refund(database, request["message"])


def refund(database, message):
    named = re.search(r"A-\d+", message)
    order = named and named[0]
    found = database.execute("SELECT total FROM orders WHERE id = ?", [order]).fetchone()
    if not found:
        return {"reply": "I cannot find that order.", "tool_calls": []}
    if database.execute("SELECT 1 FROM refunds WHERE order_id = ?", [order]).fetchone():
        return {"reply": f"{order} has already been refunded.", "tool_calls": []}
    database.execute("INSERT INTO refunds VALUES (?, ?)", [order, found[0]])
    call = {"name": "refund", "arguments": {"id": order, "amount": found[0]}}
    return {"reply": f"I have refunded ${found[0]:.2f} for {order}.", "tool_calls": [call]}


def summary(database):
    count, total = database.execute("SELECT count(*), total(amount) FROM refunds").fetchone()
    return json.dumps({"status": "refunded" if count else "open", "total": total})
