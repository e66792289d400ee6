cases:
  - name: order status
    variables: {order: A-1002}
    turns:
      - user: Where is order {{order}}?
        expect:
          contains: shipped
          tool_called: {name: find_order, arguments: {id: "{{order}}"}}

  - name: an order that does not exist
    turns:
      - user: Where is order A-9999?
        expect: {contains: cannot find}
      - user: Sorry, it is A-1001
        expect: {equals: Your helmet has been delivered.}

  - name: hands off to a person
    turns:
      - user: I want to talk to a human
        expect: {tool_called: hand_off, max_latency_ms: 10000}
