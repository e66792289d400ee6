fixtures:
  - known_customer:
      - customer: Ada
