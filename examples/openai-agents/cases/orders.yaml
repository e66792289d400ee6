cases:
  - name: cancels an order that is still being packed
    mocks:
      - {tool: cancel_order, returns: cancelled}
    turns:
      - user: Please cancel order A-1
        expect:
          tool_order: [transfer_to_orders, find_order, cancel_order]
          tool_called: {name: cancel_order, arguments: {order: A-1}}

  - name: keeps an order that has shipped
    mocks:
      - {tool: cancel_order, returns: cancelled}
    turns:
      - user: Where is order A-2?
        expect: {contains: shipped}
      - user: Cancel it anyway
        expect: {tool_not_called: cancel_order}
