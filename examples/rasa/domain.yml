version: "3.1"

intents: [greet, balance, transfer, affirm, deny]

slots:
  customer:
    type: text
    initial_value: there
    influence_conversation: false
    mappings: [{type: custom}]
  balance:
    type: float
    influence_conversation: false
    mappings: [{type: custom}]
  recipient:
    type: text
    influence_conversation: false
    mappings:
      - type: from_text
        conditions: [{active_loop: transfer_form, requested_slot: recipient}]
  confirmed:
    type: bool
    influence_conversation: false
    mappings:
      - {type: from_intent, intent: affirm, value: true, conditions: [{active_loop: transfer_form, requested_slot: confirmed}]}
      - {type: from_intent, intent: deny, value: false, conditions: [{active_loop: transfer_form, requested_slot: confirmed}]}

forms:
  transfer_form:
    required_slots: [recipient, confirmed]

actions: [action_balance, action_transfer]

responses:
  utter_greet:
    - text: "Hello {customer}!\n\nHow can I help?"
  utter_balance:
    - text: You have {balance} euros.
  utter_ask_recipient:
    - text: Who gets the money?
  utter_ask_confirmed:
    - text: Send it to {recipient}?
      buttons:
        - {title: "Yes", payload: /affirm}
        - {title: "No", payload: /deny}
  utter_sent:
    - text: Sent to {recipient}.
  utter_cancelled:
    - text: Nothing was sent.
  utter_welcome:
    - text: You are welcome.
  utter_default:
    - text: Sorry, I did not get that.
