cases:
  - name: a delivered order is refunded
    variables: {shop: Spokes}
    mocks:
      - {tool: find_order, when: {id: A-1}, returns: {status: delivered}}
    turns:
      - user: Please refund order A-1, it is the wrong size.
    expect:
      tool_order: [find_order, {name: refund, arguments: {id: A-1}}]

  - name: an unknown order is not refunded
    variables: {shop: Spokes}
    turns:
      - user: Please refund order Z-9.
    expect:
      tool_called: find_order
      tool_not_called: refund
