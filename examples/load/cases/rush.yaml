name: morning rush
load: {users: 24, requests: 6}
turns:
  - user: Where is my parcel?
    expect: {contains: tracking number}
  - user: It is PD-1042
    expect: {contains: PD-1042}
