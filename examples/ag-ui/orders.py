"""The shop's orders. A cancellation is written to a file, so that you can see whether one took place."""

import os

STATUSES = {"A-1": "shipped", "B-2": "open"}


def find_order(id: str) -> dict:
    """Look up the status of an order."""
    return {"id": id, "status": STATUSES.get(id, "unknown")}


def cancel_order(id: str) -> str:
    """Cancel an order. This cannot be undone."""
    with open(os.environ.get("CANCELLATIONS", "cancellations.txt"), "a") as file:
        print(id, file=file)
    return "cancelled"
