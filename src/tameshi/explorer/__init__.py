"""A local web interface to the library. It computes no statistics itself."""
