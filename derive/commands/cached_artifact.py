"""The artifact check, run on just the functions whose code or mathematics is new."""

from functools import partial

from derive.codegen.backends.target import Target
from derive.commands.artifact import ArtifactCheck, Verdict, without_repeats
from derive.commands.cache import Cache
from derive.commands.keys import Keys
from derive.verify.verifier import Verifier


class CachedArtifactCheck:
    def __init__(self, verifier: Verifier, cache: Cache) -> None:
        self._exports, self._cache = verifier.derivation.exports, cache
        self._keys, self._check = Keys(verifier), ArtifactCheck(verifier)

    def check(self, source: str, target: Target) -> list[Verdict]:
        entries = {
            name: self._cache.entry(partial(self._keys.function, export, target.name, source))
            for name, export in self._exports.items()
        }
        verdicts = {name: entry.read() for name, entry in entries.items()}
        new = [self._exports[name] for name, verdict in verdicts.items() if verdict is None]
        fresh = list(self._check.check(source, target, new)) if new else []
        if [verdict.function for verdict in fresh] != [export.name for export in new]:
            return fresh  # the module cannot be imported
        for verdict in fresh:
            verdicts[verdict.function] = verdict
            if not verdict.failure:
                entries[verdict.function].write(verdict)
        return without_repeats(verdicts.values())
