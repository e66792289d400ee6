name: refunds
agent:
  type: python
  function: shop:reply
hooks:
  before_trial: database:create
  after_trial: database:remove
