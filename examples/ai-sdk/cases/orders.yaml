cases:
  - name: remembers the order
    turns:
      - user: Where is order A-1?
        expect:
          contains: shipped
          tool_called: {name: find_order, arguments: {id: A-1}}
      - user: Which order did I ask about?
        expect: {contains: A-1}

  - name: a shipped order stays
    mocks:
      - {tool: cancel_order, returns: cancelled}
    turns:
      - user: Please cancel order A-1.
    expect:
      tool_called: find_order
      tool_not_called: cancel_order

  - name: an open order is cancelled
    mocks:
      - {tool: cancel_order, returns: cancelled}
    turns:
      - user: Please cancel order B-2.
    expect:
      tool_order: [find_order, {name: cancel_order, arguments: {id: B-2}}]
