"""The compiled rules, which the envs, the players and the solver all call.

Kernels check nothing, and an index out of range is silent: validate before calling one.
"""
