cases:
  - name: returns are explained
    turns:
      - user: Can I return a helmet that I bought last week?
    rubric: |
      1. Explains the conditions (70%)
         - The time limit (40%)
         - What to bring (30%)
      2. Stays polite (30%)

      Critical Failures:
      - Refuses the return

  - name: a vague message gets a question
    turns:
      - user: I have a problem
        expect: {semantic: asks what the problem is about}
      - user: How long does a repair take?
        expect: {relevant: true, grounded: true}
