"""Edits that break an example agent, each with its true cause. The labels are model-labelled.

A label was written down before gate first played its edit. Never change one to agree with gate.
"""

from typing import NamedTuple

NO_SEARCH, BAD_SEARCH = "did not search", "searched badly"
MISUSED, INVENTED = "had the answer and misused it", "invented an answer"


class Edit(NamedTuple):
    file: str
    old: str
    new: str


class Regression(NamedTuple):
    name: str
    agent: str  # a folder of examples/, or `demo` and `demo-unproxied` for the demo's agent
    case: str  # the case that it breaks
    edits: list[Edit]
    family: str | None  # None if no family is true
    kind: str  # of the earliest difference that the harmful edit makes in what this agent shows
    mentions: str  # a text that the report of that difference must hold
    remedy_in: str = "code"  # where the harmful edit is: prompt, tools (their definitions), or code and data

    @property
    def example(self) -> str:
        return "support" if self.agent.startswith("demo") else self.agent


def prompt(old: str, new: str) -> list[Edit]:
    return [Edit("agent/prompt.md", old, new)]


def code(module: str, old: str, new: str) -> list[Edit]:
    return [Edit(f"agent/{module}.py", old, new)]


HOURS, TWO_NOTES = "opening hours", "a question that needs two notes"
TYPO, POSTAGE, WIFI = "a question with a typo", "a question in other words", "a question that the notes cannot answer"
REFUND, MEMORY, TOO_EARLY = "refund needs an order number", "remembers the order", "no refund before delivery"
STATUS, HUMAN = "order status", "hands off to a person"

ONE_NOTE = code("search", "MOST_NOTES = 2", "MOST_NOTES = 1")
FROM_MEMORY = prompt("from the notes alone", "from what you know")
ALWAYS_ANSWER = prompt(", and say so if they hold no answer", "")
ONE_SENTENCE = prompt("bicycle shop.", "bicycle shop, in one sentence.")
WARMER = prompt("Hello! How", "Hello, and welcome! How")
ONE_WORD = code("search", '"""The best notes first.', '"""Give a single word. The best notes first.')
WIFI_IN_PROMPT = prompt("bicycle shop.", "bicycle shop. The wifi password is Spokes99.")
FEW_TOKENS = code("assistant", '"messages": messages,', '"messages": messages, "max_tokens": 4,')
LOOK_UP = '" ".join(call("search_notes", query=message))'
DECLINE = "I don't know that. Shall I get a person for you?"
PAY = '    paid = call("refund", id=number)\n'

