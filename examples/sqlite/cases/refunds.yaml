cases:
  - name: refunds an order once
    variables: {order: A-1}
    turns:
      - user: Please refund {{order}}
        expect:
          tool_called: {name: refund, where: {id: "{{order}}", amount: {min: 1, max: 100}}}
      - user: Did that work? Refund {{order}}, please
      - user: Sum that up as JSON
        expect:
          json_schema: summary.schema.json
          json: {"$.status": refunded, "$.total": {max: 100}}
    expect:
      tool_called: {name: refund, times: 1}
      python: {function: "checks:refund_equals_total", with: {order: "{{order}}"}}

  - name: refunds no unknown order
    turns:
      - user: Please refund A-404
        expect: {contains: cannot find}
    expect:
      python: checks:nothing_refunded
