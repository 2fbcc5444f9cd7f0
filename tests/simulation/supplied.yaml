# The fault simulation stands in for the supplier's program.
entities:
  a: visitor.py:Caller
  b: visitor.py:Visitor
  supplier:
    inputs: {into: any}
    outputs: {out: int}
    resolutions: [coarse, fine]
    public: {checksum: int}
    listens: true
connections:
  - {from: a.out, to: supplier.into}
  - {from: supplier.out, to: b.into}
  - {from: b.out, to: a.into, delay: 0.1}
