version: "3.1"

nlu:
  - intent: greet
    examples: |
      - hello
      - good morning
  - intent: balance
    examples: |
      - balance
      - how much
  - intent: transfer
    examples: |
      - transfer
      - send money
  - intent: affirm
    examples: |
      - yes
      - sure
  - intent: deny
    examples: |
      - no
      - cancel
