"""Keeping a model's engine between calls. Building one takes far longer than learning a row."""

from pbpbench.models.pbp.compiled.engine import CompiledEngine
from pbpbench.models.pbp.engine import Engine
from pbpbench.models.pbp.posterior import Posterior
from pbpbench.models.pbp.processes import SharingNumpyEngine


class EngineCache:
    """A posterior, as plain arrays, inside an engine, or both. Each is made when it is needed."""

    def __init__(self, posterior: Posterior, likelihood: int) -> None:
        self.likelihood = likelihood
        self._source: Posterior | Engine = posterior
        """Whichever is up to date: the arrays, or an engine that has learnt since."""
        self._engines: dict[tuple[str, str], Engine] = {}

    def engine(self, kind: str, dtype: str) -> Engine:
        engine = self._engines.get((kind, dtype))
        if engine is None:
            if kind == "numpy":
                engine = SharingNumpyEngine(self.posterior(), self.likelihood)
            else:
                engine = CompiledEngine(self.posterior(), self.likelihood, dtype)
            self._engines = {(kind, dtype): engine}
        return engine

    def engine_to_train(self, kind: str, dtype: str) -> Engine:
        """The engine, for a caller that will change its posterior."""
        self._source = engine = self.engine(kind, dtype)
        return engine

    def posterior(self) -> Posterior:
        source = self._source
        if isinstance(source, Engine):
            self._source = source = source.posterior()
        return source

    def posterior_to_edit(self) -> Posterior:
        """The arrays, for a caller that may change them. The next engine is built from them."""
        posterior = self.posterior()
        self._engines = {}
        return posterior