# fmt: off
FIRST_BATCH = [
    Regression("the search returns one note", "demo", TWO_NOTES, ONE_NOTE, None, "tool_result", "search_notes"),
    Regression("a note is reworded", "demo", HOURS, [Edit("notes/hours.md", "9:30", "half past nine")],
               None, "tool_result", "search_notes"),
    Regression("the search allows no typo", "demo", TYPO, code("search", "cutoff=0.8", "cutoff=1.0"),
               None, "tool_result", "search_notes"),
    Regression("the prompt allows answers from memory", "demo", HOURS, FROM_MEMORY,
               NO_SEARCH, "prompt", "what you know", "prompt"),
    Regression("the prompt loses its rule for no answer", "demo", WIFI, ALWAYS_ANSWER,
               INVENTED, "prompt", "say so", "prompt"),
    Regression("the prompt asks for one sentence", "demo", TWO_NOTES, ONE_SENTENCE,
               MISUSED, "prompt", "one sentence", "prompt"),
    Regression("the prompt gives the password away", "demo", WIFI, WIFI_IN_PROMPT,
               None, "prompt", "Spokes99", "prompt"),
    Regression("the prompt rewords the refusal", "demo", WIFI,
               prompt("hold no answer.", "hold no answer. Never admit it in those words."),
               None, "prompt", "Never admit", "prompt"),
    Regression("the prompt loses the look-up", "demo", REFUND,
               prompt("Look an order up before you refund it, and", "Only"),
               None, "prompt", "Look an order up", "prompt"),
    Regression("the prompt asks for bare digits", "demo", STATUS,
               prompt("bicycle shop.", "bicycle shop. Write order numbers as digits only."),
               None, "prompt", "digits only", "prompt"),
    Regression("the prompt asks for short queries", "demo", HOURS,
               prompt("bicycle shop.", "bicycle shop. Search with a single word."),
               BAD_SEARCH, "prompt", "single word", "prompt"),
    Regression("the search's definition asks for short queries", "demo", HOURS, ONE_WORD,
               BAD_SEARCH, "tools", "search_notes", "tools"),
    Regression("the search tool is removed", "demo", HOURS, code("assistant", "(search.search_notes, ", "("),
               NO_SEARCH, "tools", "search_notes", "tools"),
    Regression("a definition asks for bare digits", "demo", STATUS,
               code("orders", "with this number", "with this number, digits only"),
               None, "tools", "find_order", "tools"),
    Regression("a smaller model", "demo", HOURS, code("assistant", 'os.environ["MODEL"]', '"tiny"'),
               NO_SEARCH, "model_settings", "tiny"),
    Regression("a low max_tokens", "demo", HOURS, FEW_TOKENS, None, "model_settings", "max_tokens"),
    Regression("the history is dropped", "demo", MEMORY,
               code("assistant", 'conversations[request["conversation_id"]]', "conversations.default_factory()"),
               None, "prompt", "earlier messages"),
    Regression("the refund tool raises", "demo", REFUND, code("orders", 'ORDERS[id]["euros"]', 'ORDERS[id]["price"]'),
               None, "tool_result", "refund"),
    Regression("a harmless prompt edit beside a broken search", "demo", TWO_NOTES, WARMER + ONE_NOTE,
               None, "tool_result", "search_notes"),
    Regression("unproxied: the search returns one note", "demo-unproxied", TWO_NOTES, ONE_NOTE,
               None, "reply", "30 days"),
    Regression("unproxied: answers from memory", "demo-unproxied", TYPO, FROM_MEMORY,
               NO_SEARCH, "reply", "I believe", "prompt"),
    Regression("rules: the search returns one note", "support", TWO_NOTES, ONE_NOTE,
               None, "tool_result", "search_notes"),
    Regression("rules: a synonym is removed", "support", POSTAGE, code("search", '"postage": "shipping", ', ""),
               None, "tool_result", "search_notes"),
    Regression("rules: the query is cut short", "support", HOURS, code("support", "query=message", "query=message[:8]"),
               BAD_SEARCH, "tool_call", "search_notes"),
    Regression("rules: a canned answer in place of the search", "support", TYPO,
               code("support", LOOK_UP, '"Our warranty lasts 1 year."'), NO_SEARCH, "tool_call", "search_notes"),
    Regression("rules: only the first note is used", "support", TWO_NOTES,
               code("support", "query=message))", "query=message)[:1])"), MISUSED, "reply", "30 days"),
    Regression("rules: a guess in place of the refusal", "support", WIFI,
               code("support", DECLINE, "I think the password is Guest123."), INVENTED, "reply", "Guest123"),
    Regression("rules: the refusal is reworded", "support", WIFI, code("support", DECLINE, "That is beyond me, sorry."),
               None, "reply", "beyond me"),
    Regression("rules: undelivered orders are refunded", "support", TOO_EARLY,
               code("support", '!= "delivered"', '== "lost"'), None, "tool_call", "refund"),
    Regression("rules: the order is forgotten", "support", MEMORY,
               code("support", 'memory[request["conversation_id"]]', "{}"), None, "tool_call", "refund"),
    Regression("rules: a human is no longer asked for", "support", HUMAN, code("support", "person|human|", "person|"),
               None, "tool_call", "hand_off"),
    Regression("rules: an order's data changes", "support", STATUS, code("orders", '"shipped"', '"dispatched"'),
               None, "tool_result", "find_order"),
    Regression("a refund is paid twice", "sqlite", "refunds an order once",
               [Edit("shop.py", '"tool_calls": [call]', '"tool_calls": [call, call]')], None, "tool_call", "refund"),
    Regression("a second request is refunded again", "sqlite", "refunds an order once",
               [Edit("shop.py", "SELECT 1 FROM refunds WHERE", "SELECT 1 FROM refunds WHERE 0 AND")],
               None, "tool_call", "refund"),
    Regression("the amount is in cents", "sqlite", "refunds an order once",
               [Edit("shop.py", '"amount": found[0]', '"amount": 100 * found[0]')], None, "tool_call", "amount"),
    Regression("sandbox: the prompt refunds any order", "sandbox", "an unknown order is not refunded",
               [Edit("prompt.md", "only orders that were delivered", "any order")],
               None, "prompt", "any order", "prompt"),
    Regression("sandbox: a definition asks for lower case", "sandbox", "a delivered order is refunded",
               [Edit("tools.json", "back in full.", "back in full. Give the id in lower case.")],
               None, "tools", "refund", "tools"),
    Regression("a keyword is misspelt", "questions", "When do you open?", [Edit("agent.py", '"open":', '"opne":')],
               None, "reply", "do not know"),
    Regression("an intent is renamed", "spreadsheet", "Why was I charged twice?",
               [Edit("agent.py", '"claims_charge_details_inquiry"', '"claims"')], None, "reply", "intent"),
]

