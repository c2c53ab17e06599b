"""The just-in-time compiler. Only this package uses the internals of Numba."""
