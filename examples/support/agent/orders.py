"""The shop's order tools."""

ORDERS = {
    "A-1001": {"item": "helmet", "status": "delivered", "euros": 59},
    "A-1002": {"item": "saddle bag", "status": "shipped", "euros": 24},
}


def find_order(id):
    """The order with this number, if there is one."""
    return ORDERS.get(id)


def refund(id):
    """Pays an order back."""
    return {"euros": ORDERS[id]["euros"], "working_days": 5}


def hand_off(reason):
    """Asks a colleague to take over."""
    return {"queue": "support", "minutes": 10}
