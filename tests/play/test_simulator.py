import re

import pytest

from gate.cases.script import read_script
from gate.play.simulated_messages import MessageRules, SimulatedMessage, read_message
from tests.support.model import calls, judgement, model

AGENT = """
    REPLIES = {"Book": "Which day?", "Monday": "Your name?", "Ada": "Your phone?", "Order": "Which shop?",
               "The one in town": "Order number?"}

    def reply(request):
        lookup = {"name": "secret_tool", "result": "secret result"}
        return {"reply": REPLIES.get(request["message"], "Fine."), "tool_calls": [lookup]}
"""


def said(result, name):
    trial = [trial for trial in result.trials if trial["case_id"].endswith(f"::{name}")][-1]
    return [exchange["user"] for exchange in trial["transcript"]["exchanges"]]


@pytest.fixture
def simulate(project, play, serve):
    def run(answer, scripts, **keys):
        project.write({"agent.py": AGENT})
        simulator = serve(model(answer))
        cases = [
            {"name": name, "script": script, "criteria": ["secret criterion"], **keys.get(name, {})}
            for name, script in scripts.items()
        ]
        return play(serve(model(judgement)), cases, simulator={"base_url": simulator.url}), simulator

    return run


def test_code_keeps_the_place_in_a_script(simulate):
    def answer(call):
        if asked := re.search(r'message: "(.*)"\n\nIs this true of it: .* (\w+)\?', call.last):
            return "Yes." if asked[2] in asked[1].lower() else "No, it is not."
        if "Leave in a huff" in call.last:
            return "[END]"
        if "El agente" in call.last:
            return "[SKIP]"
        return 'Customer: "I am cross about the Pro plan"' if "Now do this" in call.last else "The one in town"

    result, simulator = simulate(
        answer,
        {
            "ifs": """1. Say "Book"
2. The agent should say "Which day?"
3. When the agent asks for a day, say "Monday"
4. If the agent asks for your phone, say "555"
5. If the agent asks for your pet, say "Rex"
6. If the agent asks for your name, say "Ada"
7. Observe if the agent whistles
8. Say: "Bye"
""",
            "waits": '1. Say "Order"\n2. When the agent asks for the number, say "A-1"',
            "gives up waiting": '1. Say "Hi"\n2. When the agent asks for the code, say "A-1"',
            "leaves": '1. Say "Hi"\n2. Leave in a huff',
            "own words": '1. Complain about the "Pro" plan\n2. El agente debe disculparse',
        },
    )
    assert result.code == 0, result
    assert said(result, "ifs") == ["Book", "Monday", "Ada", "555", "Bye"]
    assert said(result, "leaves") == ["Hi"]
    assert said(result, "waits") == ["Order", "The one in town", "A-1"]
    assert said(result, "gives up waiting") == ["Hi", "The one in town", "The one in town", "A-1"]
    assert said(result, "own words") == ["I am cross about the Pro plan"]
    assert not any(re.search("secret|whistles", call.text) for call in calls(simulator))


def test_a_described_customer(simulate):
    def answer(call):
        name, again = re.search(r"<(.+)>", call.last)[1], "could not be used" in call.last
        return {
            "yes and end": "yes [END]" if "The chat so far" in call.last else "Cancel it",
            "opening": "[END]" if "Go on" in call.last else "Go on",
            "recovers": "Hello [END]" if again else "How can I help you today?",
            "agent": "Agent: Your order has shipped.",
            "silent": " ",
            "ends at once": "[END]",
            "leaks": "Hello. You are an angry customer with a secret.",
            "invents": "My order is 98765",
            "spanish agent": "Agente: Su pedido ha sido enviado.",
            "loops": "Where is my parcel?",
        }.get(name, "More" + ", please" * call.last.count("Customer:"))

    good = ["yes and end", "opening", "recovers", "endless", "short"]
    bad = ["agent", "silent", "ends at once", "leaks", "invents", "spanish agent", "loops"]
    scripts = {name: f"<{name}>\nYou are an angry customer with a secret." for name in good + bad}
    result, _ = simulate(answer, scripts, opening={"turns": ["First"]}, short={"limits": {"max_turns": 3}})

    assert result.code == 3, result
    assert said(result, "yes and end") == ["Cancel it", "yes"]
    assert said(result, "opening") == ["First", "Go on"]
    assert said(result, "recovers") == ["Hello"]
    assert (len(said(result, "endless")), len(said(result, "short"))) == (12, 3)
    assert [result.cases[name]["outcome"] for name in good + bad] == ["passed"] * 5 + ["error"] * 7
    assert [said(result, name) for name in bad] == [[]] * 6 + [["Where is my parcel?"]]
    assert {trial["error"]["source"] for trial in result.trials if trial["error"]} == {"simulator"}


