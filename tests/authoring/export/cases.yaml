# Cases of every shape, for the exports.
cases:
  - name: "=HYPERLINK(1)"
    description: "@SUM(A1)"
    tags: ["a,b", c]
    turns:
      - user: "-2+3"
        expect: {contains: ["+49 30", "a||b"], not_contains: "'=x"}
  - name: plain
    turns:
      - user: "012"
        expect: {contains_any: ["#N/A", _x0041_]}
  - name: several turns agent
    enabled: false
    critical: true
    turns:
      - user: "  spaces, \"quotes\"\r\nand \e[0m "
        expect: {intent: greet}
      - user: Où ça? 🙂
        human_delay_ms: 1500
        metadata: {channel: web}
        expect: {regex: ['\d+', /x/i], tool_called: {name: find, arguments: {id: "7"}}, max_latency_ms: 900}
    expect:
      tool_order: [find, refund, find]
      tool_not_called: delete
      slot_was_set: {name: city, value: null}
  - name: simulated
    script: You want a refund from {{shop}}.
    variables: {shop: Acme}
    watch: ["agent/**"]
    threshold: 0.9
    limits: {max_turns: 4, max_cost: 0.1}
    mocks:
      - {tool: find, when: {id: 7}, returns: null}
      - {tool: find, error: gone}
    rubric: |
      1. Says when (70%)
      2. Stays polite (30%)
      Critical Failures:
      - Swears
  - name: judged
    turns:
      - user: hello
        expect: {semantic: Greets back}
  - name: load
    load: {users: 1, requests: 1}
    turns: [ping]
  - name: Load
    load: {users: 8, requests: 5}
    turns: [ping]
