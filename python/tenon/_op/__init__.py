"""Operators: declared kernels that allocate their outputs, in any framework.

`definition` holds what all frameworks share. `eager` runs a call at once, on the arrays of
`arrays` or `pytorch`, and `xla` stages one for JAX. A framework's file is imported on first use.
"""