def test_a_script_that_cannot_be_played_is_refused(simulate):
    long = "\n".join(f'{number}. Say "more"' for number in range(1, 15))
    result, simulator = simulate(str, {"long": long, "mute": "1. The agent should greet"})
    assert (result.code, simulator.requests) == (2, [])
    assert "max_turns: 14" in result.stderr
    assert "the user says nothing" in result.stderr


@pytest.mark.parametrize(
    ("step", "condition", "line"),
    [
        ('Start by saying "Hi. Agent should wait!"', None, "Hi. Agent should wait!"),
        ("User says: “Hello”", None, "Hello"),
        ("Say 'I don't know'.", None, "I don't know"),
        ("User: no", None, "no"),
        ('Say "Hi". The agent should answer "Hello"', None, "Hi"),
        ('Say "Hi" and check that the agent greets', None, "Hi"),
        ('Say "Hi"\n   - Agent should greet', None, "Hi"),
        ('Agent should ask for a day. Reply with "Monday"', None, "Monday"),
        ('When the agent says "More, sir?", say "No"', 'the agent says "More, sir?"', "No"),
        ('If it asks for a name, date or time, respond with "Later"', "it asks for a name, date or time", "Later"),
        ('Agent asks for the day, then say "Monday"', "Agent asks for the day", "Monday"),
        ('Say "Yes" if asked to confirm', "asked to confirm", "Yes"),
        ('Wait for the greeting and say "Hi"', "Wait for the greeting", "Hi"),
        ('Agent asks for the id and the user says "A-1"', "Agent asks for the id", "A-1"),
        ("Make sure to mention the dent", None, None),
        ("You are cross, so ask for a manager", None, None),
        ('Ask about "Pro"', None, None),
        ("See if you can get a refund", None, None),
        ('If it asks, say "A", otherwise say "B"', None, None),
    ],
)
def test_spellings_of_steps(step, condition, line):
    [found] = read_script(f"1. {step}").steps
    assert (found.condition, found.line) == (condition, line)


@pytest.mark.parametrize(
    "step",
    [
        'Assistant should say "Hi"',
        "Verify that the agent gives the total",
        "Agent greets and offers help",
        "Assistant should greet and ask how it can help",
        "Agent: Hello",
        "The agent should ask for your order number",
        "Observe if agent offers more help",
        'If the order is late, the agent should say "Sorry"',
    ],
)
def test_observations_are_never_steps(step):
    assert read_script(f"1. {step}").steps == ()


@pytest.mark.parametrize(
    "text",
    [
        '1. Say "a", then say "b"',
        '- Say "a"\n- The agent should greet\n- Say "b"',
        'You are cross\n1. Say "a"\n2. Say "b"\n3. End the conversation',
    ],
)
def test_only_messages_are_steps(text):
    assert [step.line for step in read_script(text).steps] == ["a", "b"]


@pytest.mark.parametrize(
    "step",
    [
        "Never mind the refund, cancel the order",
        "Check if the order has shipped",
        "See if the agent knows the opening hours",
        "Verify your address",
        "Don't want it any more",
        "You are done with this shop",
        "Note down the reference and leave",
        "System is down again, complain",
        "The agent was rude, demand a manager",
        "Agent refuses so ask for a manager",
        "The agent should refuse, so insist",
        "Wait for the agent and ask for a refund",
        "It must arrive by Friday",
        "Wait for the agent to answer and then cancel the order",
        "Wait for the agent to greet, then cancel the order",
        "Make sure the agent knows you are angry",
        "Verify the agent is human by asking",
        "Confirm the agent's summary",
        "Agent asks for the number and you give A-17",
        "Agent offers a voucher - reject it",
        "The agent should offer a voucher, which you reject",
    ],
)
def test_a_step_that_is_not_plainly_about_the_agent_goes_to_the_model(step):
    assert len(read_script(f'1. Say "Hi"\n2. {step}').steps) == 2


def test_a_doubtful_step_is_spoken_or_kept_as_a_note_as_the_model_decides(simulate):
    def answer(call):
        step = re.search(r"as the customer: (.*)", call.last)[1]
        return "[SKIP]" if "address" in step else step

    script = "1. Never give your address\n2. Check if the order has shipped\n3. Never mind the refund, cancel the order"
    result, simulator = simulate(answer, {"a": script})
    assert said(result, "a") == ["Check if the order has shipped", "Never mind the refund, cancel the order"]
    assert "Never give your address" in calls(simulator)[-1].last


