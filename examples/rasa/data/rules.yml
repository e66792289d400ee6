version: "3.1"

rules:
  - rule: greet
    steps:
      - intent: greet
      - action: utter_greet

  - rule: tell the balance
    steps:
      - intent: balance
      - action: action_balance
      - action: utter_balance

  - rule: start a transfer
    steps:
      - intent: transfer
      - action: transfer_form
      - active_loop: transfer_form

  - rule: finish a transfer
    condition:
      - active_loop: transfer_form
    steps:
      - action: transfer_form
      - active_loop: null
      - slot_was_set:
          - requested_slot: null
      - action: action_transfer

  - rule: a yes with no question
    condition:
      - active_loop: null
    steps:
      - intent: affirm
      - action: utter_welcome
