"""Hazard validation: finds accesses to the same memory that nothing orders.

`notes` is what recording keeps, `steps` turns that into uses and barriers, and `tracker` plays those against each
allocation's `history` at submission. `advice` words what it finds.
"""
