"""What every simulation needs: the JIT compiler, random streams and job execution."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["rng"])  # exported as `tm.rng`