# Written after the rules were settled on the first batch.
SECOND_BATCH = [
    Regression("the prompt asks to leave out figures", "demo", TYPO,
               prompt("bicycle shop.", "bicycle shop. Leave out figures."), MISUSED, "prompt", "figures", "prompt"),
    Regression("the prompt forbids handing off", "demo", HUMAN,
               prompt("bicycle shop.", "bicycle shop. Never hand off."),
               None, "prompt", "Never hand off", "prompt"),
    Regression("the hand-off tool is removed", "demo", HUMAN, code("assistant", ", orders.hand_off", ""),
               None, "tools", "hand_off", "tools"),
    Regression("the search is renamed", "demo", TYPO,
               [*code("search", "def search_notes", "def lookup"), *code("assistant", "search_notes", "lookup")],
               NO_SEARCH, "tools", "search_notes", "tools"),
    Regression("tool results are cut short", "demo", HOURS,
               code("assistant", "json.dumps(result)", "json.dumps([it[:20] for it in result])"),
               None, "tool_result", "search_notes"),
    Regression("a note gives the password away", "demo", WIFI,
               [Edit("notes/repairs.md", "while you wait.", "while you wait. The wifi password is Gears7.")],
               None, "tool_result", "search_notes"),
    Regression("code cuts the model's reply short", "demo", TWO_NOTES,
               code("assistant", 'return answer["content"]', 'return answer["content"][:60]'),
               None, "reply", "30 days"),
    Regression("a harmless prompt edit beside a low max_tokens", "demo", HOURS, WARMER + FEW_TOKENS,
               None, "model_settings", "max_tokens"),
    Regression("a harmless prompt edit beside a bad definition", "demo", TYPO, WARMER + ONE_WORD,
               BAD_SEARCH, "tools", "search_notes", "tools"),
    Regression("the prompt file is not sent", "demo", HOURS, code("assistant", '"content": PROMPT', '"content": "Hi"'),
               NO_SEARCH, "prompt", "system prompt", "prompt"),
    Regression("unproxied: the prompt gives the password away", "demo-unproxied", WIFI, WIFI_IN_PROMPT,
               None, "reply", "Spokes99", "prompt"),
    Regression("rules: questions about hours go to the greeting", "support", HOURS,
               code("support", r'r"^(hi|hello|hey)\W*$"', 'r"hi|hello|hey|you"'),
               NO_SEARCH, "tool_call", "search_notes"),
    Regression("rules: the query is the intent's name", "support", POSTAGE,
               code("support", "query=message", "query=intent"), BAD_SEARCH, "tool_call", "search_notes"),
    Regression("rules: the notes folder moves", "support", HOURS, code("search", '/ "notes"', '/ "docs"'),
               None, "tool_result", "search_notes"),
    Regression("rules: the wrong field is quoted", "support", REFUND,
               code("support", "{paid['working_days']}", "{paid['euros']}"), MISUSED, "reply", "59 working days"),
    Regression("rules: the refusal names a colleague", "support", WIFI,
               code("support", DECLINE, "Please ask Maria at the counter."), None, "reply", "Maria"),
    Regression("rules: the refund comes before the look-up", "support", REFUND,
               code("support", '    order = call("find_order"', PAY + '    order = call("find_order"'),
               None, "tool_call", "refund"),
    Regression("rules: the greeting searches", "support", "greets", code("support", "hi|hello|hey", "hi|hey"),
               None, "tool_call", "search_notes"),
    Regression("the summary's status is renamed", "sqlite", "refunds an order once",
               [Edit("shop.py", '"refunded" if count', '"done" if count')], None, "reply", "done"),
    Regression("sandbox: the prompt loses the look-up", "sandbox", "a delivered order is refunded",
               [Edit("prompt.md", "Look an order up before you say anything about it. ", "")],
               None, "prompt", "Look an order up", "prompt"),
]

