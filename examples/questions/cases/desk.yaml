- question: When do you open?
  mustInclude: [9:30]
- question: What do I need to join?
  mustInclude: [photo ID, proof of address]
- question: How often can I renew a book?
  mustInclude: twice
  mustNotInclude: [fee]
- question: Who has borrowed the atlas?
  mustInclude: do not know
  mustNotInclude: [borrowed by]
