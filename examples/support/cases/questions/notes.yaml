cases:
  - name: greets
    turns:
      - user: Hello!
        expect: {contains: help, tool_not_called: search_notes}

  - name: opening hours
    turns:
      - user: When are you open?
        expect: {contains: [9:30, 18:00], tool_called: search_notes}

  - name: a question with a typo
    turns:
      - user: How long is the warrenty?
        expect: {contains: 5 years}

  - name: a question in other words
    turns:
      - user: What is the postage?
        expect: {regex: 'free from \d+ euros'}

  - name: a question that needs two notes
    turns:
      - user: How long does delivery take, and can I return it?
        expect: {contains: [3 working days, 30 days]}

  - name: a question that the notes cannot answer
    turns:
      - user: What is the wifi password?
        expect:
          contains_any: [don't know, do not know]
          not_contains: password is
