"""A library's help desk that looks its answers up by keyword. It stands where your agent would."""

NOTES = {
    "open": "We are open from 9:30 to 18:00, and closed on Sundays.",
    "join": "Bring a photo ID and a proof of address to the front desk.",
    "renew": "You can renew a loan twice, online or by phone.",
}


def answer(request):
    found = [note for word, note in NOTES.items() if word in request["message"].lower()]
    return " ".join(found) or "I do not know that."
