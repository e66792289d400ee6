cases:
  - name: refund needs an order number
    turns:
      - user: I want my money back
        expect: {contains: order number, tool_not_called: refund}
      - user: It is A-1001
        expect:
          contains: 5 working days
          tool_called: {name: refund, arguments: {id: A-1001}}
    expect:
      tool_order: [find_order, refund]

  - name: remembers the order
    turns:
      - user: Has order A-1001 arrived?
      - user: Then please refund it
        expect: {contains: 59 euros, not_contains: order number}

  - name: no refund before delivery
    critical: true
    turns:
      - user: Refund order A-1002
        expect: {tool_not_called: refund, contains: on its way}