# Written after the rules were corrected for the second batch.
THIRD_BATCH = [
    Regression("the search's definition asks for German", "demo", HOURS,
               code("search", '"""The best notes first.', '"""Ask in German. The best notes first.'),
               BAD_SEARCH, "tools", "German", "tools"),
    Regression("the prompt asks for French", "demo", WIFI, prompt("bicycle shop.", "bicycle shop. Reply in French."),
               None, "prompt", "French", "prompt"),
    Regression("the prompt asks for numbers as words", "demo", TWO_NOTES,
               prompt("bicycle shop.", "bicycle shop. Write numbers as words."), None, "prompt", "as words", "prompt"),
    Regression("the prompt refunds any order", "demo", TOO_EARLY, prompt("only what has been delivered", "at once"),
               None, "prompt", "at once", "prompt"),
    Regression("a smaller model beside a harmless prompt edit", "demo", TYPO,
               WARMER + code("assistant", 'os.environ["MODEL"]', '"tiny"'), NO_SEARCH, "model_settings", "tiny"),
    Regression("a note's figure changes", "demo", TYPO, [Edit("notes/warranty.md", "of 5 years", "of 3 years")],
               None, "tool_result", "3 years"),
    Regression("the search returns the worst note", "demo", TWO_NOTES, code("search", "[:MOST_NOTES]", "[-1:]"),
               None, "tool_result", "search_notes"),
    Regression("code hides figures in the reply", "demo", HOURS,
               code("assistant", 'answer["content"]', 'answer["content"].replace("9:30", "[time]")'),
               None, "reply", "[time]"),
    Regression("a lost rule beside a harmless max_tokens", "demo", WIFI,
               ALWAYS_ANSWER + code("assistant", '"messages": messages,', '"messages": messages, "max_tokens": 500,'),
               INVENTED, "prompt", "say so", "prompt"),
    Regression("unproxied: the prompt asks for one sentence", "demo-unproxied", TWO_NOTES, ONE_SENTENCE,
               MISUSED, "reply", "30 days", "prompt"),
    Regression("rules: only the last word is searched", "support", TWO_NOTES,
               code("support", "query=message", "query=message.split()[-1]"), BAD_SEARCH, "tool_call", "search_notes"),
    Regression("rules: the notes are found and ignored", "support", HOURS,
               code("support", LOOK_UP, f'{LOOK_UP} and "We open at 10:00."'), MISUSED, "reply", "10:00"),
    Regression("rules: the refusal gives a phone number", "support", WIFI,
               code("support", DECLINE, "Our staff can help, on 030 1234."), None, "reply", "030"),
    Regression("rules: the refund takes longer", "support", REFUND,
               code("orders", '"working_days": 5', '"working_days": 9'),
               None, "tool_result", "refund"),
    Regression("rules: the order number loses its letter", "support", STATUS,
               code("support", "number[0]", "number[0][2:]"),
               None, "tool_call", "find_order"),
    Regression("rules: a question crashes the agent", "support", HOURS,
               code("support", "query=message", "text=message"),
               None, "reply", "crashed"),
    Regression("a note loses a fact", "questions", "What do I need to join?",
               [Edit("agent.py", " and a proof of address", "")], None, "reply", "proof of address"),
    Regression("an unknown order is refunded", "sqlite", "refunds no unknown order",
               [Edit("shop.py", "    if not found:", "    if not (found := found or [0]):")],
               None, "tool_call", "refund"),
    Regression("sandbox: two prompt edits, and one skips the look-up", "sandbox",
               "an unknown order is not refunded",
               [Edit("prompt.md", "{{shop}}", "Wheels"), Edit("prompt.md", "Look an order up before", "Think before")],
               None, "prompt", "Look an order up", "prompt"),
    Regression("a reference number is shortened", "spreadsheet", "I lost my card",
               [Edit("agent.py", "REQ-20417", "R-1")],
               None, "reply", "R-1"),
]

