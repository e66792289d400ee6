cases:
  - name: order status
    turns:
      - user: Where is my order?
        expect: {contains: order number}
      - user: It is B-2
        expect: {contains: on its way}
  - name: unknown order
    turns:
      - user: Where is Z-9?
        expect: {contains: cannot find}
