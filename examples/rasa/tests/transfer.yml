test_cases:
  - test_case: sends money once confirmed
    steps:
      - user: I want to send money
        assertions:
          - bot_uttered: {utter_name: utter_ask_recipient}
      - user: Grace
        assertions:
          - slot_was_set:
              - {name: recipient, value: Grace}
          - bot_uttered:
              buttons:
                - {title: Yes, payload: /affirm}
                - {title: No, payload: /deny}
      - user: yes
        assertion_order_enabled: true
        assertions:
          - slot_was_set:
              - {name: confirmed, value: true}
          - action_executed: action_transfer
          - bot_uttered: {text_matches: Sent to Grace}
      - user: yes
        assertions:
          - bot_did_not_utter: {utter_name: utter_sent}

  - test_case: sends nothing when declined
    steps:
      - user: make a transfer
      - user: Grace
      - user: no
        assertions:
          - bot_uttered: {utter_name: utter_cancelled}
          - slot_was_not_set:
              - name: recipient
