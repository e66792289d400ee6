from rasa_sdk import Action
from rasa_sdk.events import SlotSet


class Balance(Action):
    def name(self):
        return "action_balance"

    def run(self, dispatcher, tracker, domain):
        account = (tracker.latest_message.get("metadata") or {}).get("account")
        return [SlotSet("balance", 900 if account == "savings" else 120)]


class Transfer(Action):
    def name(self):
        return "action_transfer"

    def run(self, dispatcher, tracker, domain):
        if tracker.get_slot("confirmed"):
            dispatcher.utter_message(response="utter_sent")
        else:
            dispatcher.utter_message(response="utter_cancelled")
        return [SlotSet("recipient", None), SlotSet("confirmed", None)]
