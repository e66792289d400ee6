"""A claims desk that routes by keyword. It stands where your agent would."""

ROUTES = [
    (("bill", "owe", "charge"), "claims_charge_details_inquiry", "I can explain that claim. What is its date?"),
    (("deductible",), "benefits_inquiry", "Your deductible is $500, and $320 of it is used."),
    (("card",), "id_card_request", "A new card is on its way. Your reference is REQ-20417."),
]


def answer(request):
    said = [message["content"].lower() for message in request["messages"] if message["role"] == "user"]
    for text in reversed(said):
        for words, intent, reply in ROUTES:
            if any(word in text for word in words):
                return {"reply": reply, "intent": intent}
    return {"reply": "I can help with claims, benefits and cards.", "intent": "fallback"}