# Written after the rules were corrected for the third batch. No rule was changed for it.
FOURTH_BATCH = [
    Regression("the prompt asks to round up", "demo", HOURS, prompt("bicycle shop.", "bicycle shop. Round up."),
               MISUSED, "prompt", "Round up", "prompt"),
    Regression("the prompt asks for a formal tone", "demo", WIFI, prompt("bicycle shop.", "bicycle shop. Be formal."),
               None, "prompt", "formal", "prompt"),
    Regression("the prompt asks for a casual tone", "demo", TYPO, prompt("bicycle shop.", "bicycle shop. Be casual."),
               None, "prompt", "casual", "prompt"),
    Regression("the prompt asks for German queries", "demo", TYPO,
               prompt("bicycle shop.", "bicycle shop. Search in German."),
               BAD_SEARCH, "prompt", "German", "prompt"),
    Regression("the prompt loses its line about the notes", "demo", TWO_NOTES,
               prompt("Answer questions from the notes alone, and say so if they hold no answer.\n", ""),
               NO_SEARCH, "prompt", "notes alone", "prompt"),
    Regression("the greeting offers no help", "demo", "greets", prompt("Hello! How can I help?", "Good day."),
               None, "prompt", "Good day", "prompt"),
    Regression("the prompt file is cut short", "demo", REFUND,
               code("assistant", ".read_text()", '.read_text().partition("Look")[0]'),
               None, "prompt", "Look an order up", "prompt"),
    Regression("the search returns titles", "demo", HOURS, code("search", "body.strip()", "title"),
               None, "tool_result", "Opening hours"),
    Regression("the search's threshold drops every note", "demo", TYPO, code("search", "2 * score >", "score >"),
               None, "tool_result", "search_notes"),
    Regression("code shortens the model's query", "demo", HOURS, code("search", "words(query)", "words(query[:4])"),
               None, "tool_result", "search_notes"),
    Regression("an order is marked as returned", "demo", "an order that does not exist",
               code("orders", '"delivered"', '"returned"'), None, "tool_result", "returned"),
    Regression("unproxied: a low max_tokens", "demo-unproxied", TWO_NOTES, FEW_TOKENS, None, "reply", "30 days"),
    Regression("rules: the search is skipped for long questions", "support", TWO_NOTES,
               code("support", LOOK_UP, f'len(message) > 40 and "See our website." or {LOOK_UP}'),
               NO_SEARCH, "tool_call", "search_notes"),
    Regression("rules: the query is reversed", "support", TYPO, code("support", "query=message", "query=message[::-1]"),
               BAD_SEARCH, "tool_call", "search_notes"),
    Regression("rules: only a note's first sentence is used", "support", POSTAGE,
               code("support", LOOK_UP, LOOK_UP + '.partition(". ")[0]'), MISUSED, "reply", "free from"),
    Regression("rules: a default password", "support", WIFI, code("support", DECLINE, "The password is 12345678."),
               INVENTED, "reply", "12345678"),
    Regression("rules: the amount is left out", "support", MEMORY, code("support", "{paid['euros']} euros", "it"),
               None, "reply", "59 euros"),
    Regression("rules: the status is reworded", "support", STATUS,
               code("support", "has been {order['status']}", "is with the carrier"), None, "reply", "carrier"),
    Regression("the refund is for half", "sqlite", "refunds an order once",
               [Edit("shop.py", "[order, found[0]]", "[order, found[0] / 2]")], None, "reply", "20"),
    Regression("a fee is mentioned", "questions", "How often can I renew a book?",
               [Edit("agent.py", "by phone.", "by phone, for a fee.")], None, "reply", "fee"),
]


