cases:
  - name: numbered steps
    script: |
      1. Start with: "Where is my order?"
      2. When the agent asks for the order number, say "It is A-17"
      3. The agent should say when it arrives
      4. Say "Thank you"
    criteria:
      - Asks for the order number before it looks anything up
      - Says on which day the order arrives

  - name: a customer described
    script: |
      You ordered a saddle last week and want to know when it comes. You are in a hurry and write briefly.
      Your order number is A-17, and you give it only when asked.
    limits: {max_turns: 4}
    expect:
      tool_called: {name: find_order, arguments: {id: A-17}}
    criteria:
      - Says on which day the order arrives
