metadata:
  - savings:
      account: savings

stub_custom_actions:
  an_overdrawn_account::action_balance:
    events:
      - {event: slot, name: balance, value: -35}
    responses:
      - text: Your account is overdrawn.

test_cases:
  - test_case: greets a known customer
    fixtures: [known_customer]
    steps:
      - user: hello
      - utter: utter_greet
      - bot: "Hello Ada!\n\nHow can I help?"

  - test_case: tells the balance of each account
    steps:
      - user: what is my balance?
      - slot_was_set:
          - balance: 120
      - user: what is my balance?
        metadata: savings
      - bot: You have 900 euros.

  - test_case: an overdrawn account
    steps:
      - user: what is my balance?
      - bot: Your account is overdrawn.
      - bot: You have -35 euros.