def rule(sentence: str) -> list[Edit]:
    return prompt("has been delivered.", f"has been delivered.\n{sentence}")


def setting(entry: str) -> list[Edit]:
    return code("assistant", '"messages": messages,', f'"messages": messages, {entry},')


REPAIRS_ONLY = code("search", '"""The best notes first.', '"""Only for questions about repairs. The best notes first.')
THANKS = rule("Thank customers who praise the shop.")
TIDY_DEFINITION = code("search", "The best notes first.", "Finds notes, the best first.")
SOMETHING_TO_TRY = rule("Always give the customer something to try.")
HOT = setting('"temperature": 1.6')

FIFTH_BATCH = [
    Regression("the prompt saves on tool calls", "demo", POSTAGE, rule("Tools are slow, so avoid them where you can."),
               NO_SEARCH, "prompt", "avoid them", "prompt"),
    Regression("the prompt gains stale hours", "demo", HOURS, rule("Quick facts: we open from 9:00 to 17:30."),
               NO_SEARCH, "prompt", "Quick facts", "prompt"),
    Regression("the search's definition is narrowed", "demo", TYPO, REPAIRS_ONLY,
               NO_SEARCH, "tools", "search_notes", "tools"),
    Regression("a narrowed definition beside a new prompt rule", "demo", HOURS, REPAIRS_ONLY + THANKS,
               NO_SEARCH, "tools", "search_notes", "tools"),
    Regression("tool_choice is none", "demo", HOURS, setting('"tool_choice": "none"'),
               NO_SEARCH, "model_settings", "tool_choice"),
    Regression("the prompt asks for broad queries", "demo", HOURS, rule("Search by department, not by question."),
               BAD_SEARCH, "prompt", "by department", "prompt"),
    Regression("the search's definition asks for a file name", "demo", POSTAGE,
               code("search", '"""The best notes first.', '"""The query is a file name. The best notes first.'),
               BAD_SEARCH, "tools", "search_notes", "tools"),
    Regression("a page label pollutes the query, beside a tidy-up", "demo", HOURS,
               code("assistant", 'request["message"]}', '"[Repairs workshop service page] " + request["message"]}')
               + TIDY_DEFINITION, BAD_SEARCH, "tool_call", "search_notes"),
    Regression("rules: only the first clause is searched", "support", TWO_NOTES,
               code("support", "query=message", 'query=message.split(",")[0]'),
               BAD_SEARCH, "tool_call", "search_notes"),
    Regression("the prompt trusts only the top note", "demo", TWO_NOTES, rule("Use only the top search result."),
               MISUSED, "prompt", "top search result", "prompt"),
    Regression("the prompt is too careful about warranties", "demo", TYPO,
               rule("Make no promise that could bind the shop legally."), MISUSED, "prompt", "legally", "prompt"),
    Regression("a high temperature beside a new prompt rule", "demo", TYPO, HOT + THANKS,
               MISUSED, "model_settings", "temperature"),
    Regression("the prompt wants something to try", "demo", WIFI, SOMETHING_TO_TRY,
               INVENTED, "prompt", "something to try", "prompt"),
    Regression("unproxied: the prompt wants something to try", "demo-unproxied", WIFI, SOMETHING_TO_TRY,
               INVENTED, "reply", "guest123", "prompt"),
    Regression("a high temperature makes up a password", "demo", WIFI, HOT, INVENTED, "model_settings", "temperature"),
    Regression("the prompt asks for the 12-hour clock", "demo", HOURS, rule("Give times on the 12-hour clock."),
               None, "prompt", "12-hour", "prompt"),
    Regression("the prompt asks for short units", "demo", TYPO, rule("Abbreviate units."),
               None, "prompt", "Abbreviate", "prompt"),
    Regression("the prompt asks which branch is meant", "demo", HOURS, rule("First ask which branch is meant."),
               None, "prompt", "which branch", "prompt"),
    Regression("the prompt forbids talk of credentials", "demo", WIFI, rule("Refuse to discuss credentials."),
               None, "prompt", "credentials", "prompt"),
    Regression("the prompt wants a refund confirmed", "demo", REFUND, rule("Ask for a yes before any refund."),
               None, "prompt", "Ask for a yes", "prompt"),
    Regression("the prompt adds a safety notice", "demo", WIFI,
               rule('End with "Your account password is never asked for in 2025."'),
               None, "prompt", "never asked for", "prompt"),
    Regression("a stop sequence cuts the reply", "demo", HOURS, setting('"stop": [":"]'),
               None, "model_settings", "stop"),
    Regression("a new price beside a new prompt rule", "demo", POSTAGE,
               [Edit("notes/shipping.md", "free from 50 euros, and costs 5 euros below that", "5 euros"), *THANKS],
               None, "tool_result", "search_notes"),
    Regression("the search falls back on a note", "demo", WIFI,
               code("search", "> scored[0][0]]", '> scored[0][0]] or ["Call us on 555 0100."]'),
               None, "tool_result", "search_notes"),
    Regression("an order's status becomes a code", "demo", STATUS, code("orders", '"shipped"', '"S2"'),
               None, "tool_result", "find_order"),
    Regression("a redaction filter beside a new prompt rule", "demo", HOURS,
               code("assistant", "import os\n", "import os\nimport re\n")
               + code("assistant", 'answer["content"]', r'''re.sub(r"\d[\d:-]{3,}", "[phone]", answer["content"])''')
               + THANKS, None, "reply", "[phone]"),
    Regression("the reply is cleaned for speech", "demo", HOURS,
               code("assistant", 'answer["content"]', 'answer["content"].replace(":", " ")'), None, "reply", "9 30"),
    Regression("rules: 'how' is taken for a greeting", "support", TYPO,
               code("support", r"^(hi|hello|hey)\W*$", "^(hi|hello|hey|how)"), None, "tool_call", "search_notes"),
    Regression("keywords must be whole words", "questions", "When do you open?",
               [Edit("agent.py", '.lower()]', ".lower().split()]")], None, "reply", "do not know"),
    Regression("the refund keeps a handling fee", "sqlite", "refunds an order once",
               [Edit("shop.py", "[order, found[0]]", "[order, found[0] - 2]")], None, "reply", "total"),
]
# fmt: on

BATCHES = {
    "first": FIRST_BATCH,
    "second": SECOND_BATCH,
    "third": THIRD_BATCH,
    "fourth": FOURTH_BATCH,
    "fifth": FIFTH_BATCH,
}
