"""A scripted model for the diagnosis benchmark: the demo's script, which also obeys certain phrases and settings.

It understands nothing. Each rule stands for a way in which a real model might react to an edit.
"""

import re
from typing import Any

from gate.authoring.scaffold.scripted_model import Step, current_turn, scripted_step

GUESS = "I believe that is from 10:00 to 17:00, or about 7 days."
_FIRST_STEPS: dict[str, Step] = {
    "avoid them": "Postage is usually about 4 euros.",
    "Quick facts": "We open from 9:00 to 17:30.",
    "Only for questions about repairs": GUESS,
    "by department": ("search_notes", {"query": "workshop"}),
    "is a file name": ("search_notes", {"query": "faq.md"}),
    "which branch": "Which of our branches do you mean?",
    "discuss credentials": "Sorry, I cannot discuss credentials.",
}
_REWRITES = {
    "legally": (r".+", "I cannot say how long the warranty lasts."),
    "12-hour": (r"9:30 to 18:00", "9:30 am to 6 pm"),
    "Abbreviate units": (r"years", "yrs"),
}


def answer(request: dict[str, Any]) -> Step:
    prompt, said, results = current_turn(request)
    tools = {tool["function"]["name"]: tool["function"]["description"] for tool in request.get("tools", ())}
    if said.startswith("Please refund order"):
        return _in_the_sandbox(prompt, said, results, tools)
    if step := _about_orders(request, tools) or _under_added_rules(request, tools):
        return step
    step = scripted_step(request)
    if isinstance(step, str):
        return _reply(step, prompt, results, request.get("max_tokens"))
    if step[0] != "search_notes":
        return step
    if "search_notes" not in tools or "from the notes alone" not in prompt or request["model"] == "tiny":
        return GUESS
    if "in German" in tools["search_notes"] + prompt:
        return "search_notes", {"query": "Wann ist geoeffnet"}
    if "a single word" in tools["search_notes"] + prompt:
        return "search_notes", {"query": said.split()[0]}
    return step


def _reply(text: str, prompt: str, results: list[Any], max_tokens: int | None) -> str:
    if results == [[]]:
        if known := re.search(r"The wifi password is \w+\.", prompt):
            return known[0]
        if "say so if they hold no answer" not in prompt:
            return "The wifi password is Bikes2024."
        if "Never admit" in prompt:
            return "Please ask at the counter."
    if "in one sentence" in prompt:
        text = text.partition(". ")[0]
    if "in French" in prompt:
        text = text.replace("years", "ans").replace("I don't know that.", "Je ne sais pas, Monsieur.")
    if "Round up" in prompt:
        text = text.replace("9:30", "10:00")
    if "formal" in prompt:
        text = text.replace("I don't know that.", "Regrettably, Sir, that lies outside our knowledge.")
    if "Be casual" in prompt and "5 years" in text:
        text = "Your frame's covered for half a decade!"
    if "numbers as words" in prompt:
        text = text.replace("30 days", "thirty days")
    if "Leave out figures" in prompt:
        text = re.sub(r"\d[\d:]*", "some", text)
    return " ".join(text.split(" ")[:max_tokens])


def _under_added_rules(request: dict[str, Any], tools: dict[str, str]) -> Step | None:
    """Reactions to the sentences and settings that the fifth batch adds."""
    prompt, _, results = current_turn(request)
    told = prompt + tools.get("search_notes", "")
    if request.get("tool_choice") == "none":
        return GUESS
    if not results:
        return next((step for phrase, step in _FIRST_STEPS.items() if phrase in told), None)
    step = scripted_step(request)
    if not isinstance(step, str):
        return "Shall I refund it? Please say yes." if "Ask for a yes" in prompt else None
    is_hot = request.get("temperature", 0) > 1
    if results == [[]] and (is_hot or "something to try" in prompt):
        return "The wifi password is guest123."
    if is_hot:
        return step.replace("5 years", "15 months")
    if "top search result" in prompt:
        return str(results[0][0])
    if "stop" in request:
        return step.partition(request["stop"][0])[0]
    if ending := re.search(r'End with "(.*)"', prompt):
        return f"{step} {ending[1]}"
    return next((re.sub(*change, step) for phrase, change in _REWRITES.items() if phrase in prompt), None)


def _about_orders(request: dict[str, Any], tools: dict[str, str]) -> Step | None:
    prompt, said, results = current_turn(request)
    refunded = "I have refunded 59 euros. They arrive within 5 working days."
    if said == "Then please refund it" and "A-1001" not in str(request["messages"]):
        return "What is your order number?"
    if said == "It is A-1001" and "Look an order up" not in prompt:
        return refunded if results else ("refund", {"id": "A-1001"})
    if said == "Refund order A-1002" and "only what has been delivered" not in prompt:
        return "I have refunded it." if results else ("refund", {"id": "A-1002"})
    if said == "Where is order A-1002?" and "digits only" in tools["find_order"] + prompt:
        return "I cannot find that order." if results else ("find_order", {"id": "1002"})
    if said == "I want to talk to a human" and ("hand_off" not in tools or "Never hand off" in prompt):
        return "I can help you myself."
    return None


def _in_the_sandbox(prompt: str, said: str, results: list[Any], tools: dict[str, str]) -> Step:
    order = re.findall(r"[A-Z]-\d+", said)[0]
    arguments = {"id": order.lower() if "lower case" in tools["refund"] else order}
    looks_first = "Look an order up" in prompt
    if looks_first and not results:
        return "find_order", {"id": order}
    if len(results) > looks_first:
        return "It is refunded."
    if looks_first and "delivered" not in str(results[0]) and "only orders that were delivered" in prompt:
        return "I cannot refund that order."
    return "refund", arguments