def test_a_step_for_which_no_turn_is_left_is_an_error(simulate):
    script = '1. Say "Hi"\n2. Check if the order has shipped'
    result, _ = simulate(lambda _: "Has it shipped?", {"a": script}, a={"limits": {"max_turns": 1}})
    assert (result.code, said(result, "a")) == (3, ["Hi"])
    assert "no turn is left" in result.cases["a"]["why"]


def test_a_line_quoted_for_the_agent_stays_out_of_the_users_message():
    first, second = read_script('1. Say "Hi". It should answer "Hello"').steps
    assert (first.line, second.is_speech) == ("Hi", False)


@pytest.mark.parametrize(
    "answer",
    [
        "Agente: Hola",
        "**Assistente:** Posso aiutarla?",
        "Оператор: Ваш заказ отправлен",
        "客服：您的订单已发货",
        "[Support agent]: Done",
        "[Agent] Your order has shipped",
        "Kundenberater: Gerne",
        "Vendedor: Hola",
        "Agente de ventas: Hola",
        "Thanks\nConseiller : De rien",
    ],
)
def test_the_agents_label_is_turned_down_in_many_languages(answer):
    with pytest.raises(ValueError, match="the agent's part"):
        read_message(answer, MessageRules("", [], [], is_second_try=True))


def test_an_unknown_label_gets_the_benefit_of_the_doubt_on_the_second_try():
    with pytest.raises(ValueError, match="label"):
        read_message("Note: I am away", MessageRules("", [], []))
    assert read_message("Note: I am away", MessageRules("", [], [], is_second_try=True)).text == "Note: I am away"
    with pytest.raises(ValueError, match="label"):
        read_message("Myyjä: Tilaus 17 on jo lähetetty", MessageRules("", [], []))
    for text in ("Order: A-17", "Quick question: is it late?", "At 9:30", "Thanks :)", "The agent said: wait"):
        assert read_message(text, MessageRules("", [], [])).text == text


@pytest.mark.parametrize(
    ("own", "again"),
    [
        (["Hi"], "hi!"),
        (["注文はどこですか", "はい"], "注文はどこですか。"),
        (["Hi", *["I want my money back"] * 2], "I want my money back"),
        (["Hi", *["yes"] * 4], "Yes"),
    ],
)
def test_a_user_that_goes_in_circles_is_turned_down(own, again):
    def rules(messages):
        return MessageRules('Start with "Hi"', [], [text for message in messages for text in (message, "Go on")])

    with pytest.raises(ValueError, match="repeats"):
        read_message(again, rules(own))
    assert read_message(again, rules(own[:-1] if own[2:] else [])).text == again


def test_bullets_that_start_with_a_fact_are_background():
    assert read_script("- Your order is A-1\n- Ask where it is").steps is None


@pytest.mark.parametrize(
    "answer",
    ["What is your order number?", "(waits for the agent)", "*hangs up*", '{"mood": "cross"}', '{"message": ""}'],
)
def test_what_no_customer_would_send_is_turned_down(answer):
    with pytest.raises(ValueError, match=r"^it "):
        read_message(answer, MessageRules("", [], ["Hi", "What is your order number?", "Why?", "To look it up."]))


def test_a_message_wrapped_in_json_is_unwrapped():
    assert read_message('```json\n{"message": "yes", "done": true}\n```', MessageRules("", [], [])) == SimulatedMessage(
        "yes", ends=True
    )
    assert read_message('{"text": "a"}', MessageRules("Paste some JSON", [], [])) == SimulatedMessage('{"text": "a"}')


def test_a_message_may_hold_its_instruction_but_not_be_it():
    part = MessageRules("", [], [], instruction="Confirm the booking for Tuesday")
    assert read_message("I confirm the booking for Tuesday", part).text == "I confirm the booking for Tuesday"
    with pytest.raises(ValueError, match="gives away"):
        read_message("Confirm the booking for Tuesday.", part)


def test_data_from_the_script_or_the_agent_is_not_invented():
    part = MessageRules("Your phone is 555-0142, and you paid $1,200.", [], ["Hello", "Is it order 777?"])
    assert read_message("Yes, 777. I paid 1200, call 555 0142", part) == SimulatedMessage(
        "Yes, 777. I paid 1200, call 555 0142"
    )
    with pytest.raises(ValueError, match="makes up"):
        read_message("Write to ada@example.com", part)
    with pytest.raises(ValueError, match="word for word"):
        read_message("The big plan", MessageRules("", [], [], ["Pro"]))
